import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import {
  ERAS,
  gate,
  puppet,
  type PuppetOptions,
  runCli,
  startHttpProxy,
  tempDir,
  textResource,
  textResult,
  tool,
  writeConfig,
} from '../support/index.js';
import { later, openWindow, starts, textOf, toolNames, visit } from './setup.js';

const DAY = 24 * 3600_000;

async function server(options: PuppetOptions = {}, keys: object = {}) {
  const offered = { tools: [tool('look', { annotations: { readOnlyHint: true } })] as object[] };
  const upstream = await puppet({
    capabilities: { tools: { listChanged: true } },
    ...options,
    handlers: {
      'tools/list': () => ({ tools: offered.tools, ttlMs: 0 }),
      'tools/call': ({ name }) => textResult(name),
      ...options.handlers,
    },
  });
  return { upstream, offered, config: { mcpServers: { s: { ...upstream.entry, ...keys } } } };
}

describe('with a saved catalog', () => {
  it.each(ERAS)(
    'a %s client gets the handshake and lists at once, and a server starts on its first call',
    async (era) => {
      const { upstream, config } = await server({ era, instructions: 'Look first.' });
      await visit(config, { era });
      const before = upstream.received.length;
      const window = await openWindow(config, { era });
      await window.watchLists();
      expect(window.sdk.getInstructions()).toContain('Look first.');
      expect([await toolNames(window), await toolNames(window)]).toEqual([['s__look'], ['s__look']]);
      expect(upstream.received).toHaveLength(before);
      expect(textOf(await window.call('s__look'))).toBe('look');
      expect(starts(upstream)).toBe(2);
      // The era is known, so nothing is spent on finding it out.
      expect(upstream.received[before]!.method).toBe(era === 'legacy' ? 'initialize' : 'server/discover');
    },
  );

  it('a server with resources starts for the second list of them, and for a search', async () => {
    let uri = 'n://old';
    const handlers = { 'resources/list': () => ({ resources: [{ uri, name: uri }] }) };
    const { upstream, config } = await server({ capabilities: { tools: {}, resources: {} }, handlers });
    await visit(config);
    uri = 'n://new';
    const window = await openWindow(config);
    const list = async () => (await window.request('resources/list')).resources[0].uri;
    expect([await list(), starts(upstream), await list()]).toEqual(['mcp://s/n://old', 1, 'mcp://s/n://new']);
    uri = 'n://newest';
    expect(textOf(await (await openWindow(config)).call('find_resources', { query: 'newest' }))).toContain(uri);
  });

  it('differences are announced once, and a call is judged by the running server', async () => {
    let version = 0;
    const handlers = {
      'resources/read': ({ uri }: any) => textResource(uri, `${version}`),
      'tools/call': () => textResult(`${++version}`),
    };
    const kept = await puppet({ capabilities: { resources: {} }, handlers });
    const { offered, config } = await server({ handlers });
    Object.assign(config.mcpServers, { kept: { ...kept.entry, cache: { ttl: '1h' } } });
    await visit(config);
    offered.tools = [tool('look'), tool('added')];
    const window = await openWindow(config);
    expect([await toolNames(window), await window.readText('mcp://kept/n://1')]).toEqual([['s__look'], '0']);
    await window.call('s__look');
    expect(await window.readText('mcp://kept/n://1')).toBe('1');
    await expect.poll(() => window.notified('notifications/tools/list_changed')).toHaveLength(1);
    expect(await toolNames(window)).toEqual(['s__look', 's__added']);
  });

  it('"eager", a warm rule, --port and check start the server all the same', async () => {
    const { upstream, offered, config } = await server();
    await visit(config);
    const startsWith = async (open: () => Promise<unknown>) => {
      const before = starts(upstream);
      await open();
      await expect.poll(() => starts(upstream)).toBe(before + 1);
    };
    const withKeys = (keys: object) => ({ mcpServers: { s: { ...config.mcpServers.s, ...keys } } });
    await startsWith(() => openWindow(withKeys({ start: 'eager' })));
    await startsWith(() => openWindow(withKeys({ cache: { ttl: '1m', warm: true } })));
    await startsWith(() => startHttpProxy(config));
    await startsWith(() => runCli(['check', '--config', writeConfig(config)]));
    offered.tools = [tool('other')];
    await startsWith(async () =>
      expect((await runCli(['list', 'tools', '--config', writeConfig(config)])).stdout).toContain('s__other'),
    );
  });

  it('an old one is checked by one window for all, and the server is stopped again', async () => {
    const { upstream, offered, config } = await server();
    await visit(config);
    offered.tools = [tool('other')];
    const options = { env: later(DAY + 1000) };
    const windows = await Promise.all([1, 2, 3].map(() => openWindow(config, options)));
    for (const window of windows) await expect.poll(() => toolNames(window)).toEqual(['s__other']);
    expect(starts(upstream)).toBe(2);
    await expect.poll(() => upstream.connected).toBe(0);
  });

  it('a server that has stopped starting is reported to the agent', async () => {
    const { upstream, config } = await server();
    await visit(config);
    upstream.handlers.initialize = () => Promise.reject(new Error('The database is gone'));
    const window = await openWindow(config, { env: later(DAY + 1000) });
    await expect.poll(() => window.notified('notifications/tools/list_changed')).not.toEqual([]);
    expect(JSON.stringify(await window.request('tools/list'))).toMatch(/failing.*- s: .*The database is gone/);
  });
});

