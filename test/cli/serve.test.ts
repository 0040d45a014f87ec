import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import {
  cliCommand,
  connect,
  connectRaw,
  gate,
  puppet,
  requireSystem,
  startHttpProxy,
  startHttpServer,
} from '../support/index.js';
import { startProxy, tempDir, textResult, tool, TRANSPORTS, upstreamStatus, writeConfig } from '../support/index.js';
import { echoUri, freePort, namesOf, unruly, untilStatus } from '../support/unruly.js';

/** A server whose calls and reads wait until the test lets them go. */
async function slowServer() {
  const { open, opened } = gate();
  const server = await puppet({
    handlers: {
      'tools/list': () => ({ tools: [tool('work')] }),
      'tools/call': () => opened.then(() => textResult('done')),
      'resources/read': (params) => opened.then(() => echoUri(params)),
    },
  });
  const reached = (method: string) => expect.poll(() => server.requests(method)).toHaveLength(1);
  return { server, open, reached };
}

describe('reload', () => {
  it('restarts only what changed, tells clients, and lets every request in flight finish', async () => {
    const [kept, changed] = [await slowServer(), await slowServer()];
    const proxy = await startHttpProxy({ mcpServers: { kept: kept.server.entry, changed: changed.server.entry } });
    const client = await connect(proxy);
    const inFlight = Promise.all([
      client.call('kept__work'),
      client.call('changed__work'),
      client.readText('mcp://changed/x://1'),
    ]);
    await Promise.all([kept.reached('tools/call'), changed.reached('tools/call'), changed.reached('resources/read')]);
    const mcpServers = {
      kept: kept.server.entry,
      changed: { ...changed.server.entry, env: { A: '1' } },
      added: unruly().entry,
    };
    renameSync(writeConfig({ mcpServers }, `${proxy.configPath}.new`), proxy.configPath);
    await expect.poll(() => client.notified('notifications/tools/list_changed')).not.toEqual([]);
    await untilStatus(proxy, 'added', { state: 'up' });
    const afterwards = client.readText('mcp://changed/x://2');
    kept.open();
    changed.open();
    expect(await inFlight).toMatchObject([textResult('done'), textResult('done'), 'x://1']);
    expect(await afterwards).toBe('x://2');
    expect([kept, changed].map(({ server }) => server.requests('initialize').length)).toEqual([1, 2]);
  });

  it('gives up on the requests of a changed server after limits.drain', async () => {
    const { server, reached } = await slowServer();
    const limits = { drain: '100ms' };
    const proxy = await startHttpProxy({ limits, mcpServers: { a: server.entry } });
    const call = (await connectRaw(proxy)).request('tools/call', { name: 'a__work' });
    await reached('tools/call');
    writeConfig({ limits, mcpServers: { a: { ...server.entry, env: { A: '1' } } } }, proxy.configPath);
    expect((await call).json.error.message).toMatch(/^a: the connection was closed\. What your earlier calls/);
    await untilStatus(proxy, 'a', { state: 'up' });
    expect(server.requests('tools/call')).toHaveLength(1);
  });

  it('starts the new process only when the old one is gone, over several reloads', async () => {
    const server = unruly({ stubborn: true });
    const config = (version: string) => ({ mcpServers: { a: { ...server.entry, env: { VERSION: version } } } });
    const proxy = await startHttpProxy(config('1'));
    const client = await connect(proxy);
    writeConfig(config('2'), proxy.configPath);
    await proxy.waitForStderr(/was reloaded/);
    writeConfig(config('3'), proxy.configPath);
    await proxy.waitForStderr(/was reloaded[^]*was reloaded/);
    expect(JSON.parse(await client.readText('mcp://a/own://env')).VERSION).toBe('3');
    expect(server.starts().filter(({ overlaps }) => overlaps)).toEqual([]);
  });

  it('keeps running on a broken file, and rereads what the file refers to at SIGHUP', async () => {
    const envFile = writeConfig('VERSION=1', join(tempDir(), 'env'));
    const config = { mcpServers: { a: { ...unruly().entry, envFile } } };
    const proxy = await startHttpProxy(config);
    const client = await connect(proxy);
    const pid = await client.readText('mcp://a/own://pid');
    writeConfig('{ "mcpServers": ', proxy.configPath);
    await proxy.waitForStderr(/not reloaded.*config\.json:1/);
    writeConfig(config, proxy.configPath);
    await proxy.waitForStderr(/was reloaded/);
    expect(await client.readText('mcp://a/own://pid')).toBe(pid);
    requireSystem('posix', 'SIGHUP');
    writeConfig('VERSION=2', envFile);
    proxy.child.kill('SIGHUP');
    await expect.poll(async () => JSON.parse(await client.readText('mcp://a/own://env')).VERSION).toBe('2');
  });
});

