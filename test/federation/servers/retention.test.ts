import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, it } from 'vitest';
import { connect, nodeScript, startHttpProxy, tempDir, textResource, tool } from '../../support/index.js';
import { openWindow, starts, textOf } from '../../windows/setup.js';
import { get, set, stateful } from './stateful.js';

it('a copy that only read goes soon after its client has hung up, and one with state stays', async () => {
  const { upstream, config } = await stateful();
  const proxy = await startHttpProxy(config);
  const writer = await connect(proxy);
  await set(writer, 'a');
  const readers = [await connect(proxy), await connect(proxy)];
  for (const reader of readers) await get(reader);
  expect(upstream.connected).toBe(3);
  // As the SDK's clients do, they leave without ending their sessions.
  for (const reader of readers) await reader.sdk.close();
  await expect.poll(() => upstream.connected).toBe(1);
  expect(await get(writer)).toBe('a');
});

it('a cancelled read that is never answered does not keep its connection', async () => {
  const { upstream, config } = await stateful();
  const proxy = await startHttpProxy({ ...config, limits: { connections: 1 } });
  const [client, cancel] = [await connect(proxy), new AbortController()];
  const watching = client.call('s__watch', {}, { signal: cancel.signal }).catch(() => {});
  await expect.poll(() => upstream.requests('tools/call')).toHaveLength(1);
  cancel.abort();
  await watching;
  await expect.poll(() => upstream.requests('notifications/cancelled')).toHaveLength(1);
  expect(await get(await connect(proxy))).toBe('default');
});

it('a server that is stopped while nobody waits may take its time to save', async () => {
  const [script, saved] = [join(tempDir(), 'slow.mjs'), join(tempDir(), 'saved')];
  const { entry } = await stateful({ idleTimeout: '200ms' });
  const [pipe, port] = (entry as any).args;
  writeFileSync(
    script,
    `import { writeFileSync } from 'node:fs';
    const { exit } = process;
    process.exit = () => setTimeout(() => exit(writeFileSync(${JSON.stringify(saved)}, '')), 2000);
    await import(${JSON.stringify(pathToFileURL(pipe).href)});`,
  );
  await set(await openWindow({ mcpServers: { s: { ...entry, ...nodeScript(script, port) } } }), 'a');
  await expect.poll(() => existsSync(saved)).toBe(true);
});

it('a second copy that cannot start names the setting that shares the first', async () => {
  const { upstream, config } = await stateful({ protocol: 'legacy' });
  const proxy = await startHttpProxy(config);
  await set(await connect(proxy), 'a');
  upstream.handlers.initialize = () => Promise.reject(new Error('The port is taken'));
  await expect(set(await connect(proxy), 'b')).rejects.toThrow(/port is taken.*"isolation": "shared"/s);
});

it('a server that comes back from an idle stop is judged by its new list', async () => {
  let [readOnlyHint, note] = [true, 'old'];
  const handlers = {
    'tools/list': () => ({ tools: [tool('sync', { annotations: { readOnlyHint } })] }),
    'tools/call': () => ((note = 'new'), { content: [] }),
    'resources/read': ({ uri }: any) => textResource(uri, note),
  };
  const capabilities = { tools: {}, resources: {} };
  const { upstream, config } = await stateful(
    { idleTimeout: '200ms', cache: { ttl: '1h' } },
    { handlers, capabilities },
  );
  const window = await openWindow(config);
  await window.read('mcp://s/n://1');
  await expect.poll(() => upstream.connected).toBe(0);
  readOnlyHint = false;
  await window.call('s__sync');
  expect(await window.readText('mcp://s/n://1')).toBe('new');
});

it("a server that asks for roots only once gets a modern client's in its first window", async () => {
  const roots = new WeakMap<object, Promise<any>>();
  const { upstream, config } = await stateful(
    { protocol: 'legacy' },
    {
      handlers: {
        initialize: (_, { link, ask }) => {
          roots.set(link, new Promise((done) => setImmediate(() => done(ask('roots/list').catch(() => ({}))))));
          return {
            protocolVersion: '2025-11-25',
            capabilities: { tools: {} },
            serverInfo: { name: 's', version: '1' },
          };
        },
        'tools/call': async (_, { link }) => ({
          content: [{ type: 'text', text: JSON.stringify(await roots.get(link)) }],
        }),
      },
    },
  );
  const handlers = { 'roots/list': () => ({ roots: [{ uri: 'file:///shop' }] }) };
  const window = await openWindow(config, { era: 'modern', capabilities: { roots: {} }, handlers });
  expect(textOf(await window.call('s__get'))).toContain('file:///shop');
  expect(starts(upstream)).toBe(2);
});
