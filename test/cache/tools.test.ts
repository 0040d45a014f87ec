import { describe, expect, it } from 'vitest';
import { keyOf } from '../../src/cache/entries/keys.js';
import { parse } from '../../src/protocol/json/json.js';
import { bearer } from '../downstream/auth/setup.js';
import { connect, ERAS, gate, startHttpProxy } from '../support/index.js';
import { openWindow, starts, visit } from '../windows/setup.js';
import { find, numbering, overHttp, read, statusOf } from './numbering.js';

describe('rules for tools and prompts', () => {
  it.each(ERAS)('serve a %s client the same result again, and never a writing tool', async (era) => {
    const client = await connect((await overHttp()).proxy, { era });
    const result = { structuredContent: { n: 1 }, ttlMs: 5 };
    const [first, second] = [await client.call('s__find', { result }), await client.call('s__find', { result })];
    expect([statusOf(first), statusOf(second)]).toEqual(['miss', 'hit']);
    expect(second).toEqual({ ...first, _meta: second._meta });
    expect([second.ttlMs, second.cacheScope]).toEqual([5, undefined]);
    const prompt = async () => statusOf(await client.request('prompts/get', { name: 's__greet' }));
    expect([await prompt(), await prompt()]).toEqual(['miss', 'hit']);
    expect([await find(client, {}, undefined, 's__save'), await prompt()]).toEqual(['uncached', 'miss']);
  });

  it('must name them: the top-level ttl and a rule for resources do not', async () => {
    const { proxy } = await overHttp(
      { cache: [{ tools: ['s__list_all'], ttl: '1h' }, { ttl: '1h' }] },
      { cache: { ttl: '1h' } },
    );
    const client = await connect(proxy);
    const twice = async (name: string) => [
      await find(client, {}, undefined, name),
      await find(client, {}, undefined, name),
    ];
    expect([await twice('s__find'), await twice('s__list_all')]).toEqual([
      ['uncached', 'uncached'],
      ['miss', 'hit'],
    ]);
  });

  it('keep no error and no task, and give a legacy client only what it accepts', async () => {
    const { proxy, upstream } = await overHttp();
    const client = await connect(proxy);
    for (let round = 0; round < 2; round++) {
      expect(await client.call('s__find', { result: { isError: true } })).toMatchObject({ isError: true });
      await client.request('tools/call', { name: 's__find', task: {} });
      expect(await client.call('s__find', { result: { structuredContent: [1] } })).not.toHaveProperty(
        'structuredContent',
      );
    }
    expect(upstream.requests('tools/call')).toHaveLength(5);
  });

  it('go by types and digits, but not by the order of keys or by ids in _meta', async () => {
    const { proxy } = await overHttp({ cache: { tools: ['find'], ttl: '1h', ignoreMeta: ['acme/*'] } });
    const client = await connect(proxy, { era: 'modern' });
    const turn = (id: string, folder: string) => ({
      callId: id,
      threadId: id,
      'x-codex-turn-metadata': { turn_id: id, workspaces: { [folder]: { has_changes: id === '1' } } },
    });
    const calls: [object, object | undefined, string][] = [
      [{ a: 1, b: { c: [1, 2], d: null } }, undefined, 'miss'],
      [{ b: { d: null, c: [1, 2] }, a: 1 }, { 'claudecode/toolUseId': 'x', 'acme/request': 1 }, 'hit'],
      [{ a: '1', b: { c: [1, 2], d: null } }, undefined, 'miss'],
      [{ a: 1, b: { c: [2, 1], d: null } }, undefined, 'miss'],
      [{ a: 1, b: { c: [1, 2], d: null } }, { tenant: 'x' }, 'miss'],
      [{}, turn('1', '/a'), 'miss'],
      [{}, turn('2', '/a'), 'hit'],
      [{}, turn('3', '/b'), 'miss'],
    ];
    for (const [args, meta, status] of calls) {
      expect([args, meta, await find(client, args, meta)]).toEqual([args, meta, status]);
    }
    expect(keyOf('tools/call', 'find', parse('{"arguments":{"id":9007199254740993}}') as any)).not.toBe(
      keyOf('tools/call', 'find', parse('{"arguments":{"id":9007199254740992}}') as any),
    );
  });

  it('coalesce calls, keep callers apart, and end with a change of the list or a purge', async () => {
    const clients = { alice: { token: 'token-of-alice', admin: true }, bob: { token: 'token-of-bob' } };
    const { proxy, upstream, state } = await overHttp({}, { clients });
    const [alice, bob] = await Promise.all(
      ['alice', 'bob'].map((name) => connect(proxy, { headers: bearer(`token-of-${name}`) })),
    );
    const answer = gate();
    state.held = answer.opened;
    const both = Promise.all([1, 2].map(() => alice!.call('s__find', { held: true })));
    await expect.poll(() => upstream.requests('tools/call')).toHaveLength(1);
    answer.open();
    expect((await both).map(({ content }) => content[0].text)).toEqual(['1', '1']);
    expect([await find(bob!, { held: true }), await find(alice!, { held: true })]).toEqual(['miss', 'hit']);
    await fetch(new URL('/api/purge', proxy.url), {
      method: 'POST',
      headers: { ...bearer('token-of-alice'), 'content-type': 'application/json' },
      body: '{"glob":"s__fi*"}',
    });
    expect(await find(alice!, { held: true })).toBe('miss');
    upstream.listChanged('tools');
    await expect.poll(() => find(alice!, { held: true })).toBe('miss');
  });
});

