import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, writeFileSync } from 'node:fs';
import { createServer, type Server as NetServer } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { ignore } from '../../base/waiting.js';
import { canonicalPath } from '../../base/paths.js';
import { NAMED_PIPES } from '../../base/system/pipes.js';
import { makePrivateFolder } from '../../base/system/private-files.js';
import type { Dispatcher } from '../../federation/pipeline/dispatcher.js';
import { messageOf } from '../../protocol/errors.js';
import { type ProxyRecord, recordsFolder, registrations, unregister } from './records.js';

// macOS has 104 bytes for a socket's path and its final zero, and Node cuts a longer one short without an error.
const MAX_SOCKET_PATH = 103;

/** Lets the user's commands find this process until it exits. Never rejects: the proxy serves all the same. */
export async function register(dispatcher: Dispatcher, configFile: string, url?: string): Promise<void> {
  try {
    const folder = recordsFolder();
    makePrivateFolder(folder);
    // Whoever reaches the socket is the operator.
    chmodSync(folder, 0o700);
    const stem = join(folder, `${process.pid}-${Math.random().toString(36).slice(2, 10)}`);
    const proof = randomUUID();
    const record: ProxyRecord = {
      pid: process.pid,
      config: canonicalPath(configFile),
      folder: process.cwd(),
      transport: url === undefined ? 'stdio' : 'http',
      url,
      redis: dispatcher.config.cache.redis !== undefined,
      socket: socketFor(stem),
      proof,
    };
    process.on('exit', () => unregister({ stem, record }));
    writeFileSync(`${stem}.json`, JSON.stringify(record), { mode: 0o600 });
    await once(lazyServer(dispatcher, proof).listen({ path: record.socket }).unref(), 'listening');
    await registrations();
  } catch (error) {
    dispatcher.log.warn(
      `The status and dashboard commands will not find this proxy (${messageOf(error)}). ` +
        'Set MCP_FEDERATE_HOME to a folder of your own',
    );
  }
}

function socketFor(stem: string): string {
  // By default only a pipe's owner and administrators may write to it.
  if (NAMED_PIPES) return String.raw`\\.\pipe\mcp-federate-` + basename(stem);
  const fits = (path: string): boolean => Buffer.byteLength(path) <= MAX_SOCKET_PATH;
  if (fits(`${stem}.sock`)) return `${stem}.sock`;
  const parent = fits(join(tmpdir(), 'mcp-federate-XXXXXX', 'sock')) ? tmpdir() : '/tmp';
  return join(mkdtempSync(join(parent, 'mcp-federate-')), 'sock');
}

/** Most proxies are never asked, so HTTP and the admin code load with the first connection. */
function lazyServer(dispatcher: Dispatcher, proof: string): NetServer {
  let loading: Promise<NetServer> | undefined;
  return createServer({ pauseOnConnect: true }, (socket) => {
    socket.on('error', ignore);
    loading ??= import('./socket-server.js').then(({ socketServer }) => socketServer(dispatcher, proof));
    loading.then(
      (server) => {
        server.emit('connection', socket);
        socket.resume();
      },
      (error: unknown) => {
        dispatcher.log.error(`The admin code could not be loaded: ${messageOf(error)}. Restart the proxy`);
        socket.destroy();
      },
    );
  }).on('error', ignore);
}
