// Who shares a process or session, and who shares answers, for each kind of server and each pair of clients.
import { renameSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import {
  cacheStatus,
  connect,
  ERAS,
  puppet,
  requireProgram,
  startHttpProxy,
  tempDir,
  type TestClient,
  textResource,
  textResult,
  tool,
  UPSTREAM_TRANSPORTS,
} from '../support/index.js';
import { startRedis } from '../support/redis.js';
import { openWindow, textOf } from '../windows/setup.js';

const SETTINGS = {
  connection: { isolation: 'connection' },
  caller: { isolation: 'caller' },
  shared: { isolation: 'shared' },
  stateless: { stateless: true },
};

/** One server for each era, transport and setting. Its tool names the process or session that ran it. */
async function servers(transports: readonly ('stdio' | 'http')[] = UPSTREAM_TRANSPORTS) {
  const links: object[] = [];
  const mcpServers: Record<string, object> = {};
  for (const era of ERAS) {
    for (const transport of transports) {
      const handlers = {
        'tools/list': () => ({ tools: [tool('write')] }),
        'resources/read': ({ uri }: any) => textResource(uri, 'text'),
        'tools/call': (_: unknown, { link }: any) => {
          if (!links.includes(link)) links.push(link);
          return textResult(era === 'modern' && transport === 'http' ? '' : `${links.indexOf(link)}`);
        },
      };
      for (const [name, setting] of Object.entries(SETTINGS)) {
        const { entry } = await puppet({ era, transport, handlers, capabilities: { tools: {}, resources: {} } });
        mcpServers[`${era}-${transport}-${name}`] = { ...entry, ...setting, protocol: era, cache: { ttl: '1h' } };
      }
    }
  }
  return mcpServers;
}

/**
 * By server, what the second client shares with the first: `fresh` answers from before any write, the `copy` of the
 * server that writes go to, and answers from `after` both have written.
 */
async function shared(names: string[], a: TestClient, b: TestClient) {
  const read = async (client: TestClient, name: string, uri: string) =>
    cacheStatus(await client.read(`mcp://${name}/n://${uri}`));
  const sharesAnswer = (uri: string) => async (name: string) =>
    `${await read(a, name, uri)} ${await read(b, name, uri)}` === 'miss hit';
  const sharesCopy = async (name: string) => {
    const first = textOf(await a.call(`${name}__write`));
    return textOf(await b.call(`${name}__write`)) === first && first !== '';
  };
  const found = Object.fromEntries(names.map((name) => [name, [] as string[]]));
  for (const [what, test] of Object.entries({ fresh: sharesAnswer('1'), copy: sharesCopy, after: sharesAnswer('2') })) {
    const results = await Promise.all(names.map(test));
    for (const [at, name] of names.entries()) if (results[at]) found[name]!.push(what);
  }
  return Object.fromEntries(names.map((name) => [name, found[name]!.join(' ')]));
}

/** Each row has one column for each of `SETTINGS`. */
function table(rows: Record<string, string[]>) {
  const columns = Object.keys(SETTINGS);
  const cells = Object.entries(rows).flatMap(([server, row]) =>
    row.map((cell, at) => [`${server}-${columns[at]}`, cell]),
  );
  return Object.fromEntries(cells);
}

const as = (name: string) => ({ headers: { authorization: `Bearer token-of-${name}` } });
const ALL = 'fresh copy after';

it('two clients of one caller', async () => {
  const mcpServers = await servers();
  const proxy = await startHttpProxy({ mcpServers });
  expect(await shared(Object.keys(mcpServers), await connect(proxy), await connect(proxy))).toEqual(
    table({
      'legacy-stdio': ['fresh', ALL, ALL, ALL],
      'legacy-http': ['fresh', ALL, ALL, ALL],
      'modern-stdio': [ALL, ALL, ALL, ALL],
      'modern-http': ['fresh after', 'fresh after', 'fresh after', 'fresh after'],
    }),
  );
});

it('two callers', async () => {
  const mcpServers = await servers();
  const proxy = await startHttpProxy({
    mcpServers,
    clients: { a: { token: 'token-of-a' }, b: { token: 'token-of-b' } },
  });
  expect(await shared(Object.keys(mcpServers), await connect(proxy, as('a')), await connect(proxy, as('b')))).toEqual(
    table({
      'legacy-stdio': ['', '', ALL, ALL],
      'legacy-http': ['', '', ALL, ALL],
      'modern-stdio': ['copy', 'copy', 'copy', 'copy'],
      'modern-http': ['', '', '', ''],
    }),
  );
});

it('two callers with credentials of their own', async () => {
  const mcpServers = await servers(['http']);
  const names = Object.keys(mcpServers);
  const caller = (name: string) => ({
    token: `token-of-${name}`,
    headers: Object.fromEntries(names.map((server) => [server, { 'x-account': `account-of-${name}` }])),
  });
  const proxy = await startHttpProxy({ mcpServers, clients: { a: caller('a'), b: caller('b') } });
  expect(await shared(names, await connect(proxy, as('a')), await connect(proxy, as('b')))).toEqual(
    table({ 'legacy-http': ['', '', '', ''], 'modern-http': ['', '', '', ''] }),
  );
});

const ACROSS_PROXIES = table({
  'legacy-stdio': ['fresh', 'fresh', 'fresh', 'fresh after'],
  'legacy-http': ['fresh', 'fresh', 'fresh', 'fresh after'],
  'modern-stdio': ['fresh', 'fresh', 'fresh', 'fresh after'],
  'modern-http': ['fresh after', 'fresh after', 'fresh after', 'fresh after'],
});

it('two windows', async () => {
  const mcpServers = await servers();
  const [a, b] = [await openWindow({ mcpServers }), await openWindow({ mcpServers })];
  expect(await shared(Object.keys(mcpServers), a, b)).toEqual(ACROSS_PROXIES);
});

describe('with Redis', () => {
  const redisServer = requireProgram('redis-server');

  it('clients of two replicas', async () => {
    const [mcpServers, { url }] = await Promise.all([servers(), startRedis(redisServer)]);
    const replica = async () => connect(await startHttpProxy({ mcpServers, cache: { redis: url } }));
    expect(await shared(Object.keys(mcpServers), await replica(), await replica())).toEqual(ACROSS_PROXIES);
  });
});

describe.each(ERAS)('two windows do not share the answers of a %s server', (era) => {
  async function reader(transport: 'stdio' | 'http') {
    const handlers = { 'resources/read': ({ uri }: any) => textResource(uri, 'text') };
    const { entry } = await puppet({ era, transport, handlers, capabilities: { resources: {} } });
    return async (options: Parameters<typeof openWindow>[1]) => {
      const window = await openWindow({ mcpServers: { s: { ...entry, cache: { ttl: '1h' } } } }, { era, ...options });
      const status = cacheStatus(await window.read('mcp://s/n://1'));
      await window.close();
      return status;
    };
  }

  it('if their capabilities differ', async () => {
    const read = await reader('stdio');
    const apps = { capabilities: { extensions: { 'io.modelcontextprotocol/ui': { mimeTypes: ['text/html'] } } } };
    expect([await read(apps), await read({}), await read(apps)]).toEqual(['miss', 'miss', 'hit']);
  });

  it.each(UPSTREAM_TRANSPORTS)('in other folders, even at one path, over %s on this machine', async (transport) => {
    const [read, cwd] = [await reader(transport), tempDir()];
    expect([await read({ cwd }), await read({ cwd: tempDir() }), await read({ cwd })]).toEqual(['miss', 'miss', 'hit']);
    renameSync(tempDir(), cwd);
    expect(await read({ cwd })).toBe('miss');
  });
});
