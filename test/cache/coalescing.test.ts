import { describe, expect, it } from 'vitest';
import { connect, gate, puppet, startStdioProxy, textResource, type Era } from '../support/index.js';
import { HOUR } from './setup.js';

/** Over stdio, so that a reply to a later request shows that the proxy has taken all the earlier ones. */
async function slowUpstream(era: Era, server: object, extra = {}) {
  const { open, opened } = gate();
  let serial = 0;
  const upstream = await puppet({
    era,
    handlers: { 'resources/read': ({ uri }) => opened.then(() => textResource(uri, `${++serial}`, extra)) },
  });
  const client = await connect(startStdioProxy({ mcpServers: { s: { ...upstream.entry, ...server } } }));
  const crowd = async (size: number) => {
    const reads = Array.from({ length: size }, () => client.readText('mcp://s/a://x'));
    await client.request('ping');
    return { texts: Promise.all(reads) };
  };
  return { upstream, client, open, crowd, reads: () => upstream.requests('resources/read') };
}

describe('concurrent reads', () => {
  it.each([
    ['a rule', 'legacy', HOUR, {}],
    ["the upstream's ttlMs", 'modern', {}, { ttlMs: 60_000 }],
  ] as const)(
    'make one upstream read for 1,000 readers under %s, though the first cancels',
    async (_, era, server, extra) => {
      const { client, open, crowd, reads } = await slowUpstream(era, server, extra);
      const abort = new AbortController();
      const first = client.read('mcp://s/a://x', abort);
      await expect.poll(reads).toHaveLength(1);
      const { texts } = await crowd(999);
      abort.abort();
      await expect(first).rejects.toThrow();
      await client.request('ping');
      open();
      expect(new Set(await texts)).toEqual(new Set(['1']));
      expect(reads()).toMatchObject([{ cancelled: false }]);
    },
  );

  it.each([
    ['legacy', {}],
    ['modern', { ttlMs: 0 }],
  ] as const)('each get their own answer when a %s upstream promises nothing', async (era, extra) => {
    const { open, crowd } = await slowUpstream(era, {}, extra);
    const { texts } = await crowd(1000);
    open();
    expect(new Set(await texts).size).toBe(1000);
  });

  it('do not wait for each other once the URI has proved uncacheable', async () => {
    const { upstream, client, open, crowd, reads } = await slowUpstream('modern', {}, { ttlMs: 0 });
    open();
    await client.read('mcp://s/a://x');
    const second = gate();
    upstream.handlers['resources/read'] = ({ uri }) => second.opened.then(() => textResource(uri, 'x'));
    const { texts } = await crowd(3);
    await expect.poll(reads).toHaveLength(4);
    second.open();
    await texts;
  });

  it('cancel the upstream read when the last reader has left', async () => {
    const { client, reads } = await slowUpstream('legacy', HOUR);
    const abort = new AbortController();
    const readers = [1, 2].map(() => client.read('mcp://s/a://x', abort).catch(() => {}));
    await expect.poll(reads).toHaveLength(1);
    abort.abort();
    await Promise.all(readers);
    await expect.poll(reads).toMatchObject([{ cancelled: true }]);
  });

  it("do not inherit the first one's failure", async () => {
    const { upstream, open, client, reads } = await slowUpstream('legacy', HOUR);
    const answer = upstream.handlers['resources/read']!;
    upstream.handlers['resources/read'] = async (...request) => {
      const result = await answer(...request);
      if (reads().length === 1) throw new Error('bad luck');
      return result;
    };
    const outcomes = Promise.allSettled([1, 2, 3].map(() => client.read('mcp://s/a://x')));
    await client.request('ping');
    open();
    expect((await outcomes).map(({ status }) => status)).toEqual(['rejected', 'fulfilled', 'fulfilled']);
  });
});
