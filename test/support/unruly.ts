import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect } from 'vitest';
import { tempDir } from './cleanup.js';
import type { Era } from './client.js';
import { nodeScript } from './process.js';
import { textResource, upstreamStatus } from './puppet.js';
import { isSystem } from './system.js';

export interface Faults {
  eras?: Era[];
  /** How a legacy server takes `server/discover`. Unset, it answers with an error. */
  probe?: 'exit' | 'exit-later' | 'ignore' | 'sulk' | 'wedge' | 'choke';
  /** Milliseconds before it reads anything. */
  delay?: number;
  /** It and two children, one outside its group, ignore SIGTERM and the end of stdin. */
  stubborn?: boolean;
  noisy?: boolean;
  /** It prints its `API_KEY` and exits. */
  dying?: boolean;
}

/** A process that misbehaves as a process. It serves `own://pid`, `own://env` and `own://smile`. */
export function unruly(faults: Faults = {}) {
  const journal = join(tempDir(), 'journal');
  const entries = (): any[] =>
    existsSync(journal) ? JSON.parse(`[${readFileSync(journal, 'utf8').trim().replaceAll('\n', ',')}]`) : [];
  return {
    entry: nodeScript('test/support/unruly-server.mjs', JSON.stringify({ journal, ...faults })),
    /** `overlaps` says that an earlier process was still there. */
    starts: () => entries().filter(({ start }) => start),
    pids: (): number[] => entries().map(({ start, child }) => start ?? child),
  };
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** A zombie has ended, though in a container nobody may ever reap it. */
export function isRunning(pid: number): boolean {
  if (!isSystem('posix')) return exists(pid);
  return /^[^Z]/.test(spawnSync('ps', ['-o', 'stat=', '-p', `${pid}`], { encoding: 'utf8' }).stdout.trim());
}

let nextPort = randomInt(20_000, 32_000);

/** Below the range from which systems hand out ports, so that no other test's server or client is given it meanwhile. */
export async function freePort(): Promise<number> {
  const port = nextPort++;
  const server = createServer().listen(port, '127.0.0.1');
  try {
    await once(server, 'listening');
  } catch (error: any) {
    if (error.code === 'EADDRINUSE') return freePort();
    throw error;
  }
  await once(server.close(), 'close');
  return port;
}

export function untilStatus(proxy: { url: string }, name: string, expected: object) {
  return expect.poll(() => upstreamStatus(proxy, name)).toMatchObject(expected);
}

export const never = () => new Promise(() => {});
/** A `resources/read` handler whose text is the URI that it was given. */
export const echoUri = ({ uri }: { uri: string }) => textResource(uri, uri);
export const namesOf = (items: { name: string }[]) => items.map(({ name }) => name);
