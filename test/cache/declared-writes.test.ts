import { describe, expect, it } from 'vitest';
import {
  connect,
  gate,
  requireProgram,
  runCli,
  startHttpProxy,
  type TestClient,
  writeConfig,
} from '../support/index.js';
import { startRedis } from '../support/redis.js';
import { openWindow } from '../windows/setup.js';
import { find, numbering, overHttp, read } from './numbering.js';

describe('"writes"', () => {
  const writes = {
    save: { resources: ['db://users/{id}/*', 'mcp://t/mirror://{id}'], tools: ['find', 't__list_all'] },
    click: {},
  };
  async function twoServers(config: object = {}, options = {}) {
    const [s, t] = [
      await numbering({ writes, isolation: 'shared' }, options),
      await numbering({ isolation: 'shared' }, options),
    ];
    return { s, t, config: { mcpServers: { s: s.entry, t: t.entry }, ...config } };
  }
  /** Which of a fixed set of requests miss. */
  async function misses(client: TestClient) {
    const statuses = {
      spaced: await read(client, 'db://users/a%20b/name'),
      seven: await read(client, 'db://users/7/name'),
      orders: await read(client, 'db://orders/7'),
      find: await find(client),
      list: await find(client, {}, undefined, 's__list_all'),
      mirror: await read(client, 'mirror://7', 't'),
      sameUriElsewhere: await read(client, 'db://users/7/name', 't'),
      findElsewhere: await find(client, {}, undefined, 't__find'),
      listElsewhere: await find(client, {}, undefined, 't__list_all'),
    };
    return Object.entries(statuses).flatMap(([name, status]) => (status === 'hit' ? [] : name));
  }

  async function endedByEachWrite(setting: string, keys = {}) {
    const { config } = await twoServers(keys);
    const open = async () => (setting === 'two windows' ? openWindow(config) : connect(await startHttpProxy(config)));
    const reader = await open();
    const writer = setting === 'one proxy' ? reader : await open();
    const after = async (name: string, args: object) => {
      await writer.call(name, args);
      return misses(reader);
    };
    await expect.poll(() => misses(reader)).toEqual([]);
    const ended = [await after('s__click', {})];
    for (const args of [{ id: 7 }, { id: 'a b' }, {}, { id: [1] }, { id: 1, ID: 7 }]) {
      ended.push(await after('s__save', args));
    }
    return [...ended, (await after('s__other', {})).length];
  }
  const ANY_USER = ['spaced', 'seven', 'find', 'mirror', 'listElsewhere'];
  const NAMED = [[], ANY_USER.slice(1), ['spaced', 'find', 'listElsewhere'], ANY_USER, ANY_USER, ANY_USER, 9];

  it.each(['one proxy', 'two windows'])('ends only what it names, in %s', async (setting) => {
    expect(await endedByEachWrite(setting)).toEqual(NAMED);
  });

  it('ends the same through the `call` command, which starts no other server', async () => {
    const { t, config } = await twoServers();
    const call = (...args: string[]) => runCli(['call', ...args, '--config', writeConfig(config)]);
    await call('s__unlisted');
    await call('s__save');
    expect(t.upstream.received).toEqual([]);
    const reader = await openWindow(config);
    await expect.poll(() => misses(reader)).toEqual([]);
    expect(await call('s__save', '{"id":7}')).toMatchObject({ code: 0 });
    expect(await misses(reader)).toEqual(NAMED[1]);
  });

  describe('with Redis', () => {
    const command = requireProgram('redis-server');
    it('ends only what it names, in every replica', async () => {
      expect(await endedByEachWrite('replicas', { cache: { redis: (await startRedis(command)).url } })).toEqual(NAMED);
    });
  });

  it('keeps what a running write touches from being stored, and nothing else', async () => {
    const { s, config } = await twoServers();
    const client = await connect(await startHttpProxy(config));
    const saving = gate();
    s.state.held = saving.opened;
    const saved = client.call('s__save', { id: 7 });
    await expect.poll(() => s.upstream.requests('tools/call')).toHaveLength(1);
    await misses(client);
    expect(await misses(client)).toEqual(['seven', 'find', 'mirror', 'listElsewhere']);
    saving.open();
    await saved;
  });

  it('is followed by a warm rule reading again what it ended, listed or not', async () => {
    const { proxy, upstream } = await overHttp({ writes, cache: { match: 'mcp://s/db://*', ttl: '1h', warm: true } });
    const client = await connect(proxy);
    expect([await read(client, 'db://users/7/name'), await read(client, 'db://users/8/name')]).toEqual([
      'miss',
      'miss',
    ]);
    await client.call('s__save', { id: 7 });
    await expect
      .poll(() =>
        upstream
          .requests('resources/read')
          .slice(2)
          .map(({ params }) => params.uri),
      )
      .toEqual(['db://users/7/name']);
    expect(await read(client, 'db://users/7/name')).toBe('hit');
  });
});
