import { chmodSync, readdirSync, renameSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { createFederation } from '../../dist/index.js';
import {
  cacheStatus,
  cliCommand,
  connect,
  type Era,
  gate,
  onCleanup,
  puppet,
  requireSystem,
  runCli,
  startProcess,
  writeConfig,
  startHttpProxy,
  startStdioProxy,
  type Running,
  type TestClient,
  textResource,
  textResult,
  tool,
} from '../support/index.js';
import { later, openWindow, toolNames } from './setup.js';

/** Each window's process of the server sees the same number, and none announces a change. */
async function counter(transport: 'stdio' | 'http' = 'stdio', era?: Era) {
  const data = { value: 0 };
  const upstream = await puppet({
    transport,
    era,
    capabilities: { tools: {}, resources: {} },
    handlers: {
      'tools/list': () => ({ tools: [tool('raise')] }),
      'tools/call': () => textResult(`${++data.value}`),
      'resources/read': ({ uri }) => textResource(uri, `${data.value}`),
    },
  });
  return { data, upstream, config: { mcpServers: { s: { ...upstream.entry, cache: { ttl: '1h' } } } } };
}

async function look(client: TestClient) {
  const result = await client.read('mcp://s/n://1');
  return `${result.contents[0].text} ${cacheStatus(result)}`;
}

const home = () => process.env.MCP_FEDERATE_HOME!;
const pathsIn = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name));
const storeFiles = () => pathsIn(home()).filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());

function setWritable(writable: boolean) {
  const store = join(home(), 'store-v1');
  for (const path of [store, ...pathsIn(store)]) {
    chmodSync(path, (statSync(path).mode & 0o500) | (writable ? 0o200 : 0));
  }
}

/** To this window the disk is full: it can add no byte to any file. */
async function openWindowWithoutRoom(config: object) {
  const { command, args = [] } = cliCommand(['serve', '--config', writeConfig(config)]);
  const proxy = startProcess({ command: 'sh', args: ['-c', 'ulimit -f 0; exec "$@"', 'sh', command, ...args] });
  return { proxy, client: await connect(proxy) };
}

const withRoots = (answered?: () => Promise<void>) => ({
  capabilities: { roots: {} },
  handlers: { 'roots/list': async () => (await answered?.(), { roots: [{ uri: 'file:///project' }] }) },
});

it('a write through one window ends the entry in all the others, a proxy on a port included', async () => {
  const { config } = await counter();
  const clients = [
    await openWindow(config),
    await openWindow(config, { era: 'modern' }),
    await connect(await startHttpProxy(config)),
  ];
  for (const [value, writer] of clients.entries()) {
    for (const client of clients) {
      expect([await client.readText('mcp://s/n://1'), await look(client)]).toEqual([`${value}`, `${value} hit`]);
    }
    await writer.call('s__raise');
  }
});

it('twenty windows that start at once, while some are killed and the store is then cut short, read-only and full, give right answers and leave nothing behind', async () => {
  const { config, data } = await counter('http');
  const proxies = Array.from({ length: 20 }, () => startStdioProxy(config));
  const connected = await Promise.all(
    proxies.map(async (proxy, at) => {
      const client = await connect(proxy);
      const listed = toolNames(client);
      if (at % 4 > 0) return { proxy, client, names: await listed };
      await Promise.race([listed, look(client)]).finally(() => proxy.child.kill('SIGKILL'));
      return [];
    }),
  );
  const survivors = connected.flat();
  expect(survivors.map(({ names }) => names)).toEqual(survivors.map(() => ['s__raise']));
  const windows: { proxy: Running; client: TestClient }[] = survivors;
  const everyoneSeesAWrite = async (writer: TestClient) => {
    const read = () => Promise.all(windows.map(({ client }) => client.readText('mcp://s/n://1')));
    await read();
    await writer.call('s__raise');
    expect(await read()).toEqual(windows.map(() => `${data.value}`));
  };
  await everyoneSeesAWrite(windows[0]!.client);
  for (const path of storeFiles()) truncateSync(path, Math.floor(statSync(path).size / 2));
  await everyoneSeesAWrite(windows[1]!.client);
  const admit = async (latecomer: (typeof windows)[0]) => {
    windows.push(latecomer);
    expect(await toolNames(latecomer.client)).toEqual(['s__raise']);
    await everyoneSeesAWrite(latecomer.client);
    await everyoneSeesAWrite(windows[2]!.client);
    return latecomer.proxy.stderr().match(/^.*local store.*$/gm) ?? [];
  };
  const ordinary = () => openWindow(config).then((client) => ({ client, proxy: client.proxy }));
  expect(await admit(await ordinary())).toEqual([]);
  requireSystem('posix', 'read-only folders and ulimit');
  setWritable(false);
  expect(await admit(await ordinary())).toEqual([expect.stringContaining('Make it writable')]);
  setWritable(true);
  expect(await admit(await openWindowWithoutRoom(config))).toContainEqual(expect.stringContaining('Free some disk'));

  await Promise.all(windows.map(({ client }) => client.close()));
  expect(await Promise.all(windows.map(({ proxy }) => proxy.exit))).toMatchObject(windows.map(() => ({ code: 0 })));
  const last = await openWindow(config);
  await last.call('s__raise');
  expect([await look(last), await look(last)]).toEqual([`${data.value} miss`, `${data.value} hit`]);
  await last.close();
  // A killed proxy's record goes when a command finds it dead.
  expect(JSON.parse((await runCli(['status'])).stdout)).toEqual({ proxies: [] });
  expect([...pathsIn(join(home(), 'store-v1/tmp')), ...pathsIn(join(home(), 'proxies'))]).toEqual([]);
}, 120_000);

