import { describe, expect, it } from 'vitest';
import { cacheStatus, connect, connectRaw, ERAS, gate, textResource } from '../support/index.js';
import { counting, HOUR } from './setup.js';

describe('what is cached', () => {
  it('caches nothing that nobody vouches for, although its upstream accepts subscriptions', async () => {
    const { read, upstream, counters } = await counting();
    expect([await read('a://x'), await read('a://x')]).toEqual(['1 bypass', '2 bypass']);
    expect(upstream.subscribed).toEqual([]);
    expect((await counters()).notCached['no-promise']).toBe(2);
  });

  it.each(ERAS)('serves a %s client from a one-line rule', async (clientEra) => {
    const { read, counters } = await counting({ server: HOUR, clientEra });
    expect([await read('a://x'), await read('a://x'), await read('a://y')]).toEqual(['1 miss', '1 hit', '2 miss']);
    expect(await counters()).toMatchObject({ hits: 1, misses: 2, entries: 2 });
  });

  it('takes --ttl for what no rule matches, and the first matching rule otherwise', async () => {
    const cache = [
      { match: 'status://*', ttl: '0s' },
      { match: 'status://h*', ttl: '1h' },
    ];
    const { read } = await counting({ server: { cache }, args: ['--ttl', '5m'] });
    expect([await read('status://health'), await read('status://health')]).toEqual(['1 bypass', '2 bypass']);
    expect([await read('a://x'), await read('a://x')]).toEqual(['3 miss', '3 hit']);
  });

  it("lets only a server's own rule outlast a positive ttlMs", async () => {
    const { read } = await counting({
      era: 'modern',
      server: { cache: { match: 'own://*', ttl: '1h' } },
      args: ['--ttl', '1h'],
      extra: (uri) => ({ ttlMs: Number(uri.split('//')[1]) }),
    });
    for (const uri of ['own://50', 'any://0', 'any://50']) await read(uri);
    await expect.poll(() => read('any://50')).toBe('4 miss');
    expect([await read('own://50'), await read('any://0')]).toEqual(['1 hit', '2 hit']);
  });

  it('stores nothing that was read before its subscription was in place', async () => {
    const { open, opened } = gate();
    const { read, counters } = await counting({
      server: HOUR,
      handlers: { 'resources/subscribe': () => opened.then(() => ({})) },
    });
    expect(await read('a://x')).toBe('1 bypass');
    expect((await counters()).notCached['subscription-pending']).toBe(1);
    open();
    expect([await read('a://x'), await read('a://x')]).toEqual(['2 miss', '2 hit']);
  });

  it('lets "cache": false overrule both the upstream and --ttl', async () => {
    const options = { server: { cache: false }, args: ['--ttl', '5m'], extra: () => ({ ttlMs: 60_000 }) };
    const { read } = await counting({ era: 'modern', ...options });
    expect([await read('a://x'), await read('a://x')]).toEqual(['1 bypass', '2 bypass']);
  });

  it("follows the upstream's ttlMs, where 0 and less mean never", async () => {
    const { read } = await counting({ era: 'modern', extra: (uri) => ({ ttlMs: Number(uri.slice(4)) }) });
    expect([await read('t://0'), await read('t://0')]).toEqual(['1 bypass', '2 bypass']);
    expect([await read('t://-5'), await read('t://-5')]).toEqual(['3 bypass', '4 bypass']);
    expect([await read('t://60000'), await read('t://60000')]).toEqual(['5 miss', '5 hit']);
    await read('t://50');
    await expect.poll(() => read('t://50')).toBe('7 miss');
  });

  it('tells modern clients only what remains of the ttlMs, capped by the rule and by a day', async () => {
    const { client } = await counting({
      era: 'modern',
      clientEra: 'modern',
      server: { cache: [{ match: 'ruled://*', ttl: '1m' }] },
      extra: (uri) => ({ ttlMs: Number(uri.split('//')[1]), cacheScope: 'public' }),
    });
    const ttl = async (uri: string) => (await client.read(`mcp://s/${uri}`)).ttlMs;
    expect(await ttl('ruled://0')).toBe(0);
    expect(await ttl('ruled://9e9')).toBeLessThanOrEqual(60_000);
    expect(await ttl('free://9e9')).toSatisfy((ms: number) => ms > 60_000 && ms <= 86_400_000);
    const first = await ttl('free://100000.5');
    expect(Number.isInteger(first)).toBe(true);
    await expect.poll(() => ttl('free://100000.5')).toBeLessThan(first);
    expect((await client.read('mcp://s/free://9e9')).cacheScope).toBe('public');
  });

  it('never caches an error', async () => {
    const { read, upstream, answer } = await counting({ server: HOUR });
    upstream.handlers['resources/read'] = () => Promise.reject(new Error('not now'));
    await expect(read('a://x')).rejects.toThrow('not now');
    upstream.handlers['resources/read'] = answer;
    expect(await read('a://x')).toBe('1 miss');
  });

  it.each(ERAS)('never caches a read for which a %s upstream needed input', async (era) => {
    const question = { message: 'Who?', requestedSchema: { type: 'object', properties: {} } };
    const { proxy, upstream } = await counting({ era, server: HOUR });
    upstream.handlers['resources/read'] = async ({ uri, inputResponses }, exchange) => {
      const reply = era === 'legacy' ? await exchange.ask('elicitation/create', question) : inputResponses?.who;
      const inputRequests = { who: { method: 'elicitation/create', params: question } };
      return reply
        ? textResource(uri, reply.content.name, { ttlMs: 60_000 })
        : { resultType: 'input_required', inputRequests };
    };
    for (const name of ['first', 'second']) {
      const handlers = { 'elicitation/create': () => ({ action: 'accept', content: { name } }) };
      const client = await connect(proxy, { capabilities: { elicitation: {} }, handlers });
      const result = await client.read('mcp://s/a://x');
      expect([result.contents[0].text, cacheStatus(result)]).toEqual([name, 'bypass']);
    }
  });

  it('keeps apart reads that differ in any other parameter than a progress token', async () => {
    const { proxy } = await counting({ server: HOUR });
    const raw = await connectRaw(proxy);
    const read = async (more: object) =>
      (await raw.request('resources/read', { uri: 'mcp://s/a://x', ...more })).json.result.contents[0].text;
    const variants = [
      {},
      { range: '0-9' },
      { _meta: { tenant: 'b' } },
      { _meta: { progressToken: 7 } },
      { range: '0-9' },
    ];
    const texts = [];
    for (const variant of variants) texts.push(await read(variant));
    expect(texts).toEqual(['1', '2', '3', '1', '2']);
  });
});

