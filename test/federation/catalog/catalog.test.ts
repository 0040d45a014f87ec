import { describe, expect, it } from 'vitest';
import { connect, connectRaw, ERAS, gate, puppet, startHttpProxy, tool, upstreamStatus } from '../../support/index.js';
import type { Era, Handler, PuppetOptions, TestClient } from '../../support/index.js';

const resource = (id: unknown) => ({ uri: `r:${String(id)}`, name: 'r' });
const toolNames = async (client: TestClient) => (await client.request('tools/list')).tools.map(({ name }: any) => name);

async function federate(options: PuppetOptions, era?: Era, limits = {}) {
  const upstream = await puppet({ transport: 'http', ...options });
  const proxy = await startHttpProxy({ mcpServers: { a: upstream.entry }, resourceTools: false, limits });
  return { upstream, proxy, client: await connect(proxy, { era }) };
}

describe("an upstream's pages", () => {
  const page = (ids: unknown[], nextCursor?: string | null) => ({ resources: ids.map(resource), nextCursor });
  const next = (cursor = '0') => String(Number(cursor) + 1);
  const fail = () => Promise.reject(new Error('broken'));

  it.each<[string, Handler, number, RegExp]>([
    ['an empty page', ({ cursor = 0 }) => [page([1], '1'), page([], '2'), page([2], null)][cursor], 2, /^$/],
    ['an empty cursor', ({ cursor }) => (cursor === '' ? page([2]) : page([1], '')), 2, /^$/],
    ['a repeated item', ({ cursor }) => (cursor ? page([1, 2]) : page([1], 'x')), 2, /^$/],
    ['a repeating cursor', ({ cursor = 0 }) => page([cursor], cursor === '1' ? '2' : '1'), 3, /repeats a cursor/],
    ['endless empty pages', ({ cursor }) => page([1], next(cursor)), 1, /no end/],
    ['endless new items', ({ cursor = '0' }) => page([cursor], next(cursor)), 20, /limits.catalog/],
    ['an error on a later page', ({ cursor }) => (cursor ? fail() : page([1], 'x')), 1, /ends early.*broken/],
  ])('end cleanly after %s', async (_, list, count, problem) => {
    const { client, proxy } = await federate({ handlers: { 'resources/list': list } }, 'legacy', { catalog: 20 });
    expect((await client.request('resources/list')).resources).toHaveLength(count);
    expect((await upstreamStatus(proxy, 'a')).problems.join()).toMatch(problem);
  });

  it('are read from all upstreams at once, and merged in the order of the config', async () => {
    const secondAsked = gate();
    const first = await puppet({
      handlers: { 'tools/list': () => secondAsked.opened.then(() => ({ tools: [tool('z'), tool('y')] })) },
    });
    const second = await puppet({ handlers: { 'tools/list': () => (secondAsked.open(), { tools: [tool('x')] }) } });
    const proxy = await startHttpProxy({ mcpServers: { b: first.entry, a: second.entry }, resourceTools: false });
    expect(await toolNames(await connect(proxy))).toEqual(['b__z', 'b__y', 'a__x']);
  });
});

it('shows 100,000 resources within 64 pages, and tools and prompts in one', async () => {
  const paged =
    (field: string, total: number, item: (at: number) => object): Handler =>
    ({ cursor = 0 }) => {
      const [from, to] = [Number(cursor), Number(cursor) + total / 10];
      const items = Array.from({ length: to - from }, (_, at) => item(from + at));
      return { [field]: items, nextCursor: to < total ? String(to) : undefined };
    };
  const handlers = {
    'resources/list': paged('resources', 50_000, resource),
    'tools/list': paged('tools', 2500, (at) => tool(`t${at}`)),
    'prompts/list': paged('prompts', 2500, (at) => ({ name: `p${at}` })),
  };
  const { entry } = await puppet({ transport: 'http', handlers });
  const limits = { startupWait: '50s' };
  const proxy = await startHttpProxy({ mcpServers: { a: entry, b: entry }, resourceTools: false, limits });
  const client = await connect(proxy, { era: 'modern' });

  // This client follows the cursors itself, and throws after 64 pages.
  const uris = (await client.sdk.listResources()).resources.map(({ uri }: any) => uri);
  expect([uris.length, new Set(uris).size, uris[50_000]]).toEqual([100_000, 100_000, 'mcp://b/r:0']);
  for (const kind of ['tools', 'prompts']) {
    const result = await client.request(`${kind}/list`);
    expect([result[kind].length, result.nextCursor]).toEqual([5000, undefined]);
  }
});