describe.for(TRANSPORTS)('shutdown over %s', (transport) => {
  requireSystem('posix', 'SIGTERM and SIGINT');

  async function stopDuringCall(drain: string) {
    const slow = await slowServer();
    const proxy = await startProxy(transport, { limits: { drain }, mcpServers: { a: slow.server.entry } });
    const call = (await connectRaw(proxy)).request('tools/call', { name: 'a__work' });
    await slow.reached('tools/call');
    proxy.child.kill('SIGTERM');
    await proxy.waitForStderr(/Shutting down/);
    return { ...slow, proxy, call };
  }

  it('waits for a call in flight', async () => {
    const { open, proxy, call } = await stopDuringCall('10m');
    open();
    expect((await call).json.result).toEqual(textResult('done'));
    expect((await proxy.exit).code).toBe(0);
  });

  it.for(['limits.drain', 'a second signal'])('answers it with an error after %s', async (end) => {
    const { proxy, call } = await stopDuringCall(end === 'limits.drain' ? '100ms' : '10m');
    if (end !== 'limits.drain') proxy.child.kill('SIGINT');
    expect((await call).json.error.message).toMatch(/^a: the connection was closed\. What your earlier calls/);
    expect((await proxy.exit).code).toBe(0);
  });
});

describe('proxies behind proxies', () => {
  const overStdio = (path: string) => cliCommand(['serve', '--config', path]);
  const looping = (mcpServers: object) => ({ mcpServers, limits: { startupWait: '500ms' } });
  async function serveAt(port: number, mcpServers: object) {
    const configPath = writeConfig(looping(mcpServers));
    return {
      ...(await startHttpServer(cliCommand(['serve', '--config', configPath, '--port', `${port}`]))),
      configPath,
    };
  }
  const at = (port: number) => ({ url: `http://127.0.0.1:${port}/mcp` });
  const report = async (proxy: { url: string }, name: string) => JSON.stringify(await upstreamStatus(proxy, name));

  it.for(TRANSPORTS)('works through another proxy over %s', async (transport) => {
    const config = { mcpServers: { a: unruly().entry } };
    const inner = transport === 'http' ? { url: (await startHttpProxy(config)).url } : overStdio(writeConfig(config));
    const client = await connect(await startHttpProxy({ mcpServers: { inner } }));
    expect(await client.readText('mcp://inner/mcp://a/own://smile')).toBe('é🙂');
    expect(namesOf((await client.request('tools/list')).tools)).toContain('inner__a__work');
  });

  it('refuses to start itself, directly or through another config', async () => {
    const [a, b] = [join(tempDir(), 'a.json'), join(tempDir(), 'b.json')];
    writeConfig({ mcpServers: { self: overStdio(a), b: overStdio(b), good: unruly().entry } }, a);
    writeConfig({ mcpServers: { a: overStdio(a) } }, b);
    const proxy = await startHttpServer(cliCommand(['serve', '--config', a, '--port', '0']));
    for (const name of ['self', 'b']) await expect.poll(() => report(proxy, name)).toContain('in a loop');
    expect(await (await connect(proxy)).readText('mcp://good/own://smile')).toBe('é🙂');
  });

  it('refuses its own URL', async () => {
    const port = await freePort();
    const proxy = await serveAt(port, { self: at(port), good: unruly().entry });
    await untilStatus(proxy, 'self', { state: 'down', lastError: expect.stringContaining('loop') });
    expect(await (await connect(proxy)).readText('mcp://good/own://smile')).toBe('é🙂');
  });

  it('breaks a loop of two over HTTP, lists nothing that went round it, and recovers at a reload', async () => {
    const [portA, portB] = [await freePort(), await freePort()];
    const [a, b] = await Promise.all([
      serveAt(portA, { b: at(portB), good: unruly().entry }),
      serveAt(portB, { a: at(portA) }),
    ]);
    await expect.poll(async () => (await report(a, 'b')) + (await report(b, 'a'))).toContain('in a loop');
    const client = await connect(a);
    const works = async () =>
      namesOf((await client.request('tools/list')).tools).filter((name) => name.endsWith('work'));
    await expect.poll(works).toEqual(['good__work']);
    requireSystem('posix', 'SIGHUP');
    writeConfig(looping({ own: unruly().entry }), b.configPath);
    await b.waitForStderr(/own is up/);
    a.child.kill('SIGHUP');
    await expect.poll(works).toEqual(['b__own__work', 'good__work']);
  });
});
