import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { bearer } from '../../downstream/auth/setup.js';
import {
  cacheStatus,
  connect,
  type Era,
  ERAS,
  gate,
  type Handler,
  LEGACY_VERSION,
  MODERN_VERSION,
  nodeScript,
  puppet,
  requireSystem,
  startHttpProxy,
  startHttpServer,
  startProxy,
  startStdioProxy,
  tempDir,
  type TestClient,
  textResult,
  UPSTREAM_TRANSPORTS,
} from '../../support/index.js';
import { isRunning } from '../../support/unruly.js';

const asking = { capabilities: { elicitation: {} }, handlers: { 'elicitation/create': () => ({ action: 'decline' }) } };

async function server(transport: 'stdio' | 'http', eras: 'both' | 'modern', settings = {}) {
  const journal = join(tempDir(), 'journal');
  const program = {
    ...nodeScript('test/federation/servers/dual-server.mjs', transport, eras),
    env: { JOURNAL: journal },
  };
  const entry = transport === 'http' ? { url: (await startHttpServer(program)).url } : program;
  const pids = () => readFileSync(journal, 'utf8').trim().split('\n').map(Number);
  return { config: { mcpServers: { a: { ...entry, ...settings } } }, pids };
}

const said = async (client: TestClient, tool: string) => (await client.call(`a__${tool}`)).content[0].text;
const erasSeenBy = async (client: TestClient) => [await client.readText('mcp://a/x://era'), await said(client, 'era')];

describe.each(UPSTREAM_TRANSPORTS)('a server of both eras over %s', (transport) => {
  it("is used in the era of each window's client, with one start a window", async () => {
    const { config, pids } = await server(transport, 'both');
    for (const era of ['modern', 'legacy', 'modern'] as const) {
      const client = await connect(startStdioProxy(config), { era, ...asking });
      expect(await erasSeenBy(client)).toEqual([era, era]);
      // As directly, the SDK lets a server await an answer only in the legacy era.
      expect((await said(client, 'ask')) === 'decline').toBe(era === 'legacy');
    }
    expect(pids()).toHaveLength(transport === 'stdio' ? 3 : 1);
  });

  it.each(ERAS)('serves both eras of one proxy at once, the %s client first', async (first) => {
    const { config, pids } = await server(transport, 'both', { cache: [{ match: '*', ttl: '1h' }] });
    const proxy = await startHttpProxy(config);
    await proxy.waitForStderr(/a is up/);
    const clients = [await connect(proxy, { era: first, ...asking })];
    expect(await erasSeenBy(clients[0]!)).toEqual([first, first]);
    expect(pids().filter(isRunning)).toHaveLength(1);
    clients.push(await connect(proxy, { era: first === 'legacy' ? 'modern' : 'legacy', ...asking }));
    const seen = await Promise.all(clients.map(erasSeenBy));
    expect(seen).toEqual(clients.map(({ era }) => [era, era]));
    expect(
      await said(
        clients.find(({ era }) => era === 'legacy')!,
        'ask',
      ),
    ).toBe('decline');
    expect(pids().filter(isRunning)).toHaveLength(transport === 'stdio' ? 2 : 1);
  });
});

it('revalidates a stale entry on the legacy connection that it came from', async () => {
  const { config } = await server('stdio', 'both', { cache: { ttl: '300ms', staleWhileRevalidate: '1h' } });
  const client = await connect(await startHttpProxy(config), { era: 'legacy' });
  const status = async () => cacheStatus(await client.read('mcp://a/x://era'));
  await expect.poll(status).toBe('stale');
  await expect.poll(status).toBe('hit');
  expect(await client.readText('mcp://a/x://era')).toBe('legacy');
});

it('runs one copy of a "shared" server of both eras, which can ask both', async () => {
  const { config, pids } = await server('stdio', 'both', { isolation: 'shared' });
  const proxy = await startHttpProxy(config);
  for (const era of ['modern', 'legacy'] as const) {
    expect(await said(await connect(proxy, { era, ...asking }), 'ask')).toBe('decline');
  }
  expect(pids()).toHaveLength(1);
});

it('starts a server of both eras in the one that it was last used in', async () => {
  requireSystem('posix', 'a shutdown by SIGTERM');
  const { config, pids } = await server('stdio', 'both');
  async function startsFor(era: Era) {
    const proxy = await startHttpProxy(config);
    await proxy.waitForStderr(/a is up/);
    expect(await erasSeenBy(await connect(proxy, { era }))).toEqual([era, era]);
    await proxy.stop();
    return pids().length;
  }
  expect([await startsFor('legacy'), await startsFor('modern'), await startsFor('modern')]).toEqual([1, 3, 4]);
});

it("keeps the eras of one caller's clients apart", async () => {
  const { config } = await server('http', 'both');
  const proxy = await startHttpProxy({ ...config, clients: { alice: { token: 'token-of-alice' } } });
  const headers = bearer('token-of-alice');
  const seen = await Promise.all(ERAS.map(async (era) => erasSeenBy(await connect(proxy, { era, headers }))));
  expect(seen).toEqual(ERAS.map((era) => [era, era]));
});

it.each(ERAS)('lets "protocol": "%s" decide for clients of both eras', async (protocol) => {
  const { config, pids } = await server('stdio', 'both', { protocol, isolation: 'shared' });
  const proxy = await startHttpProxy(config);
  for (const era of ERAS) expect(await erasSeenBy(await connect(proxy, { era }))).toEqual([protocol, protocol]);
  expect(pids()).toHaveLength(1);
});

it.each(UPSTREAM_TRANSPORTS)('serves legacy clients from a modern-only server over %s, with its ttlMs', async (via) => {
  for (const transport of ['stdio', 'http'] as const) {
    const { config, pids } = await server(via, 'modern');
    const client = await connect(await startProxy(transport, config));
    expect(await erasSeenBy(client)).toEqual(['modern', 'modern']);
    await client.read('mcp://a/x://era');
    expect(cacheStatus(await client.read('mcp://a/x://era'))).toBe('hit');
    expect(pids()).toHaveLength(1);
  }
});

it.each([true, false])('tries legacy once if the first client was modern; server speaks it: %s', async (dual) => {
  const held = gate();
  const capabilities = { tools: {} };
  const handlers: Record<string, Handler> = {
    'server/discover': () => held.opened.then(() => ({ supportedVersions: [MODERN_VERSION], capabilities })),
    'tools/call': ({ _meta }) => textResult(_meta ? 'modern' : 'legacy'),
  };
  if (dual) handlers.initialize = () => ({ protocolVersion: LEGACY_VERSION, capabilities });
  const upstream = await puppet({ era: 'modern', handlers });
  const limits = { startupWait: '0s', connectionIdle: '400ms' };
  const proxy = await startHttpProxy({ mcpServers: { a: { ...upstream.entry, isolation: 'caller' } }, limits });
  const modern = await connect(proxy, { era: 'modern' });
  held.open();
  expect(await said(modern, 'era')).toBe('modern');
  expect(upstream.requests('initialize')).toEqual([]);
  for (let clients = 0; clients < 3; clients++) {
    expect(await said(await connect(proxy), 'era')).toBe(dual ? 'legacy' : 'modern');
  }
  expect(await said(modern, 'era')).toBe('modern');
  expect(upstream.requests('initialize')).toHaveLength(1);
  await expect.poll(() => upstream.connected).toBe(dual ? 2 : 1);
});
