// Each running proxy has a record in its user's home, by which the commands find it.
import { lstatSync, readdirSync, readFileSync, rmdirSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import { homeFolder } from '../../base/home.js';
import { sendSignal } from '../../base/processes.js';
import { codeOf } from '../../base/system-errors.js';
import { NAMED_PIPES } from '../../base/system/pipes.js';

/** What can be said of a proxy even when it does not answer. */
export interface ProxyFacts {
  pid: number;
  /** The real path of its config. */
  config: string;
  folder: string;
  transport: 'stdio' | 'http';
  url?: string;
}

export interface ProxyRecord extends ProxyFacts {
  /** The path of its Unix socket, or the name of its pipe. */
  socket: string;
  /** Comes with each answer, since any user may take the pipe's name once the proxy is dead. Release 0.2.0 has none. */
  proof?: string;
  /** With Redis it does not read the local store's journal. */
  redis: boolean;
}

interface Registration {
  /** The path of its files, without their extension. */
  stem: string;
  pid: number;
  /** Unset if its proxy has not finished writing it. */
  record?: ProxyRecord;
}

export const PROOF_HEADER = 'mcp-federate-proof';

const RECORD_NAME = /^(([1-9]\d*)-\w+)\.json$/;

export const recordsFolder = (): string => join(homeFolder(), 'proxies');

/** Holds the dashboard's address for a browser. */
export const launchPage = (stem: string): string => `${stem}.html`;

/** Those of the running proxies, by pid. The files of proxies that were killed are deleted on the way. */
export async function registrations(): Promise<Registration[]> {
  const folder = recordsFolder();
  const all = namesIn(folder).flatMap((name): Registration[] => {
    const [, id, pid] = RECORD_NAME.exec(name) ?? [];
    return id ? [{ stem: join(folder, id), pid: Number(pid), record: readRecord(join(folder, name)) }] : [];
  });
  // A pid that has passed to another user's process does not count.
  // A proxy in a container has a pid that means nothing here, so its socket has the last word.
  const running = await Promise.all(all.map(async ({ pid, record }) => sendSignal(pid, 0) || accepts(record?.socket)));
  for (const [at, registration] of all.entries()) if (!running[at]) unregister(registration);
  return all.filter((_, at) => running[at]).sort((a, b) => a.pid - b.pid);
}

export function unregister({ stem, record }: Omit<Registration, 'pid'>): void {
  try {
    // A damaged record does not name its socket, which is beside it unless that path would be too long.
    const socket = record?.socket ?? `${stem}.sock`;
    if (!NAMED_PIPES && isOwnSocket(socket)) {
      rmSync(socket);
      if (dirname(socket) !== dirname(stem)) rmdirSync(dirname(socket));
    }
    for (const file of [launchPage(stem), `${stem}.json`]) rmSync(file, { force: true });
  } catch {
    // The home is read-only, or another process is deleting the same files.
  }
}

/** Once a temporary folder is gone, any user may make one of that name. */
export function isOwnSocket(path: string): boolean {
  if (NAMED_PIPES) return true;
  try {
    const found = lstatSync(path);
    return found.isSocket() && found.uid === process.geteuid?.();
  } catch {
    return false;
  }
}

export function isUnattended({ code }: NodeJS.ErrnoException): boolean {
  return code === 'ECONNREFUSED' || code === 'ENOENT';
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (['ENOENT', 'ENOTDIR'].includes(codeOf(error))) return [];
    throw error;
  }
}

function readRecord(file: string): ProxyRecord | undefined {
  try {
    const record = JSON.parse(readFileSync(file, 'utf8')) as ProxyRecord;
    return typeof record.socket === 'string' ? record : undefined;
  } catch {
    return undefined;
  }
}

async function accepts(socket: string | undefined): Promise<boolean> {
  if (socket === undefined || !isOwnSocket(socket)) return false;
  const probe = connect({ path: socket });
  return new Promise<boolean>((resolve) => {
    probe.on('connect', () => resolve(true)).on('error', (error) => resolve(!isUnattended(error)));
  }).finally(() => probe.destroy());
}