it("an upgraded program, a changed variable, another folder or another client never gets the others' catalog", async () => {
  const script = join(tempDir(), 'plugin.js');
  writeFileSync(script, '// 1');
  const { upstream, offered, config } = await server();
  const entry = config.mcpServers.s as any;
  const varied = { mcpServers: { s: { ...entry, args: [...entry.args, script], env: { MODE: '${MODE}' } } } };
  const [cwd, env] = [tempDir(), { MODE: 'a' }];
  let serial = 0;
  const listed = (options: object) => {
    offered.tools = [tool(`t${++serial}`)];
    return visit(varied, { cwd, env, ...options });
  };
  expect([await listed({}), await listed({}), starts(upstream)]).toEqual([['s__t1'], ['s__t1'], 1]);
  expect(await listed({ env: { MODE: 'b' } })).toEqual(['s__t3']);
  expect(await listed({ cwd: tempDir() })).toEqual(['s__t4']);
  expect(await listed({ capabilities: { sampling: {} } })).toEqual(['s__t5']);
  appendFileSync(script, '.1');
  expect(await listed({})).toEqual(['s__t6']);
});

describe('with nothing saved', () => {
  it('the first list waits for a server that the handshake did not wait for', async () => {
    const listing = gate();
    const slow = await server({
      handlers: { 'tools/list': () => listing.opened.then(() => ({ tools: [tool('late')] })) },
    });
    const window = await openWindow(slow.config);
    const names = toolNames(window);
    await expect.poll(() => slow.upstream.requests('tools/list')).not.toEqual([]);
    listing.open();
    expect(await names).toEqual(['s__late']);
  });

  it('a server that fails is named with the cause', async () => {
    const window = await openWindow({ mcpServers: { broken: { command: 'no-such-program' } } });
    expect(window.sdk.getInstructions()).toMatch(/failing[^]*- broken: .*no-such-program/);
  });

  it('servers that arrive together are announced once, also if one is slower to list', async () => {
    const starting = gate();
    const initialize = async () => {
      await starting.opened;
      return { protocolVersion: '2025-11-25', capabilities: { tools: {} }, serverInfo: { name: 'late', version: '1' } };
    };
    const quick = await server({ handlers: { initialize } });
    const slow = await server({ handlers: { initialize, 'tools/list': () => sleep(150, { tools: [tool('look')] }) } });
    const mcpServers = { a: quick.upstream.entry, b: quick.upstream.entry, c: slow.upstream.entry };
    const window = await openWindow({ mcpServers, limits: { startupWait: '300ms' } });
    expect(await toolNames(window)).toEqual([]);
    await expect.poll(() => [quick, slow].flatMap(({ upstream }) => upstream.requests('initialize'))).toHaveLength(3);
    starting.open();
    await expect.poll(() => window.notified('notifications/tools/list_changed')).not.toEqual([]);
    expect(await toolNames(window)).toHaveLength(3);
    // A second notification would have been sent before that of a later change.
    slow.upstream.notify('notifications/prompts/list_changed', {});
    await expect.poll(() => window.notified('notifications/prompts/list_changed')).not.toEqual([]);
    expect(window.notified('notifications/tools/list_changed')).toHaveLength(1);
  });
});
