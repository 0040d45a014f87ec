import { once } from 'node:events';
import { connect } from 'node:net';
import { expect } from 'vitest';
import { tempDir } from './cleanup.js';
import { startProcess, type Running } from './process.js';
import { freePort } from './unruly.js';

/** A Redis of the test's own, which saves only when told to. */
export async function startRedis(command: string) {
  const port = await freePort();
  const args = ['--bind', '127.0.0.1', '--port', `${port}`, '--dir', tempDir(), '--save', ''];
  /** Sends one inline command, and resolves to the raw reply. */
  async function send(line: string) {
    const socket = connect(port, '127.0.0.1');
    socket.write(`${line}\r\n`);
    const [reply] = await once(socket, 'data');
    socket.destroy();
    return String(reply);
  }
  let server: Running;
  const start = async () => {
    server = startProcess({ command, args });
    await expect.poll(() => send('PING')).toContain('PONG');
  };
  await start();
  return {
    port,
    url: `redis://127.0.0.1:${port}`,
    send,
    start,
    signal: (signal: NodeJS.Signals) => server.child.kill(signal),
    kill: () => server.child.kill('SIGKILL') && server.exit,
  };
}