it('a window that is killed in a read and a write leaves no server, holds up nobody, and its write may still land', async () => {
  const { config, data, upstream } = await counter();
  const [killed, other] = [await openWindow(config), await openWindow(config)];
  const { 'resources/read': answer } = upstream.handlers;
  upstream.handlers['resources/read'] = upstream.handlers['tools/call'] = () => gate().opened;
  look(killed).catch(() => {});
  await expect.poll(() => upstream.requests('resources/read')).toHaveLength(1);
  killed.call('s__raise').catch(() => {});
  await expect.poll(() => upstream.requests('tools/call')).toHaveLength(1);
  await killed.proxy.stop('SIGKILL');
  upstream.handlers['resources/read'] = answer!;
  expect(await look(other)).toBe('0 bypass');
  data.value++;
  const afterTheLease = await openWindow(config, { env: later(71_000) });
  expect([await look(other), await look(afterTheLease), await look(afterTheLease)]).toEqual([
    '1 bypass',
    '1 miss',
    '1 hit',
  ]);
  await Promise.all([other.close(), afterTheLease.close()]);
  await expect.poll(() => upstream.connected).toBe(0);
});

it('a window with roots gets no answer that was given without them, although its server fails to start', async () => {
  const { config, upstream } = await counter();
  expect(await look(await openWindow(config))).toBe('0 miss');
  upstream.handlers.initialize = () => Promise.reject(new Error('out of order'));
  await expect(look(await openWindow(config, withRoots()))).rejects.toThrow('out of order');
});

it('a write through another server that begins while a read waits for its roots ends that answer on disk', async () => {
  const { config, data, upstream } = await counter('http');
  const both = { mcpServers: { ...config.mcpServers, t: config.mcpServers.s } };
  const roots = gate();
  let asked = 0;
  const reader = await openWindow(
    both,
    withRoots(() => (asked++, roots.opened)),
  );
  const writer = await openWindow(both);
  await Promise.all([reader, writer].map(toolNames));
  const read = look(reader);
  await expect.poll(() => asked).toBe(1);
  const abort = new AbortController();
  upstream.handlers['tools/call'] = () => (abort.abort(), gate().opened);
  await writer.call('t__raise', {}, abort).catch(() => {});
  await expect.poll(() => upstream.requests('notifications/cancelled')).toHaveLength(1);
  // Any read catches up with the journal.
  await reader.read('mcp://t/n://1');
  roots.open();
  await read;
  data.value++;
  expect(await look(await openWindow(both, { ...withRoots(), env: later(71_000) }))).toBe('1 miss');
});

it('a cancelled write keeps another window from storing through any server, also once the store has been deleted', async () => {
  const { config, upstream } = await counter('http');
  const both = { mcpServers: { ...config.mcpServers, t: config.mcpServers.s } };
  const writer = await openWindow(both);
  const abort = new AbortController();
  upstream.handlers['tools/call'] = () => (abort.abort(), gate().opened);
  await writer.call('t__raise', {}, abort).catch(() => {});
  await expect.poll(() => upstream.requests('notifications/cancelled')).toHaveLength(1);
  await writer.request('ping');
  renameSync(join(home(), 'store-v1'), join(home(), 'deleted'));
  const reader = await openWindow(both);
  await expect.poll(() => look(reader)).toBe('0 bypass');
});

it('a rule that a reload removes while the server is starting stores nothing', async () => {
  const { config, data, upstream } = await counter('http', 'modern');
  const started = gate();
  upstream.intercept = () => started.opened;
  const federation = createFederation(config as any, { localStore: true });
  onCleanup(() => federation.close());
  const read = () => federation.readResource('mcp://s/n://1');
  const first = read();
  federation.reload({ mcpServers: { s: upstream.entry } } as any);
  started.open();
  await first;
  data.value++;
  expect((await read()).contents).toMatchObject([{ text: '1' }]);
});
