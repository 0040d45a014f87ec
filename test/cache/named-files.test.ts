import * as fs from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { filesNamedIn, stillUnchanged } from '../../src/cache/named-files.js';
import {
  cacheStatus,
  gate,
  isSystem,
  puppet,
  type PuppetOptions,
  requireProgram,
  runCli,
  tempDir,
  textResource,
  textResult,
  tool,
} from '../support/index.js';
import { startRedis } from '../support/redis.js';
import { openWindow, textOf } from '../windows/setup.js';

afterEach(() => void vi.useRealTimers());

/** Waits until a further edit of `paths` would get other times. */
const settled = (...paths: string[]) => expect.poll(() => filesNamedIn(paths)?.doubt).toBeUndefined();

/** `s` reads `file`, whatever it is asked. */
async function setup(rule: object = {}, options: PuppetOptions = {}, top: object = {}) {
  const folder = tempDir();
  const file = join(folder, 'price list.txt');
  const write = (text: string) => (fs.writeFileSync(file, text), settled(file));
  await write('10');
  const hooks = { read: async () => {} };
  const text = async () => {
    const content = fs.existsSync(file) ? fs.readFileSync(file, 'utf8') : 'none';
    await hooks.read();
    return content;
  };
  const uri = pathToFileURL(file).href;
  const upstream = await puppet({
    capabilities: { tools: {}, prompts: {}, resources: {} },
    ...options,
    handlers: {
      'tools/list': () => ({ tools: [tool('look', { annotations: { readOnlyHint: true } })] }),
      'prompts/list': () => ({ prompts: [{ name: 'review' }] }),
      'resources/list': () => ({ resources: [{ name: 'list', uri }] }),
      'tools/call': async () => textResult(await text()),
      'prompts/get': async () => ({ description: await text(), messages: [] }),
      'resources/read': async () => textResource(uri, await text()),
    },
  });
  const cache = [
    { match: '*', ttl: '1h', ...rule },
    { tools: ['look'], prompts: ['review'], ttl: '1h' },
  ];
  const env = { HOME: folder, USERPROFILE: folder, MCP_FEDERATE_HOME: tempDir() };
  const open = async () => {
    const client = await openWindow({ mcpServers: { s: { ...upstream.entry, cache } }, ...top }, { env });
    const read = () => client.read(`mcp://s/${uri}`).then((got) => `${got.contents[0].text} ${cacheStatus(got)}`);
    const look = (args: object) => client.call('s__look', args).then((got) => `${textOf(got)} ${cacheStatus(got)}`);
    return { client, read, look };
  };
  return { folder, file, uri, write, hooks, env, open, ...(await open()) };
}