describe("a user's windows", () => {
  const inFolder = (uri: string) => ({
    capabilities: { roots: {} },
    handlers: { 'roots/list': () => ({ roots: [{ uri }] }) },
  });

  it.each(ERAS)(
    'share the entries of a closed one without starting the server, if their %s roots agree',
    async (era) => {
      const { entry, upstream } = await numbering();
      const config = { mcpServers: { s: entry } };
      const session = async (folder: string) => {
        const window = await openWindow(config, { era, ...inFolder(folder) });
        const statuses = [await find(window), await read(window, 'n://1'), await find(window)];
        await window.close();
        return [...statuses, starts(upstream)];
      };
      expect(await session('file:///a')).toEqual(['miss', 'miss', 'hit', 1]);
      expect(await session('file:///a')).toEqual(['hit', 'hit', 'hit', 1]);
      expect(await session('file:///b')).toEqual(['miss', 'miss', 'hit', 2]);
    },
  );

  it('share nothing with a connection that has served a write, unless its server is stateless', async () => {
    for (const [keys, expected] of [
      [{ isolation: 'shared' }, 'miss'],
      [{ stateless: true }, 'hit'],
    ] as const) {
      const config = { mcpServers: { s: (await numbering({ ...keys, writes: { click: {} } })).entry } };
      const [writer, other] = [await openWindow(config), await openWindow(config)];
      await writer.call('s__click');
      const statuses = [
        await find(writer, { n: 1 }),
        await find(other, { n: 1 }),
        await find(other, { n: 2 }),
        await find(writer, { n: 2 }),
      ];
      expect(statuses).toEqual(['miss', expected, 'miss', expected]);
    }
  });

  it('forget what was answered under other roots', async () => {
    let uri = 'file:///a';
    const options = {
      capabilities: { roots: { listChanged: true } },
      handlers: { 'roots/list': () => ({ roots: [{ uri }] }) },
    };
    const window = await openWindow({ mcpServers: { s: (await numbering()).entry } }, options);
    expect([await find(window), await find(window)]).toEqual(['miss', 'hit']);
    uri = 'file:///b';
    await window.sdk.sendRootsListChanged();
    expect(await find(window)).toBe('miss');
  });

  it('use what another has subscribed to only while that one runs', async () => {
    const { entry, upstream } = await numbering({}, { capabilities: { resources: { subscribe: true } } });
    const config = { mcpServers: { s: entry } };
    await visit(config);
    const [first, second] = [await openWindow(config), await openWindow(config)];
    expect([await read(first, 'n://1'), await read(second, 'n://1'), starts(upstream)]).toEqual(['miss', 'hit', 2]);
    first.proxy.child.kill('SIGKILL');
    await first.proxy.exit;
    expect(await read(second, 'n://1')).toBe('miss');
  });

  it.each([{ cache: { disk: false } }, { clients: { a: { token: 'token-of-alice' } } }])(
    'put no contents on disk with %j',
    async (keys) => {
      const config = { mcpServers: { s: (await numbering()).entry }, ...keys };
      const session = async () =>
        find(await connect(await startHttpProxy(config), { headers: bearer('token-of-alice') }));
      expect([await session(), await session()]).toEqual(['miss', 'miss']);
    },
  );
});
