// mcp-federate with one feature switched on.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { findProgram, freePort, Program } from '../processes.js';
import { federateWith, type Settings } from './federate.js';

function tokenSettings(config?: object): Settings {
  const token = randomUUID();
  return { token, config: { clients: { bench: { token } }, ...config } };
}

export const withToken = federateWith(async () => tokenSettings());

export const withRedis = federateWith(async ({ scope }) => {
  const command = findProgram('redis-server');
  const port = await freePort();
  const args = ['--bind', '127.0.0.1', '--port', String(port), '--save', '', '--dir', scope.folder()];
  await new Program(scope, { command, args }).listening(port);
  // A legacy upstream's entries stay out of Redis unless it is shared.
  return { ...tokenSettings({ cache: { redis: `redis://127.0.0.1:${port}` } }), server: { isolation: 'shared' } };
});

/** Exports to a loopback collector that discards what it gets, but counts the batches of spans. */
export const collector = { batches: 0 };

export const withTracing = federateWith(async ({ scope }) => {
  collector.batches = 0;
  const sink = createServer((request, response) => {
    if (request.url === '/v1/traces') collector.batches++;
    request.resume().on('end', () => response.end());
  }).listen(0, '127.0.0.1');
  scope.defer(() => sink.close().closeAllConnections());
  await once(sink, 'listening');
  return { env: { OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(sink.address() as AddressInfo).port}` } };
});