describe('an entry that names a file', () => {
  it.each(['stdio', 'http'] as const)('ends with an edit, a replacement or a deletion, over %s', async (transport) => {
    const { file, write, read } = await setup({ keepOnWrite: true }, { transport });
    expect([await read(), await read()]).toEqual(['10 miss', '10 hit']);
    fs.utimesSync(file, 1000.5, 1000.5);
    await settled(file);
    await read();
    await write('20');
    fs.utimesSync(file, 1000.5, 1000.5);
    await settled(file);
    expect([await read(), await read()]).toEqual(['20 miss', '20 hit']);
    fs.writeFileSync(`${file}.new`, '30');
    fs.renameSync(`${file}.new`, file);
    expect(await read()).toMatch(/^30/);
    fs.rmSync(file);
    expect([await read(), await read()]).toEqual(['none miss', 'none hit']);
    await write('40');
    expect(await read()).toBe('40 miss');
  });

  it('ends however the arguments spell it, and no other entry does', async () => {
    const { folder, file, uri, write, client, look } = await setup();
    const link = join(folder, 'link');
    // Windows lets everyone make hard links only.
    (isSystem('posix') ? fs.symlinkSync : fs.linkSync)(file, link);
    await settled(link);
    const spellings = [{ a: [{ b: [1, file] }] }, { [file]: true }, { uri }, { a: `file://${file}` }, { a: link }];
    const all = () => Promise.all([...spellings, { a: '~/price list.txt' }].map(look)).then((got) => new Set(got));
    const prompt = () => client.request('prompts/get', { name: 's__review', arguments: { file } });
    await Promise.all([all(), prompt(), look({ a: 'price list.txt' })]);
    expect([await all(), cacheStatus(await prompt())]).toEqual([new Set(['10 hit']), 'hit']);
    await write('20');
    expect([await all(), (await prompt()).description]).toEqual([new Set(['20 miss']), '20']);
    expect(await look({ a: 'price list.txt' })).toBe('10 hit');
  });

  it("ends when a folder's own entries change", async () => {
    const { folder, file, look } = await setup();
    await settled(folder);
    expect([await look({ folder }), await look({ folder })]).toEqual(['10 miss', '10 hit']);
    fs.rmSync(file);
    expect(await look({ folder })).toMatch(/^none/);
  });

  it('is not served stale, neither at once nor after an error', async () => {
    const { write, hooks, read } = await setup({ ttl: '0s', staleWhileRevalidate: '1h', staleIfError: '1h' });
    expect([await read(), await read()]).toEqual(['10 miss', '10 stale']);
    await write('20');
    expect(await read()).toBe('20 miss');
    hooks.read = () => Promise.reject(new Error('down'));
    await write('30');
    await expect(read()).rejects.toThrow('down');
  });

  it('is neither joined nor stored after an edit during its fetch', async () => {
    const { write, hooks, read } = await setup();
    const [began, answer] = [gate(), gate()];
    hooks.read = () => (began.open(), answer.opened);
    const first = read();
    await began.opened;
    hooks.read = async () => {};
    await write('20');
    expect(await read()).toBe('20 miss');
    answer.open();
    expect([await first, await read()]).toEqual(['10 bypass', '20 hit']);
  });

  it('leaves the search, also if it was warmed', async () => {
    const { write, client, read } = await setup({ warm: true });
    const found = async (query: string) => JSON.parse(textOf(await client.call('find_resources', { query }))).matches;
    await expect.poll(() => found('10')).toHaveLength(1);
    await write('walnuts');
    expect([await found('10'), await read()]).toEqual([[], 'walnuts miss']);
    expect(await found('walnuts')).toHaveLength(1);
  });

  it('is not stored if it names more files than are checked', async () => {
    const { folder, look } = await setup();
    const paths = Array.from({ length: 101 }, (_, at) => join(folder, `${at}`));
    expect([await look({ paths }), await look({ paths: paths.slice(1) })]).toEqual(['10 bypass', '10 miss']);
  });

  it('is not reported as one that changes by itself', async () => {
    const { write, client, env, read } = await setup();
    await read();
    await write('20');
    await read();
    const { stdout } = await runCli(['tune', '--config', client.proxy.configPath], { env });
    expect(JSON.parse(stdout)).toMatchObject({ observed: 2, servers: [{ changing: [] }] });
  });

  /** What a second window reads, and after an edit a third one and the first. */
  async function acrossWindows(top: object) {
    const { write, open, read } = await setup({}, {}, top);
    await read();
    const before = await (await open()).read();
    await write('20');
    return [before, await (await open()).read(), await read()];
  }

  it('ends in the local store', async () => {
    expect(await acrossWindows({})).toEqual(['10 hit', '20 miss', '20 hit']);
  });

  describe('with Redis', () => {
    const redisServer = requireProgram('redis-server');
    it('ends there too', async () => {
      const { url } = await startRedis(redisServer);
      expect(await acrossWindows({ cache: { redis: url } })).toEqual(['10 hit', '20 miss', '20 hit']);
    });
  });
});

it('trusts no stamp that a second edit in the same tick would leave as it is', () => {
  const file = join(tempDir(), 'a');
  fs.writeFileSync(file, '1');
  const { ctimeMs } = fs.statSync(file);
  vi.setSystemTime(ctimeMs + 5);
  const early = filesNamedIn(file);
  expect([early?.doubt, stillUnchanged(early)]).toEqual(['file-just-changed', false]);
  vi.setSystemTime(ctimeMs + 3000);
  expect(stillUnchanged(filesNamedIn(file))).toBe(true);
});

it('takes only absolute names for files, and no odd one for a fault', () => {
  expect(filesNamedIn({ sql: 'SELECT 1/2', url: 'https://a.example/b', path: 'a/b', none: null })).toBeUndefined();
  const odd = ['/a\0b', `/${'x'.repeat(5000)}`, 'file:///100%', `${fileURLToPath(import.meta.url)}/below`];
  expect(stillUnchanged(filesNamedIn(odd))).toBe(true);
});