describe('bounds', () => {
  const padded = (uri: string) => ({ padding: 'é'.repeat(Number(uri.split('/')[2]) / 2) });

  it('serves an entry that is too large to keep', async () => {
    const config = { cache: { maxEntrySize: '10KB' } };
    const { read, counters } = await counting({ server: HOUR, config, extra: padded });
    expect([await read('a://20000'), await read('a://20000')]).toEqual(['1 bypass', '2 bypass']);
    expect(await counters()).toMatchObject({ entries: 0, notCached: { 'too-large': 2 } });
  });

  it('evicts the least recently used to stay within maxSize, and lets go of its subscription', async () => {
    const { read, counters, upstream } = await counting({
      server: HOUR,
      config: { cache: { maxSize: '100KB' } },
      extra: padded,
    });
    for (const name of ['a', 'b', 'c', 'a', 'd']) await read(`a://30000/${name}`);
    expect(await counters()).toMatchObject({ entries: 3, evictions: 1 });
    expect((await counters()).bytes).toBeLessThanOrEqual(100_000);
    expect(await read('a://30000/a')).toBe('1 hit');
    await expect.poll(() => upstream.subscribed).toEqual(['a://30000/a', 'a://30000/c', 'a://30000/d']);
  });

  it('drops an expired entry and its subscription without another read', async () => {
    const { read, counters, upstream } = await counting({ server: { cache: { ttl: '100ms' } } });
    await read('a://x');
    expect(upstream.requests('resources/subscribe')).toHaveLength(1);
    await expect.poll(() => upstream.subscribed).toEqual([]);
    expect(await counters()).toMatchObject({ entries: 0, bytes: 0 });
  });
});

describe('warm', () => {
  it('reads the matching listed resources before anyone asks', async () => {
    const resources = ['warm://1', 'warm://2', 'cold://1'].map((uri) => ({ uri, name: uri }));
    const { read, counters, upstream } = await counting({
      server: { cache: [{ match: 'warm://*', ttl: '1h', warm: true }] },
      handlers: { 'resources/list': () => ({ resources }) },
    });
    await expect.poll(counters).toMatchObject({ entries: 2 });
    expect(await read('warm://2')).toBe('2 hit');
    expect(upstream.requests('resources/read')).toHaveLength(2);
  });
});

describe('advice', () => {
  it('suggests a rule for slow resources that were read again unchanged, and for no others', async () => {
    let changing = 0;
    const { read, status } = await counting({
      handlers: {
        'resources/templates/list': () => ({ resourceTemplates: [{ name: 'user', uriTemplate: 'db://users/{id}' }] }),
        // The delay is the slowness under test.
        'resources/read': ({ uri }) =>
          new Promise((done) =>
            setTimeout(done, 300, textResource(uri, uri === 'db://now' ? `${changing++}` : 'same')),
          ),
      },
    });
    for (let round = 0; round < 3; round++) await Promise.all(['db://users/1', 'db://users/2', 'db://now'].map(read));
    expect((await status()).suggestions).toMatchObject([{ rule: { match: 'db://users/*', ttl: '1m' }, rereads: 4 }]);
  });

  it('suggests no rule that covers a resource which changed by itself, however fast that was', async () => {
    let [ticks, saves] = [0, 0];
    const { read, status, client } = await counting({
      handlers: {
        'resources/templates/list': () => ({ resourceTemplates: [{ name: 'doc', uriTemplate: 'doc://{id}' }] }),
        'resources/read': ({ uri }) =>
          uri === 'doc://clock'
            ? textResource(uri, `${ticks++}`)
            : new Promise((done) => setTimeout(done, 300, textResource(uri, `${saves}`))),
      },
    });
    for (; saves < 2; saves++) {
      await client.call('s__save');
      for (let round = 0; round < 3; round++) await Promise.all(['doc://a', 'doc://b', 'doc://clock'].map(read));
    }
    const matches = (await status()).suggestions.map(({ rule }: any) => rule.match);
    expect(matches.sort((a: string, b: string) => a.localeCompare(b))).toEqual(['doc://a', 'doc://b']);
  });
});
