import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { LocalStore } from '../../src/cache/stores/local/store.js';
import { Log } from '../../src/telemetry/log.js';
import {
  CLIENT_INFO,
  connect,
  onCleanup,
  puppet,
  requireProgram,
  requireSystem,
  runCli,
  startHttpProxy,
  startStdioProxy,
  tempDir,
  textResource,
  tool,
  writeConfig,
} from '../support/index.js';
import { runOnTerminal } from './terminal.js';

const folder = () => join(process.env.MCP_FEDERATE_HOME!, 'proxies');
const files = () => (existsSync(folder()) ? readdirSync(folder()) : []);
const run = async (...args: string[]) => JSON.parse((await runCli(args)).stdout);
const pids = async (...args: string[]) => (await run('status', ...args)).proxies.map(({ pid }: any) => pid);

async function notes(settings = {}) {
  const server = { text: 'old' };
  const { entry } = await puppet({
    transport: 'http',
    handlers: {
      'tools/list': () => ({ tools: [tool('a'), tool('b')] }),
      'resources/read': ({ uri }) => textResource(uri, server.text),
    },
  });
  const config = { mcpServers: { notes: { ...entry, cache: [{ match: '*', ttl: '1h' }], ...settings } } };
  return { server, config };
}

async function openWindow(config: object = { mcpServers: {} }, options = {}) {
  const proxy = startStdioProxy(config, options);
  const client = await connect(proxy);
  await client.request('tools/list');
  await expect.poll(() => files().some((name) => name.startsWith(`${proxy.pid}-`))).toBe(true);
  return { ...proxy, client };
}

it('finds every running proxy, narrows them down, and purges them all', async () => {
  const { server, config } = await notes();
  const cwd = tempDir();
  const token = 'a'.repeat(32);
  const [window, shared] = await Promise.all([
    openWindow(config, { cwd }),
    startHttpProxy({ ...config, clients: { ada: { token } } }),
  ]);
  const clients = [window.client, await connect(shared, { headers: { authorization: `Bearer ${token}` } })];
  const read = (uri: string) => Promise.all(clients.map((client) => client.readText(`mcp://notes/${uri}`)));
  await Promise.all([read('note://1'), read('note://2')]);

  const { proxies } = await run('status');
  const upstreams = [{ name: 'notes', cache: { entries: 2 } }];
  expect(proxies.sort((a: any, b: any) => b.transport.localeCompare(a.transport))).toMatchObject([
    {
      pid: window.pid,
      config: window.configPath,
      folder: cwd,
      client: CLIENT_INFO.name,
      transport: 'stdio',
      upstreams,
    },
    { pid: shared.pid, transport: 'http', url: shared.url, upstreams },
  ]);
  symlinkSync(dirname(window.configPath), join(cwd, 'link'), 'junction');
  const linked = join(cwd, 'link', basename(window.configPath));
  expect(await Promise.all([pids('--config', linked), pids('--pid', `${shared.pid}`)])).toEqual([
    [window.pid],
    [shared.pid],
  ]);
  expect(await runCli(['dashboard', '--no-browser'])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(new RegExp(`--pid N[^]*pid ${window.pid}: stdio for test-client`)),
  });

  server.text = 'new';
  expect(await run('purge', 'mcp://notes/note://1')).toEqual({ purged: 2 });
  expect([await read('note://1'), await read('note://2')]).toEqual([
    ['new', 'new'],
    ['old', 'old'],
  ]);
  expect(shared.stderr()).toMatch(/"audit".*"operator".*\/api\/purge/);

  requireSystem('posix', 'a shutdown by SIGTERM');
  await Promise.all([window.client.close(), window.exit, shared.stop()]);
  expect([files(), await run('status')]).toEqual([[], { proxies: [] }]);
  expect(await runCli(['dashboard'])).toMatchObject({ code: 1, stderr: expect.stringContaining('No proxy of yours') });
});

it.each(['home', 'long'.repeat(30)])('cleans up after killed proxies, in a private folder in %s', async (name) => {
  requireSystem('posix', 'socket files and their modes');
  process.env.MCP_FEDERATE_HOME = join(tempDir(), name);
  mkdirSync(folder(), { recursive: true, mode: 0o777 });
  const socketOf = () => {
    const [record, ...others] = files().filter((file) => file.endsWith('.json'));
    return others.length === 0 && JSON.parse(readFileSync(join(folder(), record!), 'utf8')).socket;
  };
  const first = await openWindow();
  expect(await pids()).toEqual([first.pid]);
  const sockets = [socketOf()];
  expect([folder(), dirname(sockets[0])].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o700]);
  await first.stop('SIGKILL');

  const second = await openWindow();
  await expect.poll(socketOf).toBeTruthy();
  sockets.push(socketOf());
  await second.stop('SIGKILL');
  expect([await pids(), files()]).toEqual([[], []]);
  expect(
    sockets.flatMap((path) => [path, dirname(path)]).filter((path) => path !== folder() && existsSync(path)),
  ).toEqual([]);
});

