import type { RequestListener } from 'node:http';
import { beforeAll, describe, expect, it } from 'vitest';
import { connect, type HttpProxy, puppet, startHttpProxy, textResource, textResult } from '../../support/index.js';
import { upstreamStatus } from '../../support/index.js';
import { echoUri, never } from '../../support/unruly.js';
import { serve } from '../oauth/provider.js';

async function start(limits = {}) {
  const handlers = { 'resources/read': echoUri, 'tools/call': () => textResult('done') };
  const server = await puppet({ transport: 'sse', handlers });
  const proxy = await startHttpProxy({ limits, mcpServers: { a: { ...server.entry, type: 'sse' } } });
  return { server, proxy, client: await connect(proxy) };
}

it('fails a tool call when the stream is cut, reads again, and renews subscriptions', async () => {
  const { server, client } = await start();
  await client.subscribe('mcp://a/x://1');
  Object.assign(server.handlers, { 'tools/call': never, 'resources/read': never });
  const outcomes = Promise.allSettled([client.call('a__work'), client.readText('mcp://a/x://1')]);
  await expect.poll(() => [...server.requests('tools/call'), ...server.requests('resources/read')]).toHaveLength(2);
  server.handlers['resources/read'] = echoUri;
  server.crash();
  expect(await outcomes).toMatchObject([
    { reason: { message: expect.stringContaining('a: the connection was cut') } },
    { value: 'x://1' },
  ]);
  expect(server.requests('tools/call')).toHaveLength(1);
  await expect.poll(() => client.notified('notifications/resources/updated')).toContainEqual({ uri: 'mcp://a/x://1' });
  expect(server.subscribed).toEqual(['x://1']);
});

it('opens a new session when a restarted server has forgotten the old one, whose stream stays open', async () => {
  const { server, proxy, client } = await start();
  await client.call('a__work');
  server.forgetSessions();
  await expect(client.call('a__work')).rejects.toThrow('the session expired');
  expect(await client.call('a__work')).toEqual(textResult('done'));
  expect(server.requests('tools/call')).toHaveLength(2);
  expect(await upstreamStatus(proxy, 'a')).toMatchObject({ state: 'up', restarts: 1 });
});

it('gives up the stream for an event that is too large, and serves on a new one', async () => {
  const { server, proxy, client } = await start({ upstreamMessage: '1MiB' });
  server.handlers['resources/read'] = ({ uri }) => textResource(uri, 'x'.repeat(3 << 20));
  await expect(client.read('mcp://a/x://large')).rejects.toThrow('limits.upstreamMessage');
  expect(await client.call('a__work')).toEqual(textResult('done'));
  expect(server.requests('resources/read')).toHaveLength(1);
  expect(await upstreamStatus(proxy, 'a')).toMatchObject({ restarts: 1 });
});

describe.each(['sse', undefined])('a server of type %s that cannot be used', (type) => {
  const STREAM = { 'content-type': 'text/event-stream' };
  const strays: unknown[] = [];
  let elsewhere: string;
  let proxy: HttpProxy;
  const naming =
    (endpoint: () => string): RequestListener =>
    (_, response) =>
      response.writeHead(200, STREAM).write(`event: endpoint\ndata: ${endpoint()}\n\n`);
  const cases: [name: string, stream: RequestListener, state: string, cause: RegExp][] = [
    ['foreign', naming(() => elsewhere), 'down', /another origin/],
    ['garbled', naming(() => 'http://['), 'down', /"endpoint" event holds no URL/],
    ['curt', (_, response) => response.writeHead(200, STREAM).end(), 'down', /the event stream ended/],
    ['locked', (_, response) => response.writeHead(401).end(), 'needs-login', /HTTP 401/],
    ['forbidding', naming(() => '/forbidden'), 'needs-login', /HTTP 403/],
  ];

  beforeAll(async () => {
    elsewhere = await serve((request, response) => response.end(`${strays.push(request.url)}`));
    const mcpServers: Record<string, object> = {};
    for (const [name, stream] of cases) {
      const url = await serve((request, response) => {
        if (request.method === 'GET') stream(request, response);
        else response.writeHead(request.url === '/forbidden' ? 403 : 405).end();
      });
      mcpServers[name] = { url, type };
    }
    proxy = await startHttpProxy({ mcpServers });
  });

  it.for(cases)('is reported with the cause: %s', async ([name, , state, cause]) => {
    await expect.poll(async () => (await upstreamStatus(proxy, name)).lastError).toBeTruthy();
    expect(await upstreamStatus(proxy, name)).toMatchObject({ state, lastError: expect.stringMatching(cause) });
    expect(strays).toEqual([]);
  });
});
