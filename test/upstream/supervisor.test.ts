import { beforeAll, describe, expect, it } from 'vitest';
import {
  connect,
  ERAS,
  type HttpProxy,
  puppet,
  type Puppet,
  requireSystem,
  startHttpProxy,
  type TestClient,
} from '../support/index.js';
import { cliCommand, startHttpServer, writeConfig } from '../support/index.js';
import { textResult, tool, UPSTREAM_TRANSPORTS, upstreamStatus } from '../support/index.js';
import { echoUri, isRunning, namesOf, never, unruly, untilStatus } from '../support/unruly.js';

const KINDS = ERAS.flatMap((era) =>
  UPSTREAM_TRANSPORTS.map((transport) => ({ era, transport, name: `${era}-${transport}` })),
);

describe('a server that fails in mid-request', () => {
  const servers: Record<string, Puppet> = {};
  let proxy: HttpProxy;
  let client: TestClient;

  beforeAll(async () => {
    for (const { name, ...kind } of KINDS) {
      servers[name] = await puppet({ ...kind, handlers: { 'tools/list': () => ({ tools: [tool('work')] }) } });
    }
    const mcpServers = Object.fromEntries(
      KINDS.map(({ name }) => [name, { ...servers[name]!.entry, stateless: true }]),
    );
    proxy = await startHttpProxy({ mcpServers });
    client = await connect(proxy);
    await client.request('tools/list');
  });

  describe.for(KINDS)('$name', ({ name }) => {
    const readsOf = (uri: string) =>
      servers[name]!.requests('resources/read').filter(({ params }) => params.uri === uri);

    it('fails a tool call without repeating it, and keeps the catalog', async () => {
      const server = servers[name]!;
      server.handlers['tools/call'] = () => (server.crash(), never());
      await expect(client.call(`${name}__work`)).rejects.toThrow(new RegExp(`${name}: the (process|connection)`));
      expect(namesOf((await client.request('tools/list')).tools)).toContain(`${name}__work`);
      server.handlers['tools/call'] = () => textResult('done');
      expect(await client.call(`${name}__work`)).toMatchObject(textResult('done'));
      expect(server.requests('tools/call')).toHaveLength(2);
      expect(client.notified('notifications/tools/list_changed')).toEqual([]);
    });

    it('retries a read, once', async () => {
      const server = servers[name]!;
      server.handlers['resources/read'] = (params) =>
        params.uri === 'x://fatal' || readsOf(params.uri).length === 1 ? (server.crash(), never()) : echoUri(params);
      expect(await client.readText(`mcp://${name}/x://flaky`)).toBe('x://flaky');
      await expect(client.read(`mcp://${name}/x://fatal`)).rejects.toThrow(`${name}: `);
      expect(readsOf('x://fatal')).toHaveLength(2);
    });

    it('fails a call whose answer is not JSON', async () => {
      servers[name]!.handlers['tools/call'] = () => '{"content":[],"structuredContent":{"mean":NaN}}';
      await expect(client.call(`${name}__work`)).rejects.toThrow('it is not valid JSON');
    });
  });

  it('opens a new session for one that expired, and runs the call once', async () => {
    const server = servers['legacy-http']!;
    const [calls, sessions] = ['tools/call', 'initialize'].map((method) => server.requests(method).length);
    server.handlers['tools/call'] = () => textResult('done');
    server.forgetSessions();
    expect(await client.call('legacy-http__work')).toMatchObject(textResult('done'));
    expect(server.requests('tools/call')).toHaveLength(calls! + 1);
    expect(server.requests('initialize')).toHaveLength(sessions! + 1);
  });
});

it('fails fast while a server is down, and finds it again unasked', async () => {
  const refuse = () => Promise.reject(new Error('under maintenance'));
  const server = await puppet({ transport: 'http', handlers: { initialize: refuse, 'resources/read': echoUri } });
  const proxy = await startHttpProxy({ mcpServers: { a: { ...server.entry, type: 'http', protocol: 'legacy' } } });
  const client = await connect(proxy);
  for (let sent = 0; sent < 30; sent++) await expect(client.read('mcp://a/x://1')).rejects.toThrow('under maintenance');
  // Only the first offer of an attempt has the proxy's instance.
  const attempts = server.requests('initialize').filter(({ params }) => params.clientInfo.instance);
  expect(attempts.length).toBeLessThan(15);
  delete server.handlers.initialize;
  await untilStatus(proxy, 'a', { state: 'up' });
  expect(await client.readText('mcp://a/x://1')).toBe('x://1');
});

