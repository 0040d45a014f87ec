import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import {
  connect,
  ERAS,
  puppet,
  requireProgram,
  runCli,
  startHttpProxy,
  type TestClient,
  textResult,
  tool,
  writeConfig,
} from '../../support/index.js';
import { startRedis } from '../../support/redis.js';
import { later, openWindow, textOf } from '../../windows/setup.js';

const ROWS = `[${Array.from({ length: 5000 }, (_, at) => `{"id":${9007199254740993000n + BigInt(at)},"name":"user-${at}","bio":"${'text '.repeat(9)}"}`).join()}]`;
const IMAGE = { type: 'image', data: 'AAAA'.repeat(20_000), mimeType: 'image/png' };
const APPS = { extensions: { 'io.modelcontextprotocol/ui': { mimeTypes: ['text/html;profile=mcp-app'] } } };
const RESULTS: Record<string, object> = {
  rows: textResult(ROWS),
  small: { ...textResult('few'), structuredContent: { a: 1 } },
  picture: { content: [IMAGE] },
  mixed: { content: [IMAGE, { type: 'text', text: ROWS }], structuredContent: { result: ROWS }, isError: true },
  structured: { ...textResult('See the data'), structuredContent: { rows: JSON.parse(ROWS) } },
  paged: { ...textResult(ROWS), structuredContent: { page: 1 } },
};

async function server(keys: object = {}) {
  const more = (name: string) => ({
    annotations: { readOnlyHint: true },
    outputSchema: { type: 'object' },
    _meta: name === 'paged' ? { ui: { resourceUri: 'ui://page' } } : undefined,
  });
  const handlers = {
    'tools/list': () => ({ tools: Object.keys(RESULTS).map((name) => tool(name, more(name))) }),
    'tools/call': ({ name }: any) => RESULTS[name],
  };
  const { entry } = await puppet({ capabilities: { tools: {} }, handlers });
  return { mcpServers: { db: { ...entry, ...keys } }, largeResults: true };
}

const uriIn = (result: any) => /mcp-federate:\/\/results\/[\w-]+/.exec(textOf(result))![0];
const find = (client: TestClient, uri: string, words: string) => client.call('read_resource', { uri, find: words });
const as = (name: string) => ({ headers: { authorization: `Bearer token-of-${name}` } });

it.each(ERAS)('a %s client gets an outline, and then one row with its digits, or the whole', async (era) => {
  const window = await openWindow(
    { ...(await server({ cache: { tools: ['*'], ttl: '1h' } })), resourceTools: false },
    { era },
  );
  const { tools } = await window.request('tools/list');
  expect(tools.filter(({ outputSchema }: any) => outputSchema)).toEqual([]);
  expect(tools.at(-1).name).toBe('read_resource');
  for (const outlined of [await window.call('db__rows'), await window.call('db__rows')]) {
    expect(Buffer.byteLength(textOf(outlined))).toBeLessThanOrEqual(8000);
    expect(textOf(await find(window, uriIn(outlined), 'user-4321'))).toContain('9007199254740997321');
    expect(await window.readText(uriIn(outlined))).toBe(ROWS);
  }
  expect(await window.call('read_resource', { uri: 'mcp://db/n://1' })).toMatchObject({ isError: true });
});

it('leaves small results and images alone, and loses no structured content', async () => {
  const window = await openWindow(await server());
  for (const name of ['small', 'picture']) expect(await window.call(`db__${name}`)).toEqual(RESULTS[name]);
  const mixed = await window.call('db__mixed');
  expect(mixed).toEqual({ content: [expect.objectContaining({ type: 'text' }), IMAGE], isError: true });
  expect((await window.read(uriIn(mixed))).contents).toHaveLength(1);
  const uri = uriIn(await window.call('db__structured'));
  const row = await window.call('read_resource', { uri, pointer: '/1/rows/7', fields: ['name'] });
  expect(textOf(row)).toMatch(/"name": ?"user-7"/);
  expect(textOf(row)).not.toContain('bio');
});

it("passes an Apps page's own call whole, and its tool's structured content", async () => {
  const window = await openWindow(await server(), { capabilities: APPS });
  await window.request('tools/list');
  expect(await window.call('rows')).toEqual(RESULTS.rows);
  expect(await window.call('db__paged')).toMatchObject({
    structuredContent: { page: 1 },
    content: [{ text: expect.stringContaining('results/') }],
  });
});

it('is off for a server or a profile that says so, and by default, where tune says what it would save', async () => {
  const config = await server();
  const windows = [
    await openWindow(await server({ largeResults: false })),
    await openWindow({ ...config, profiles: { script: { largeResults: false } } }, { args: ['--profile', 'script'] }),
    await openWindow({ ...config, largeResults: { over: '1MB' } }),
    await openWindow({ ...config, largeResults: undefined }),
  ];
  for (const window of windows) expect(textOf(await window.call('db__rows'))).toBe(ROWS);
  const { servers } = JSON.parse((await runCli(['tune', '--config', windows[3]!.proxy.configPath])).stdout);
  expect(servers[0].largeResults).toMatchObject({
    results: 1,
    savedBytes: expect.toSatisfy((bytes) => bytes > ROWS.length - 8001),
  });
});

it('outlives its window for an hour, encrypted', async () => {
  const config = await server();
  const first = await openWindow(config);
  const uri = uriIn(await first.call('db__rows'));
  await first.close();
  const files = readdirSync(process.env.MCP_FEDERATE_HOME!, { recursive: true, withFileTypes: true }).filter((file) =>
    file.isFile(),
  );
  expect(files.filter((file) => readFileSync(join(file.parentPath, file.name)).includes('user-4321'))).toEqual([]);
  expect(await (await openWindow(config, { env: later(3600_000) })).readText(uri)).toBe(ROWS);
  expect(textOf(await find(await openWindow(config, { env: later(7200_000) }), uri, 'a'))).toContain(
    'Call the tool again',
  );
});

it('is for its caller and profile alone, while the rules allow the tool, and within a share of the bound', async () => {
  const clients = { a: { token: 'token-of-a' }, b: { token: 'token-of-b' } };
  const config = { ...(await server()), clients, profiles: { part: {} }, cache: { maxSize: '2MB' } };
  const proxy = await startHttpProxy(config);
  const [a, b] = [await connect(proxy, as('a')), await connect(proxy, as('b'))];
  const uri = uriIn(await a.call('db__rows'));
  for (const other of [b, await connect({ url: `${proxy.url}/part` }, as('a'))]) {
    await expect(other.read(uri)).rejects.toThrow('again');
  }
  expect(textOf(await a.call('db__rows'))).toBe(ROWS);
  expect(textOf(await b.call('db__rows'))).toContain('results/');
  expect(await a.readText(uri)).toBe(ROWS);
  writeConfig(
    { ...config, mcpServers: { db: { ...config.mcpServers.db, deny: { tools: ['rows'] } } } },
    proxy.configPath,
  );
  await expect.poll(() => a.read(uri).then(() => 'read', String)).toContain('again');
});

describe('with Redis', () => {
  const redisServer = requireProgram('redis-server');

  it('is read on any replica', async () => {
    const config = { ...(await server()), cache: { redis: (await startRedis(redisServer)).url } };
    const [a, b] = [await connect(await startHttpProxy(config)), await connect(await startHttpProxy(config))];
    expect(await b.readText(uriIn(await a.call('db__rows')))).toBe(ROWS);
  });
});