it.each(ERAS)('gives a %s client every field of an item, and leaves out only the malformed', async (era) => {
  const rich = {
    name: 'r',
    title: 'R',
    description: 'About r',
    mimeType: 'text/x-r',
    size: 3,
    annotations: { audience: ['user'], priority: 0.25, lastModified: '2025-01-12T15:00:58Z', novel: 1 },
    icons: [{ src: 'https://a.example/r.png', sizes: ['48x48'] }],
    _meta: { 'example.com/x': [null] },
    novel: { uri: 'r:1' },
  };
  const resources = [{ uri: 'r:1', ...rich }, { uri: 'r:nameless' }, 7, { ...resource(2), mimeType: null }];
  const tools = [{ name: 'schemaless' }, tool('good')];
  const handlers = { 'resources/list': () => ({ resources }), 'tools/list': () => ({ tools }) };
  const { client, proxy } = await federate({ handlers }, era);
  expect((await client.request('resources/list')).resources).toEqual([
    { uri: 'mcp://a/r:1', ...rich },
    { uri: 'mcp://a/r:2', name: 'r' },
  ]);
  expect((await client.sdk.listTools()).tools).toEqual([tool('a__good')]);
  expect((await upstreamStatus(proxy, 'a')).problems.join()).toMatch(/schemaless.*inputSchema.*r:nameless.*name/);

  const raw = await connectRaw(proxy, { era });
  for (const method of ['resources/list', 'resources/templates/list', 'tools/list', 'prompts/list']) {
    for (const cursor of ['nonsense', 'b:0', 7]) {
      expect((await raw.request(method, { cursor })).json.error.code).toBe(-32602);
    }
  }
});

describe('a list is fetched again', () => {
  function changing(more = {}) {
    const tools = [tool('old')];
    return { change: () => tools.push(tool('new')), handlers: { 'tools/list': () => ({ tools, ...more }) } };
  }

  it.each(ERAS.flatMap((own) => ERAS.map((era) => [own, era] as const)))(
    'when a %s upstream announces a change, and a %s client is told',
    async (own, era) => {
      const { change, handlers } = changing({ ttlMs: 3_600_000 });
      const { upstream, client } = await federate({ era: own, handlers }, era);
      await client.watchLists();
      await toolNames(client);
      change();
      expect(await toolNames(client)).toEqual(['a__old']);
      for (const topic of ['tools', 'prompts', 'resources'] as const) {
        upstream.listChanged(topic);
        await expect.poll(() => client.notified(`notifications/${topic}/list_changed`)).toHaveLength(1);
      }
      expect(await toolNames(client)).toEqual(['a__old', 'a__new']);
    },
  );

  it('when its hint runs out', async () => {
    const { change, handlers } = changing({ ttlMs: 50 });
    const { client } = await federate({ era: 'modern', handlers });
    await toolNames(client);
    change();
    await expect.poll(() => toolNames(client), { timeout: 8000 }).toEqual(['a__old', 'a__new']);
  });

  it('each time if the upstream cannot announce changes, and the other clients are told', async () => {
    const { change, handlers } = changing();
    const { client, proxy } = await federate({ capabilities: { tools: {} }, handlers });
    const other = await connect(proxy);
    await toolNames(client);
    change();
    expect(await toolNames(client)).toEqual(['a__old', 'a__new']);
    await expect.poll(() => other.notified('notifications/tools/list_changed')).toHaveLength(1);
  });
});

it.each(ERAS)('greets a %s client with all three features, and the instructions under their names', async (era) => {
  const a = await puppet({ capabilities: { prompts: {} }, instructions: 'Ask a.' });
  const b = await puppet({ capabilities: {}, instructions: 'Ask b.', era: 'modern' });
  const { sdk } = await connect(await startHttpProxy({ mcpServers: { a: a.entry, b: b.entry } }), { era });
  expect(sdk.getInstructions()).toMatch(/# a .*a__.*mcp:\/\/a\/.*\n\nAsk a\.\n\n# b .*\n\nAsk b\./);
  expect(sdk.getServerCapabilities()).toMatchObject({ tools: {}, prompts: {}, resources: {} });
  expect(a.requests('tools/list')).toEqual([]);
});

it('fetches a list that keeps changing once, and then only after a pause or for a client', async () => {
  const resources = [{ uri: 'a://1', name: 'one' }];
  const upstream = await puppet({ handlers: { 'resources/list': () => ({ resources }) } });
  const client = await connect(await startHttpProxy({ mcpServers: { s: upstream.entry } }));
  await client.request('resources/list');
  const fetches = upstream.requests('resources/list').length;
  for (let count = 1; count <= 5; count++) {
    resources.push({ uri: `a://more/${count}`, name: 'more' });
    upstream.listChanged('resources');
    await expect.poll(() => client.notified('notifications/resources/list_changed')).toHaveLength(count);
  }
  expect((await client.request('resources/list')).resources).toHaveLength(6);
  expect(upstream.requests('resources/list')).toHaveLength(fetches + 2);
});