it("takes no answer from another program at a proxy's address", async () => {
  const window = await openWindow();
  expect(await pids()).toEqual([window.pid]);
  const file = join(
    folder(),
    files().find((name) => name.endsWith('.json'))!,
  );
  const { proof, ...record } = JSON.parse(readFileSync(file, 'utf8'));
  writeFileSync(file, JSON.stringify({ ...record, proof: `not ${proof}` }));
  expect(await pids()).toEqual([]);
  // As release 0.2.0 wrote it.
  writeFileSync(file, JSON.stringify(record));
  expect(await pids()).toEqual([window.pid]);
});

it('does not wait for ever on a suspended proxy', async () => {
  requireSystem('posix', 'SIGSTOP');
  const { server, config } = await notes();
  const [stopped, running] = await Promise.all([openWindow(config), openWindow()]);
  await stopped.client.read('mcp://notes/note://1');
  stopped.child.kill('SIGSTOP');
  onCleanup(() => stopped.child.kill('SIGCONT'));
  server.text = 'new';
  const [{ proxies }, purge, dashboard] = await Promise.all([
    run('status'),
    runCli(['purge']),
    runCli(['dashboard', '--config', stopped.configPath]),
  ]);
  const error = expect.stringContaining('did not answer within');
  expect(proxies.find(({ pid }: any) => pid === stopped.pid)).toMatchObject({ config: stopped.configPath, error });
  expect(proxies.find(({ pid }: any) => pid === running.pid).upstreams).toEqual([]);
  expect([purge, dashboard]).toMatchObject([
    { code: 0, stderr: error },
    { code: 1, stderr: error },
  ]);
  stopped.child.kill('SIGCONT');
  expect(await stopped.client.readText('mcp://notes/note://1')).toBe('new');
  expect(await run('status', '--pid', `${stopped.pid}`)).toMatchObject({ proxies: [{ client: CLIENT_INFO.name }] });
});

it('deletes from the local store with no proxy running', async () => {
  const store = new LocalStore({ home: process.env.MCP_FEDERATE_HOME!, log: new Log(() => {}), maxBytes: 1e6 });
  onCleanup(() => store.close());
  const names = ['docs', 'notes', 'wiki'];
  for (const name of names) {
    await store.put(name, Buffer.from(name), 3_600_000, [`server ${name}`, 'a://1', `mcp://${name}/a://1`]);
    store.writeDocument(name, Buffer.from(name), [`server ${name}`]);
  }
  const left = async () => ({
    entries: (await Promise.all(names.map((name) => store.get(name)))).flatMap(
      (entry) => entry?.bytes.toString() ?? [],
    ),
    catalogs: names.filter((name) => store.readDocument(name)),
  });

  expect([await run('purge', 'server*'), await run('purge', 'mcp://docs/*')]).toEqual([{ purged: 0 }, { purged: 1 }]);
  expect(await left()).toEqual({ entries: ['notes', 'wiki'], catalogs: names });
  const config = writeConfig({ mcpServers: { wiki: (await puppet({ transport: 'http' })).entry } });
  expect((await runCli(['logout', 'wiki', '--config', config])).code).toBe(0);
  expect(await left()).toEqual({ entries: ['notes'], catalogs: ['docs', 'notes'] });
  expect([await run('purge'), await left()]).toEqual([{ purged: 1 }, { entries: [], catalogs: [] }]);
});

it('serves with a home that it cannot write to, and says so once', async () => {
  const { config } = await notes();
  writeFileSync(folder(), '');
  const proxy = startStdioProxy(config);
  expect(await (await connect(proxy)).readText('mcp://notes/note://1')).toBe('old');
  await expect.poll(() => proxy.stderr().match(/will not find this proxy.*MCP_FEDERATE_HOME/g)).toHaveLength(1);
  expect(await pids()).toEqual([]);
});

describe('on a terminal', () => {
  requireSystem('linux', "util-linux's script");
  requireProgram('script');

  it('says that no proxy runs, and then that a server sleeps', async () => {
    expect(await runOnTerminal(['status'])).toEqual({ code: 0, screen: expect.stringMatching(/^No proxy of yours/) });
    const { pid } = await openWindow((await notes({ idleTimeout: '200ms' })).config);
    await expect.poll(async () => (await run('status')).proxies[0].upstreams[0].state).toBe('idle');
    expect((await runOnTerminal(['status'])).screen).toMatch(
      new RegExp(`^pid ${pid}: stdio for test-client[^]*\nnotes +sleeping +2 .*\nA sleeping server is not running`),
    );
  });
});
