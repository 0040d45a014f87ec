import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { counting, HOUR } from '../../cache/setup.js';
import { ERAS, puppet, startHttpProxy, textResult } from '../../support/index.js';
import { untilStatus } from '../../support/unruly.js';

const EVENTS = { 'content-type': 'text/event-stream' };
const errorFor = (id: unknown) => JSON.stringify({ jsonrpc: '2.0', id, error: { code: -32001, message: 'Unbekannt' } });

it('replaces a session that is refused with any status, and repeats a call only if that was a 4xx', async () => {
  const { client, upstream, read } = await counting({ transport: 'http', server: { stateless: true } });
  const forget = (status: number) => {
    let forgotten: unknown;
    upstream.intercept = ({ id, method }, response, { headers }) =>
      id !== undefined &&
      method !== 'initialize' &&
      (forgotten ??= headers['mcp-session-id']) === headers['mcp-session-id'] &&
      response.writeHead(status).end(status === 200 ? errorFor(id) : 'Unbekannt');
  };
  const outcomes: Record<number, unknown> = {};
  for (const status of [200, 401, 403, 410, 500]) {
    await client.call('s__save');
    forget(status);
    outcomes[status] = await client.call('s__save').then(() => 'repeated', String);
    await client.call('s__save');
    forget(status);
    expect(await read('a://x')).toMatch(/^\d/);
  }
  const once = { 200: expect.stringContaining('Unbekannt'), 500: expect.stringContaining('HTTP 500') };
  expect(outcomes).toEqual({ ...once, 401: 'repeated', 403: 'repeated', 410: 'repeated' });
  expect(upstream.requests('tools/call')).toHaveLength(13);
});

it('keeps its session through an outage', async () => {
  const { client, upstream } = await counting({ transport: 'http' });
  await client.call('s__save');
  upstream.intercept = (_, response) => response.writeHead(502).end();
  await expect(client.call('s__save')).rejects.toThrow('HTTP 502');
  upstream.intercept = undefined;
  await client.call('s__save');
  expect(new Set(upstream.requests('tools/call').map(({ link }) => link)).size).toBe(1);
});

it('returns cookies beside the configured ones, and follows a renamed session', async () => {
  const { client, upstream } = await counting({ transport: 'http', server: { headers: { cookie: 'own=1; node=0' } } });
  const seen: unknown[] = [];
  const replies = [
    { 'set-cookie': ['node=7; Path=/', 'other=1; Path=/else', 'foreign=1; Domain=example.com', 'brief=1'] },
    { 'set-cookie': 'brief=; Max-Age=0', 'mcp-session-id': 'renamed' },
    {},
  ];
  upstream.intercept = ({ id, method }, response, { headers }) =>
    method === 'tools/call' &&
    seen.push([headers.cookie, headers['mcp-session-id'] === 'renamed']) &&
    response.writeHead(200, replies.shift()).end(JSON.stringify({ jsonrpc: '2.0', id, result: textResult('') }));
  for (let call = 0; call < 3; call++) await client.call('s__save');
  expect(seen).toEqual([
    ['own=1; node=0', false],
    ['own=1; node=7; brief=1', false],
    ['own=1; node=7', true],
  ]);
});

it('keeps the cache across a notification stream that is resumed, and only then', async () => {
  const { upstream, read } = await counting({ transport: 'http', server: HOUR });
  const streams: { response: ServerResponse; from: unknown }[] = [];
  await read('a://warm');
  upstream.intercept = (_, response, { method, headers: { 'last-event-id': from } }) => {
    if (method !== 'GET') return false;
    if (from === 'expired') return response.writeHead(400).end();
    response.writeHead(200, EVENTS).flushHeaders();
    return streams.push({ response, from });
  };
  const reopened = async (close: (response: ServerResponse) => unknown) => {
    const { length } = streams;
    close(streams.at(-1)?.response as ServerResponse);
    await expect.poll(() => streams.length).toBeGreaterThan(length);
    return streams.at(-1)!.from;
  };
  const cached = () => expect.poll(() => read('a://x')).toMatch(/hit/);
  await reopened(() => upstream.crash());
  await cached();
  const reads = () => upstream.requests('resources/read').length;
  let before = reads();
  const log = JSON.stringify({ jsonrpc: '2.0', method: 'notifications/message', params: { level: 'debug', data: 1 } });
  expect(await reopened((response) => response.end(`id: unpromised\ndata: ${log}\n\n`))).toBe('unpromised');
  await cached();
  expect(reads()).toBeGreaterThan(before);

  await read('a://warm');
  await cached();
  before = reads();
  expect(await reopened((response) => response.end('id: 1\nretry: 50\ndata:\n\n'))).toBe('1');
  expect(await reopened((response) => response.write('id: 2\ndata:\n\n', () => response.destroy()))).toBe('2');
  expect([await read('a://x'), reads()]).toEqual([expect.stringContaining('hit'), before]);

  expect(await reopened((response) => response.end('id: expired\ndata:\n\n'))).toBeUndefined();
  expect(await read('a://x')).not.toContain('hit');
});

it.for(ERAS)('asks a %s server nothing of its own accord during Retry-After', async (era) => {
  const { client, upstream } = await counting({ era, transport: 'http', server: { pingInterval: '20ms' } });
  const down = await puppet({ era, transport: 'http' });
  await client.subscribe('mcp://s/a://first');
  let requests = 0;
  const date = new Date(Date.now() + 3_600_000).toUTCString();
  down.intercept = upstream.intercept = ({ id }, response) =>
    ++requests && response.writeHead(429, { 'retry-after': era === 'modern' ? date : '3600' }).end(errorFor(id));
  await client.subscribe('mcp://s/a://x');
  await untilStatus(await startHttpProxy({ mcpServers: { down: down.entry } }), 'down', { state: 'down' });
  const before = requests;
  await sleep(600);
  expect(requests).toBe(before);
});

it('pings an unused server less and less often', async () => {
  const { upstream } = await counting({ transport: 'http', server: { pingInterval: '25ms' } });
  await expect.poll(() => upstream.requests('ping').length).toBeGreaterThan(4);
  const before = upstream.requests('ping').length;
  await sleep(400);
  expect(upstream.requests('ping').length - before).toBeLessThan(3);
});