it('times out one request and cancels it upstream', async () => {
  const server = await puppet({ transport: 'http', handlers: { 'resources/read': never } });
  const client = await connect(
    await startHttpProxy({ mcpServers: { a: { ...server.entry, requestTimeout: '500ms' } } }),
  );
  await expect(client.read('mcp://a/x://1')).rejects.toThrow('within 500 ms (requestTimeout)');
  await expect.poll(() => server.requests('resources/read')).toMatchObject([{ cancelled: true }]);
});

it.for(ERAS)('replaces a frozen %s process, once the read that it held has timed out', async (era) => {
  requireSystem('posix', 'SIGSTOP');
  const server = unruly({ eras: [era] });
  const proxy = await startHttpProxy({
    mcpServers: { a: { ...server.entry, pingInterval: '100ms', requestTimeout: '2s' } },
  });
  const client = await connect(proxy);
  const frozen = Number(await client.readText('mcp://a/own://pid'));
  process.kill(frozen, 'SIGSTOP');
  await expect(client.read('mcp://a/own://pid')).rejects.toThrow('(requestTimeout)');
  await expect.poll(() => server.starts()).toHaveLength(2);
  expect(Number(await client.readText('mcp://a/own://pid'))).not.toBe(frozen);
  expect(isRunning(frozen)).toBe(false);
  expect(server.starts().filter(({ overlaps }) => overlaps)).toEqual([]);
  expect((await upstreamStatus(proxy, 'a')).lastError).toContain('has not answered a ping');
});

it('stops an idle server, keeps it listed, and starts it once for many requests', async () => {
  const server = unruly();
  const proxy = await startHttpProxy({ mcpServers: { a: { ...server.entry, idleTimeout: '1s' } } });
  const client = await connect(proxy);
  await untilStatus(proxy, 'a', { state: 'idle' });
  await expect.poll(() => server.pids().filter(isRunning)).toEqual([]);
  expect(namesOf((await client.request('tools/list')).tools)).toContain('a__work');
  expect(server.starts()).toHaveLength(1);
  const pids = await Promise.all(Array.from({ length: 20 }, () => client.readText('mcp://a/own://pid')));
  expect(new Set(pids).size).toBe(1);
  expect(server.starts()).toHaveLength(2);
});

it('sets the log level again after a passing failure', async () => {
  const server = await puppet();
  server.handlers['logging/setLevel'] = () => {
    delete server.handlers['logging/setLevel'];
    throw new Error('not now');
  };
  const client = await connect(await startHttpProxy({ mcpServers: { a: server.entry } }));
  await client.request('logging/setLevel', { level: 'info' });
  await expect
    .poll(() => server.requests('logging/setLevel').map(({ params }) => params.level))
    .toEqual(['info', 'info']);
});

it('says so when there are no file descriptors left for another process', async () => {
  requireSystem('posix', 'ulimit');
  // It reads until its stdin ends and answers nothing, so each copy holds three pipes.
  const mute = { command: 'sh', args: ['-c', 'cat >/dev/null'], protocol: 'legacy' };
  const mcpServers = Object.fromEntries(Array.from({ length: 100 }, (_, n) => [`s${n}`, mute]));
  const config = writeConfig({ mcpServers, limits: { startupWait: '0s' } });
  const { command, args = [] } = cliCommand(['serve', '--config', config, '--port', '0']);
  const proxy = await startHttpServer({
    command: 'sh',
    args: ['-c', 'ulimit -n 256; exec "$@"', 'sh', command, ...args],
  });
  await proxy.waitForStderr(/run out of file descriptors \(EMFILE\)\. Raise its limit/);
  expect(await proxy.stop()).toMatchObject({ code: 0 });
  expect(proxy.stderr()).not.toContain('Unexpected error');
});
