import { describe, expect, it } from 'vitest';
import {
  type ClientOptions,
  connect,
  ERAS,
  puppet,
  type PuppetOptions,
  startHttpProxy,
  type TestClient,
  textResult,
  tool,
} from '../support/index.js';
import { openWindow, starts, textOf, toolNames } from './setup.js';

/** A legacy server with a folder for each connection, which `roots` takes from the client. */
async function folders(keys: object = {}, config: object = {}, options: PuppetOptions = {}) {
  const state = new WeakMap<object, string>();
  const upstream = await puppet({
    ...options,
    handlers: {
      'tools/list': () => ({ tools: [tool('set'), tool('get'), tool('roots')] }),
      'tools/call': async ({ name, arguments: args }, { link, ask }) => {
        if (name === 'set') state.set(link, args.folder);
        return textResult(name === 'roots' ? (await ask('roots/list')).roots[0].uri : (state.get(link) ?? 'none'));
      },
    },
  });
  return { upstream, config: { mcpServers: { s: { ...upstream.entry, ...keys } }, ...config } };
}

const set = (client: TestClient, folder: string) => client.call('s__set', { folder });
const get = async (client: TestClient) => textOf(await client.call('s__get'));
const inFolder = (uri: string): ClientOptions => ({
  capabilities: { roots: {} },
  handlers: { 'roots/list': () => ({ roots: [{ uri }] }) },
});

describe('on one HTTP proxy', () => {
  const pairs: Record<string, ClientOptions[]> = {
    'two legacy clients': [{}, {}],
    'two modern clients with ids': ['a', 'b'].map((id) => ({ era: 'modern', headers: { 'Mcp-Federate-Client': id } })),
    'two modern clients with other roots': ['a', 'b'].map((name) => ({
      era: 'modern',
      ...inFolder(`file:///${name}`),
    })),
  };
  it.each(Object.keys(pairs))('%s each keep their own state', async (name) => {
    const proxy = await startHttpProxy((await folders()).config);
    const [a, b] = [await connect(proxy, pairs[name]![0]), await connect(proxy, pairs[name]![1])];
    await set(a, 'a');
    expect(await get(b)).toBe('none');
    await set(b, 'b');
    expect([await get(a), await get(b)]).toEqual(['a', 'b']);
  });

  it('one client, and clients that only list, cause no second copy of the server', async () => {
    const { upstream, config } = await folders();
    const proxy = await startHttpProxy(config);
    const worker = await connect(proxy);
    await set(worker, 'a');
    for (const era of ERAS) expect(await toolNames(await connect(proxy, { era }))).toHaveLength(3);
    expect([await get(worker), starts(upstream)]).toEqual(['a', 1]);
  });

  it.each(['caller', 'shared'])('"%s" keeps one copy for all', async (isolation) => {
    const proxy = await startHttpProxy((await folders({ isolation })).config);
    await set(await connect(proxy), 'a');
    expect(await get(await connect(proxy))).toBe('a');
  });

  it('a client whose connection had to make room is told once that its state is lost', async () => {
    const proxy = await startHttpProxy((await folders({}, { limits: { connections: 1 } })).config);
    const clients = [await connect(proxy), await connect(proxy)];
    for (const client of clients) await set(client, 'x');
    await expect(get(clients[0]!)).rejects.toThrow(/state.*lost.*isolation/s);
    expect(await get(clients[0]!)).toBe('none');
  });

  it('a server behind a URL has a session for each of more clients than processes are allowed', async () => {
    const proxy = await startHttpProxy((await folders({}, {}, { transport: 'http' })).config);
    const ids = Array.from({ length: 110 }, (_, at) => `${at}`);
    const clients = await Promise.all(
      ids.map((id) => connect(proxy, { era: 'modern', headers: { 'Mcp-Federate-Client': id } })),
    );
    await Promise.all(clients.map((client, at) => set(client, ids[at]!)));
    expect(await Promise.all(clients.map(get))).toEqual(ids);
  });
});

it.each(ERAS)("a %s client's roots reach a legacy server, over stdio and over HTTP", async (era) => {
  const { config } = await folders();
  const proxy = await startHttpProxy(config);
  const clients = [
    await openWindow(config, { era, ...inFolder('file:///0') }),
    await connect(proxy, { era, ...inFolder('file:///1') }),
    await connect(proxy, { era, ...inFolder('file:///2') }),
  ];
  for (const [at, client] of clients.entries()) expect(textOf(await client.call('s__roots'))).toBe(`file:///${at}`);
});

it("an authenticated modern client's roots reach a legacy server", async () => {
  const { config } = await folders({}, { clients: { a: { token: 'token-of-a' } } });
  const headers = { authorization: 'Bearer token-of-a' };
  const client = await connect(await startHttpProxy(config), { era: 'modern', headers, ...inFolder('file:///a') });
  await toolNames(client);
  expect(textOf(await client.call('s__roots'))).toBe('file:///a');
});
