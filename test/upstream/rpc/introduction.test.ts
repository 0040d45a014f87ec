import { expect, it } from 'vitest';
import {
  cacheStatus,
  connect,
  ERAS,
  type Exchange,
  type Handler,
  puppet,
  type PuppetOptions,
  startHttpProxy,
  startStdioProxy,
  textResource,
  textResult,
  tool,
} from '../../support/index.js';
import { namesOf, never } from '../../support/unruly.js';

const working = { 'tools/list': () => ({ tools: [tool('work')] }), 'tools/call': () => textResult('done') };

function refuse(code: number, data?: object): never {
  throw Object.assign(new Error('Refused'), { code, data });
}

/** A client of all `upstreams`, and the names of those whose tool it cannot call. */
async function federate(upstreams: Record<string, { entry: object }>) {
  const mcpServers = Object.fromEntries(Object.entries(upstreams).map(([name, { entry }]) => [name, entry]));
  const client = await connect(await startHttpProxy({ mcpServers }));
  const failing: string[] = [];
  for (const name of Object.keys(upstreams)) await client.call(`${name}__work`).catch(() => failing.push(name));
  return { client, failing };
}

it('gets past a gateway that refuses the probe, with whichever status', async () => {
  const gateways = [200, 202, 302, 401, 403, 406, 415, 429, 500, 503].map(async (status) => {
    const upstream = await puppet({ transport: 'http', handlers: working });
    upstream.intercept = ({ method }, response) => method === 'server/discover' && response.writeHead(status).end('No');
    return [`s${status}`, upstream];
  });
  const { failing } = await federate(Object.fromEntries(await Promise.all(gateways)));
  expect(failing).toEqual([]);
});

it('offers less to a server that refuses a field or the revision, in the same process', async () => {
  const accepted: Record<string, any> = {};
  const strict = (name: string, objects: (offer: any) => unknown, data?: object) => {
    const initialize: Handler = (offer) => {
      if (objects(offer)) refuse(-32602, data);
      accepted[name] = [offer.protocolVersion, offer.capabilities];
      return { protocolVersion: offer.protocolVersion, capabilities: { tools: {} } };
    };
    return puppet({ handlers: { ...working, initialize } });
  };
  const upstreams = {
    fields: await strict(
      'fields',
      ({ capabilities, clientInfo }) => capabilities.elicitation.form ?? clientInfo.instance,
    ),
    capability: await strict('capability', ({ capabilities }) => capabilities.elicitation),
    revision: await strict('revision', ({ protocolVersion }) => protocolVersion !== '2025-06-18'),
    told: await strict('told', (offer) => offer.protocolVersion !== '2024-11-05', { supported: ['2024-11-05'] }),
    status: await puppet({ transport: 'http', handlers: working }),
  };
  upstreams.status.intercept = ({ params }, response) =>
    params?.capabilities?.extensions && response.writeHead(400).end();
  expect((await federate(upstreams)).failing).toEqual([]);
  expect(accepted).toEqual({
    capability: ['2025-03-26', { sampling: {} }],
    fields: ['2025-11-25', { sampling: {}, elicitation: {} }],
    revision: ['2025-06-18', { sampling: {}, elicitation: {} }],
    told: ['2024-11-05', { sampling: {} }],
  });
  expect(upstreams.told.requests('initialize')).toHaveLength(2);
  expect(new Set(upstreams.capability.received.map(({ link }) => link)).size).toBe(1);
});

it('lists what a server has that declares no capabilities', async () => {
  const handlers = { ...working, 'prompts/list': () => ({ prompts: [{ name: 'greet' }] }), 'resources/list': never };
  const { client } = await federate({ a: await puppet({ capabilities: {}, handlers }) });
  expect(namesOf((await client.request('tools/list')).tools)).toContain('a__work');
  expect(namesOf((await client.request('prompts/list')).prompts)).toEqual(['a__greet']);
  expect((await client.request('resources/list')).resources).toEqual([]);
});

/** Answers with the name that it knows its client by, and calls that public. */
async function tailoring(options: PuppetOptions) {
  const nameIn = ({ params, link }: Exchange): string =>
    (
      params._meta?.['io.modelcontextprotocol/clientInfo'] ??
      upstream.requests('initialize').find((each) => each.link === link)!.params.clientInfo
    ).name;
  const handlers: Record<string, Handler> = {
    'tools/list': () => ({ tools: [tool('who', { annotations: { readOnlyHint: true } })] }),
    'tools/call': (_, exchange) => textResult(nameIn(exchange)),
    'resources/read': ({ uri }, exchange) =>
      textResource(uri, nameIn(exchange), { ttlMs: 60_000, cacheScope: 'public' }),
  };
  const upstream = await puppet({ ...options, handlers });
  return { mcpServers: { a: { ...upstream.entry, cache: [{ tools: ['who'], ttl: '1h' }] } } };
}

it.each(ERAS)("tells a %s server its window's client, and shares its answers only under that name", async (era) => {
  const config = await tailoring({ era });
  const seen = [];
  for (const name of ['editor', 'agent', 'editor']) {
    const proxy = startStdioProxy(config);
    const client = await connect(proxy, { name });
    const [read, called] = [await client.read('mcp://a/x://1'), await client.call('a__who')];
    seen.push([read.contents[0].text, called.content[0].text, cacheStatus(called)]);
    await Promise.all([client.close(), proxy.exit]);
  }
  expect(seen).toEqual([
    ['editor', 'editor', 'miss'],
    ['agent', 'agent', 'miss'],
    ['editor', 'editor', 'hit'],
  ]);
});

it('names the client of each tool call on a shared modern connection, and of no read', async () => {
  const proxy = await startHttpProxy(await tailoring({ era: 'modern' }));
  const seen = [];
  for (const name of ['editor', 'agent']) {
    const client = await connect(proxy, { name, era: 'modern' });
    const read = await client.read('mcp://a/x://1');
    seen.push([(await client.call('a__who')).content[0].text, read.contents[0].text, cacheStatus(read)]);
  }
  expect(seen).toEqual([
    ['editor', 'mcp-federate', 'miss'],
    ['agent', 'mcp-federate', 'hit'],
  ]);
});
