// mcp-federate with one feature switched on.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { execute, findProgram, freePort, Program } from '../processes.js';
import { until } from '../waiting.js';
import { federateWith, type Settings } from './federate.js';

function tokenSettings(config?: object): Settings {
  const token = randomUUID();
  return { token, config: { clients: { bench: { token } }, ...config } };
}

export const withToken = federateWith(async () => tokenSettings());

export const withRedis = federateWith(async ({ scope }) => {
  const [server, cli] = [findProgram('redis-server'), findProgram('redis-cli')];
  const port = await freePort();
  const args = ['--bind', '127.0.0.1', '--port', String(port), '--save', '', '--dir', scope.folder()];
  await new Program(scope, { command: server, args }).listening(port);
  const hasKeys = async (): Promise<boolean> => Number((await execute(cli, ['-p', String(port), 'dbsize'])).stdout) > 0;
  return {
    ...tokenSettings({ cache: { redis: `redis://127.0.0.1:${port}` } }),
    // A legacy upstream's entries stay out of Redis unless it is shared.
    server: { isolation: 'shared' },
    confirm: () => until('a key in Redis', hasKeys, 1),
  };
});

export const withTracing = federateWith(async ({ scope }) => {
  let traced = false;
  const collector = createServer((request, response) => {
    traced ||= request.url === '/v1/traces';
    request.resume().on('end', () => response.end());
  }).listen(0, '127.0.0.1');
  scope.defer(() => collector.close().closeAllConnections());
  await once(collector, 'listening');
  return {
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(collector.address() as AddressInfo).port}` },
    confirm: () => until('spans at the collector', () => traced, 10),
  };
});
