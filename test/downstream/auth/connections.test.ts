import { describe, expect, it } from 'vitest';
import {
  cacheStatus,
  connect,
  connectRaw,
  ERAS,
  gate,
  type HttpProxy,
  puppet,
  startHttpProxy,
  textResource,
  textResult,
  tool,
} from '../../support/index.js';
import { bearer } from './setup.js';

const client = (name: string, more = {}) => ({ [name]: { token: `token-of-${name}`, ...more } });
const as = (name: string) => ({ headers: bearer(`token-of-${name}`) });
const clients = { ...client('alice'), ...client('bob'), ...client('carol'), ...client('ops', { admin: true }) };

async function connections(proxy: HttpProxy): Promise<number> {
  const status: any = await (await fetch(new URL('/api/status', proxy.url), as('ops'))).json();
  return status.upstreams[0].connections;
}

describe.each(ERAS)("clients' own headers for a %s upstream", (era) => {
  it.each(['caller', 'shared', 'connection'])('keep lists and entries apart with isolation %s', async (isolation) => {
    const keyOf = ({ headers }: any) => headers['x-key'];
    const upstream = await puppet({
      era,
      transport: 'http',
      handlers: {
        'tools/list': (_, exchange) => ({ tools: [tool(keyOf(exchange).slice('key-of-'.length))] }),
        'resources/read': ({ uri }, exchange) =>
          textResource(uri, keyOf(exchange), {
            ttlMs: 60_000,
            cacheScope: uri === 'doc://public' ? 'public' : undefined,
          }),
      },
    });
    const withKey = (name: string) => client(name, { headers: { up: { 'X-Key': `key-of-${name}` } } });
    const proxy = await startHttpProxy({
      mcpServers: { up: { ...upstream.entry, isolation, headers: { 'X-Key': 'key-of-carol' } } },
      clients: { ...withKey('alice'), ...withKey('bob'), ...client('carol') },
      resourceTools: false,
    });
    const [alice, bob] = await Promise.all(
      ['alice', 'bob', 'carol'].map(async (name) => {
        const own = await connect(proxy, as(name));
        expect((await own.request('tools/list')).tools).toMatchObject([{ name: `up__${name}` }]);
        for (const _ of ['miss', 'hit']) expect(await own.readText('mcp://up/doc://me')).toBe(`key-of-${name}`);
        return own;
      }),
    );
    await alice!.read('mcp://up/doc://public');
    expect(cacheStatus(await bob!.read('mcp://up/doc://public'))).toBe('hit');
  });
});

describe("callers' connections to a legacy upstream", () => {
  async function start(limits: object, isolation = 'caller') {
    const held = gate();
    const upstream = await puppet({
      transport: 'http',
      handlers: {
        'resources/read': ({ uri }, { headers }) => textResource(uri, headers!['mcp-session-id'] as string),
        'tools/call': async ({ name }, { headers }) => {
          if (name === 'hold') await held.opened;
          return textResult(headers!['mcp-session-id'] as string);
        },
      },
    });
    const proxy = await startHttpProxy({ mcpServers: { up: { ...upstream.entry, isolation } }, clients, limits });
    return { upstream, proxy, release: held.open };
  }

  it('are capped, and only an unused one makes room', async () => {
    const { upstream, proxy, release } = await start({ connections: 2 });
    const [alice, bob, carol] = await Promise.all(
      ['alice', 'bob', 'carol'].map((name) => connectRaw(proxy, { era: 'modern', ...as(name) })),
    );
    const holds = [alice!, bob!].map((each) => each.request('tools/call', { name: 'up__hold' }));
    await expect.poll(() => upstream.requests('tools/call')).toHaveLength(2);
    expect((await carol!.request('tools/call', { name: 'up__now' })).text).toContain('limits.connections');
    // The other servers stay usable.
    expect((await carol!.request('tools/list')).json.error).toBeUndefined();
    release();
    const answers = [...(await Promise.all(holds)), await carol!.request('tools/call', { name: 'up__now' })];
    expect(new Set(answers.map(({ json }) => json.result.content[0].text)).size).toBe(3);
    expect(await connections(proxy)).toBe(3);
  });

  it("are capped for each caller, at no cost to the others'", async () => {
    const { proxy } = await start({ connectionsPerCaller: 2 }, 'connection');
    const bob = await connect(proxy, as('bob'));
    const before = await bob.call('up__now');
    for (let count = 0; count < 4; count++) await (await connect(proxy, as('alice'))).call('up__now');
    expect(await connections(proxy)).toBe(1 + 1 + 2);
    expect(await bob.call('up__now')).toEqual(before);
  });

  it('do not make room while a call waits for their list of tools', async () => {
    const { upstream, proxy } = await start({ connections: 1 });
    await expect.poll(() => upstream.requests('tools/list')).toHaveLength(1);
    const { open, opened } = gate();
    upstream.handlers['tools/list'] = () => opened.then(() => ({ tools: [] }));
    const [alice, bob] = await Promise.all(
      ['alice', 'bob'].map((name) => connectRaw(proxy, { era: 'modern', ...as(name) })),
    );
    const call = alice!.request('tools/call', { name: 'up__now' });
    await expect.poll(() => upstream.requests('tools/list')).toHaveLength(2);
    expect((await bob!.request('resources/read', { uri: 'mcp://up/a://x' })).text).toContain('limits.connections');
    open();
    expect((await call).json.result.content[0].text).toBe(
      upstream.requests('tools/list')[1]!.headers!['mcp-session-id'],
    );
  });

  it('are closed when idle, and opened again on demand', async () => {
    const { proxy } = await start({ connectionIdle: '200ms' });
    const alice = await connect(proxy, as('alice'));
    const before = await alice.readText('mcp://up/own://session');
    await expect.poll(() => connections(proxy)).toBe(1);
    expect(await alice.readText('mcp://up/own://session')).not.toBe(before);
  });
});
