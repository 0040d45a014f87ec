import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import {
  connect,
  puppet,
  type PuppetOptions,
  runCli,
  startHttpProxy,
  tempDir,
  textResult,
  tool,
  writeConfig,
} from '../support/index.js';
import { never } from '../support/unruly.js';
import { later, openWindow, starts, textOf, toolNames, visit } from './setup.js';

async function server(options: PuppetOptions = {}) {
  const offered = { names: ['a'], ttlMs: undefined as number | undefined };
  const upstream = await puppet({
    capabilities: { tools: { listChanged: true } },
    ...options,
    handlers: {
      'tools/list': () => ({ tools: offered.names.map((name) => tool(name)), ttlMs: offered.ttlMs }),
      'tools/call': ({ name }) => textResult(offered.names.includes(name) ? name : 'unknown'),
      ...options.handlers,
    },
  });
  return { upstream, offered, config: { mcpServers: { s: upstream.entry as any } } };
}

describe('a change', () => {
  it('that a write finds is saved, and reaches other clients and their open windows', async () => {
    const { offered, config } = await server();
    for (const name of ['one', 'two']) await visit(config, { name });
    const open = await openWindow(config, { name: 'two' });
    expect(await toolNames(open)).toEqual(['s__a']);
    offered.names = ['a', 'b'];
    const writer = await openWindow(config, { name: 'one' });
    await writer.call('s__a');
    await writer.close();
    await expect.poll(() => open.notified('notifications/tools/list_changed')).not.toEqual([]);
    expect([await toolNames(open), await visit(config, { name: 'one' })].flat()).toEqual([
      's__a',
      's__b',
      's__a',
      's__b',
    ]);
  });

  it('that check finds in another folder shows in the next window', async () => {
    const { offered, config } = await server();
    await visit(config);
    offered.names = ['b'];
    await runCli(['check', '--config', writeConfig(config)], { cwd: tempDir() });
    expect(await visit(config)).toEqual(['s__b']);
  });

  it('to a source file beside a script counts, and one to its data does not', async () => {
    const { upstream, config } = await server();
    const root = tempDir();
    for (const folder of ['bin', 'lib']) mkdirSync(join(root, folder));
    const files = ['package.json', 'bin/main.js', 'lib/tools.js', 'app.db', 'memory.json', 'tools.yaml'];
    for (const file of files) writeFileSync(join(root, file), '{}');
    config.mcpServers.s.args.push(
      ...['bin/main.js', 'app.db', 'memory.json', 'tools.yaml'].map((file) => join(root, file)),
    );
    await visit(config);
    const restarts = async (file: string) => {
      const before = starts(upstream);
      appendFileSync(join(root, file), ' ');
      await visit(config);
      return starts(upstream) > before;
    };
    const counted = [];
    for (const file of files) if (await restarts(file)) counted.push(file);
    expect(counted).toEqual(['package.json', 'bin/main.js', 'lib/tools.js', 'tools.yaml']);
  });
});

describe('a url server', () => {
  it('is asked in the background, once a minute for all windows', async () => {
    const { upstream, offered, config } = await server({ transport: 'http' });
    await visit(config);
    offered.names = ['b'];
    const windows = await Promise.all([1, 2, 3].map(() => openWindow(config)));
    for (const window of windows) await expect.poll(() => toolNames(window)).toEqual(['s__b']);
    expect(upstream.requests('initialize')).toHaveLength(2);
  });

  it("is asked before its list is shown past the list's ttlMs", async () => {
    const { offered, config } = await server({ transport: 'http', era: 'modern' });
    config.mcpServers.s.protocol = 'modern';
    offered.ttlMs = 3600_000;
    await visit(config);
    offered.names = ['b'];
    expect([await visit(config), await visit(config, { env: later(3600_001) })]).toEqual([['s__a'], ['s__b']]);
  });
});

describe('a shorter list', () => {
  it('does not replace the saved one while the server may add tools, and a call waits for its tool', async () => {
    const { upstream, offered, config } = await server();
    offered.names = ['a', 'late'];
    await visit(config);
    offered.names = ['a'];
    const window = await openWindow(config);
    const call = window.call('s__late');
    await expect.poll(() => upstream.requests('tools/list')).toHaveLength(2);
    expect(await toolNames(window)).toEqual(['s__a', 's__late']);
    offered.names = ['a', 'late'];
    upstream.listChanged('tools');
    expect(textOf(await call)).toBe('late');
  });

  it('does once it has held', async () => {
    const { offered, config } = await server();
    offered.names = ['a', 'gone'];
    await visit(config);
    offered.names = ['a'];
    await runCli(['check', '--config', writeConfig(config)]);
    expect(await visit(config)).toEqual(['s__a']);
  });

  it('that an upgrade hides by a new tool is checked again in the next window', async () => {
    const { offered, config } = await server();
    offered.names = ['a', 'late'];
    await visit(config);
    offered.names = ['a', 'new'];
    const brief = await openWindow(config);
    await brief.call('s__a');
    await brief.close();
    offered.names = ['a', 'new', 'late'];
    const next = await openWindow(config);
    await expect.poll(() => toolNames(next)).toEqual(['s__a', 's__new', 's__late']);
  });

  it('that is empty ends the list of an open window', async () => {
    const { offered, config } = await server();
    await visit(config);
    const open = await openWindow(config);
    expect(await toolNames(open)).toEqual(['s__a']);
    offered.names = [];
    const other = await openWindow(config);
    await other.call('s__a').catch(String);
    await expect.poll(() => toolNames(other)).toEqual([]);
    await expect.poll(() => toolNames(open)).toEqual([]);
  });

  it('that is empty lets no server sleep', async () => {
    const { offered, config } = await server();
    offered.names = [];
    await visit(config);
    offered.names = ['a'];
    expect(await visit(config)).toEqual(['s__a']);
  });
});

