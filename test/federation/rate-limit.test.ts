import { describe, expect, it } from 'vitest';
import { resolveConfig } from '../../src/config/resolve.js';
import {
  connect,
  puppet,
  requireProgram,
  startHttpProxy,
  type TestClient,
  textResource,
  textResult,
  tool,
} from '../support/index.js';
import { startRedis } from '../support/redis.js';

async function server(keys: object) {
  const handlers = {
    'tools/list': () => ({ tools: [tool('look', { annotations: { readOnlyHint: true } })] }),
    'tools/call': () => textResult('ran'),
    'resources/read': ({ uri }: any) => textResource(uri, 'text'),
  };
  const upstream = await puppet({ transport: 'http', handlers });
  return { upstream, mcpServers: { s: { ...upstream.entry, cache: { ttl: '1h' }, ...keys } } };
}

const look = (client: TestClient) =>
  client.call('s__look').then(
    () => 'ran',
    (error) => /(its|your) limit/.exec(error.message)?.[1],
  );
const as = (name: string) => ({ headers: { authorization: `Bearer token-of-${name}` } });

it('counts what reaches the server, but no hit or list, and says when to try again', async () => {
  const { upstream, mcpServers } = await server({ rateLimit: '2/1h' });
  const client = await connect(await startHttpProxy({ mcpServers }));
  await client.call('s__look');
  for (let count = 0; count < 3; count++) {
    await Promise.all([client.request('tools/list'), client.read('mcp://s/n://1')]);
  }
  const { data } = await client.call('s__look').catch((error) => error);
  expect(data.retryAfterMs).toSatisfy((ms) => ms > 3_000_000 && ms <= 3_600_000);
  expect(upstream.requests('tools/call')).toHaveLength(1);
});

it('admits requests again in the next window', async () => {
  const client = await connect(await startHttpProxy({ mcpServers: (await server({ rateLimit: '1/s' })).mcpServers }));
  await expect.poll(() => look(client)).toBe('its');
  await expect.poll(() => look(client)).toBe('ran');
});

it("a caller over its own limit uses up nothing of the server's", async () => {
  const { mcpServers } = await server({ rateLimit: '3/1h' });
  const clients = { a: { token: 'token-of-a', rateLimit: '1/1h' }, b: { token: 'token-of-b' } };
  const proxy = await startHttpProxy({ mcpServers, clients });
  const [a, b] = [await connect(proxy, as('a')), await connect(proxy, as('b'))];
  const outcomes = [];
  for (const client of [a, a, a, b, b, b]) outcomes.push(await look(client));
  expect(outcomes).toEqual(['ran', 'your', 'your', 'ran', 'ran', 'its']);
});

it.each(['60', '0/1m', '5/500ms', 60])('refuses the limit %s', (rateLimit) => {
  expect(() => resolveConfig({ mcpServers: { s: { command: 'x', rateLimit } } } as any)).toThrow(
    /rateLimit: must .*"60\/1m"/,
  );
});

describe('with Redis', () => {
  const redisServer = requireProgram('redis-server');

  it('replicas share the count', async () => {
    const config = {
      mcpServers: (await server({ rateLimit: '5/1h' })).mcpServers,
      cache: { redis: (await startRedis(redisServer)).url },
    };
    const replicas = [await connect(await startHttpProxy(config)), await connect(await startHttpProxy(config))];
    const outcomes = await Promise.all(Array.from({ length: 12 }, (_, at) => look(replicas[at % 2]!)));
    expect(outcomes.filter((outcome) => outcome === 'ran')).toHaveLength(5);
  });
});