describe.each(['cwd', 'name'] as const)('a third %s', (field) => {
  const another = () => ({ [field]: tempDir() });

  it('borrows what two have had, and confirms it in the background', async () => {
    const { upstream, offered, config } = await server();
    for (const options of [another(), another()]) await visit(config, options);
    offered.names = ['own'];
    const window = await openWindow(config, another());
    expect([await toolNames(window), starts(upstream)]).toEqual([['s__a'], 2]);
    await expect.poll(() => toolNames(window)).toEqual(['s__own']);
    await expect.poll(() => upstream.connected).toBe(0);
  });

  it('borrows nothing once lists have differed', async () => {
    const { offered, config } = await server();
    const [first, second] = [another(), another()];
    const listed = (options: object, name: string) => ((offered.names = [name]), visit(config, options));
    await listed(first, 'a');
    await listed(second, 'b');
    await listed(first, 'a');
    await listed(another(), 'a');
    expect(await listed(another(), 'c')).toEqual(['s__c']);
  });
});

it('lists go by roots, and never pass between callers', async () => {
  const handlers = {
    'tools/list': async (_: unknown, { ask }: any) => ({
      tools: [tool((await ask('roots/list').catch(() => undefined))?.roots[0].name ?? 'none')],
    }),
  };
  const { upstream, config } = await server({ handlers });
  const on = (name: string) => ({
    capabilities: { roots: {} },
    handlers: { 'roots/list': () => ({ roots: [{ uri: `file:///${name}`, name }] }) },
  });
  const seen = [await visit(config, on('shop')), await visit(config, on('bank')), await visit(config, on('bank'))];
  expect([seen.flat(), starts(upstream)]).toEqual([['s__shop', 's__bank', 's__bank'], 2]);

  const before = upstream.requests('initialize').filter(({ params }) => params.capabilities.roots).length;
  const proxy = await startHttpProxy({ ...config, clients: { a: { token: 'token-of-a' } } });
  const caller = await connect(proxy, { ...on('bank'), headers: { authorization: 'Bearer token-of-a' } });
  await toolNames(caller);
  expect(upstream.requests('initialize').filter(({ params }) => params.capabilities.roots)).toHaveLength(before + 1);
});

it('a server that has outlasted the wait holds up no window until it has started once', async () => {
  const [{ upstream, config }, healthy] = [await server({ handlers: { initialize: never } }), await server()];
  const mcpServers = { ...config.mcpServers, ok: healthy.upstream.entry };
  await visit({ mcpServers: config.mcpServers, limits: { startupWait: '200ms' } });
  const patient = { mcpServers, limits: { startupWait: '1h' } };
  expect(await visit(patient)).toEqual(['ok__a']);
  delete upstream.handlers.initialize;
  await runCli(['check', '--config', writeConfig(config)]);
  expect(await visit(patient, { cwd: tempDir() })).toEqual(['s__a', 'ok__a']);
});

it('a program that fails is tried a few times, and then on demand', async () => {
  const initialize = () => Promise.reject(new Error('Log in first'));
  const { upstream, config } = await server({ handlers: { initialize } });
  const window = await openWindow(config);
  await expect.poll(() => starts(upstream)).toBe(4);
  await expect.poll(() => upstream.connected).toBe(0);
  delete upstream.handlers.initialize;
  await expect.poll(() => window.call('s__a').then(textOf, String)).toBe('a');
  expect(starts(upstream)).toBe(5);
});

it('a server that three recent windows used starts after the first list, and stops if it stays unused', async () => {
  const [usual, other] = [await server(), await server()];
  const config = {
    mcpServers: { s: usual.upstream.entry, other: other.upstream.entry },
    limits: { connectionIdle: '500ms' },
  };
  for (let count = 0; count < 3; count++) {
    const window = await openWindow(config);
    await toolNames(window);
    await window.call('s__a');
    await window.close();
  }
  await toolNames(await openWindow(config));
  await expect.poll(() => starts(usual.upstream)).toBe(4);
  await expect.poll(() => usual.upstream.connected).toBe(0);
  expect(starts(other.upstream)).toBe(1);
});
