import { expect, it } from 'vitest';
import { ADMIN, broken, clients, library, MARKUP } from '../admin/library.js';
import {
  cacheStatus,
  cliCommand,
  connect,
  puppet,
  runCli,
  startHttpProxy,
  startHttpServer,
  startStdioProxy,
  textResource,
  textResult,
  tool,
  upstreamStatus,
  writeConfig,
} from '../support/index.js';
import { button, field, region, row, textOf, useBrowser } from './browser.js';

const openPage = useBrowser(async () => {});

const handlers = {
  'tools/list': () => ({ tools: [tool('update')] }),
  'tools/call': () => textResult('done'),
  'resources/read': ({ uri }: any) => textResource(uri, 'row'),
};

/** A stdio proxy whose client has written to its server, and its page. */
async function openWindow() {
  const window = startStdioProxy({ mcpServers: { db: (await puppet({ handlers })).entry } });
  await (await connect(window)).call('db__update');
  const { url } = JSON.parse((await runCli(['dashboard', '--no-browser'])).stdout);
  return { window, ...(await openPage(url, { url })) };
}

it('counts and purges the entries that an earlier proxy left on disk', async () => {
  // An entry that relies on a subscription would end with its proxy.
  const db = await puppet({ era: 'modern', transport: 'http', handlers, capabilities: { resources: {} } });
  const config = { mcpServers: { db: { ...db.entry, cache: { match: '*', ttl: '1h' } } } };
  const first = await startHttpProxy(config);
  const reader = await connect(first);
  for (const id of [1, 2, 3, 44]) await reader.read(`mcp://db/a://${id}`);
  await first.stop();

  const proxy = await startHttpProxy(config);
  const { page } = await openPage('/', proxy);
  const cache = region(page, 'Cache');
  await field(page, 'URIs to purge').fill('mcp://db/a://44');
  await page.keyboard.press('Enter');
  await textOf(cache).toMatch(/in memory\s+0\s+Copies on disk\s+3\s[^]*Purged 1 entry/);
  await field(page, 'URIs to purge').fill('mcp://db/*');
  await textOf(cache).toContain('leaves its tool results and prompts. Those go by name, such as db__*');
  await button(page, 'Purge all').click();
  await textOf(cache).toMatch(/Copies on disk\s+0\s[^]*Purged 3 entries/);
  expect(cacheStatus(await (await connect(proxy)).read('mcp://db/a://1'))).toBe('miss');
});

it("warns before it restarts a stdio proxy's server that has served a write", async () => {
  const { page } = await openWindow();
  await button(page, 'db').click();
  await button(page, 'Restart').click();
  await textOf(row(page, 'db')).toContain('This ends the state of 1 connection');
  expect(await button(page, 'Restart anyway').count()).toBe(1);
});

it("says whose a stdio proxy's page is, and that it has ended for good", async () => {
  const { page, window } = await openWindow();
  await textOf(page.getByRole('main')).toContain(`The proxy of one test-client window, in ${process.cwd()}`);
  await window.stop();
  await textOf(page.getByRole('alert')).toMatch(/has ended.*run “mcp-federate dashboard” again/);
  expect(await page.getByRole('alert').innerText()).not.toContain('trying');
});

it('takes back what it said of a restart once the state has changed, and gives errors a time', async () => {
  const db = await puppet({ transport: 'http', handlers });
  const proxy = await startHttpProxy({ mcpServers: { db: { ...db.entry, pingInterval: '100ms' } } });
  const { page } = await openPage('/', proxy);
  await button(page, 'db').click();
  await button(page, 'Restart').click();
  await textOf(row(page, 'db')).toContain('It has started');
  db.intercept = (_message, response) => response.writeHead(503).end();
  await textOf(row(page, 'db')).toContain('503');
  // One failed list shows the 503 before the server counts as failing.
  await textOf(row(page, 'db')).not.toContain('It has started');

  await button(page, 'Restart').click();
  await textOf(row(page, 'db')).toMatch(/Last error, at \d\d:\d\d:\d\d: .*503[^]*It did not start/);
  db.intercept = undefined;
  await textOf(row(page, 'db')).toMatch(/\sup\s/);
  await expect.poll(() => row(page, 'db').innerText()).not.toContain('did not start');
});

it.each(['staleIfError', 'staleWhileRevalidate'])('counts one miss and nine %s answers as 90%%', async (key) => {
  const db = await puppet({ era: 'modern', transport: 'http', handlers });
  const proxy = await startHttpProxy({ mcpServers: { db: { ...db.entry, cache: { ttl: '1ms', [key]: '1h' } } } });
  const client = await connect(proxy);
  await client.read('mcp://db/a://1');
  db.intercept = ({ method }, response) => method === 'resources/read' && response.writeHead(503).end();
  const { page } = await openPage('/', proxy);
  for (let reads = 0; reads < 9; reads++) expect(cacheStatus(await client.read('mcp://db/a://1'))).toBe('stale');
  await page.reload();
  await textOf(region(page, 'Hit ratio')).toContain('90% overall');
});

it('signs out while the proxy is down, and keeps nothing', async () => {
  const proxy = await startHttpProxy({ mcpServers: { lib: (await library()).entry }, clients });
  const { page } = await openPage(`/#token=${ADMIN}`, proxy);
  await region(page, 'Upstreams').waitFor();
  await proxy.stop();
  await textOf(page.getByRole('alert')).toContain('does not answer');
  await button(page, 'Sign out').click();
  await page.waitForEvent('requestfailed');
  await textOf(page.locator('body')).toContain('Admin token');
  expect(await page.evaluate('sessionStorage.length')).toBe(0);
  await field(page, 'Admin token').fill(ADMIN);
  await page.keyboard.press('Enter');
  await textOf(page.getByRole('alert')).toContain('does not answer');
  expect(await page.getByRole('main').innerText()).toBe('');
});

it('marks a single crash', async () => {
  const db = await puppet({ handlers });
  const { page } = await openPage('/', await startHttpProxy({ mcpServers: { db: db.entry } }));
  await textOf(row(page, 'db')).toMatch(/\sup\s/);
  db.crash();
  await textOf(row(page, 'db')).toMatch(/up 1 crash/);
  expect(await page.getByRole('banner').innerText()).toContain('1 upstream healthy');
});

it('keeps old failures with all of their cause, and finds them by server and by word on a phone', async () => {
  const server = 'wiki_of_the_whole_company_and_its_subsidiaries';
  const traceback = `Traceback:\n${'  File "server.py", line 1\n'.repeat(200)}KeyError: 'page'`;
  const wiki = await puppet({
    handlers: {
      ...handlers,
      'tools/call': ({ arguments: { how } }) =>
        how === 'throw'
          ? Promise.reject(Object.assign(new Error(traceback), { data: { field: 'title' } }))
          : { content: [], structuredContent: { quota: 0 }, isError: true },
    },
  });
  const proxy = await startHttpProxy({ mcpServers: { [server]: wiki.entry } });
  const client = await connect(proxy);
  await expect(client.call(`${server}__update`, { how: 'throw' })).rejects.toThrow();
  const { tools }: any = await client.request('tools/list');
  await client.call(tools.find(({ name }: any) => name.startsWith('wiki')).name, { how: 'return' });
  for (let id = 0; id < 100; id++) await client.read(`mcp://${server}/a://${id}`);
  const { page } = await openPage('/', proxy, { viewport: { width: 390, height: 700 } });
  const requests = region(page, 'Recent requests');
  await textOf(requests.locator('code').first()).toBe('a://99');
  for (const filter of ['failed', 'wiki error']) {
    await field(page, 'Filter requests').fill(filter);
    await textOf(requests.locator('tbody')).toMatch(
      /^The latest failures from before the last 100 requests\s+update\s.*wiki_of[^]*{"quota":0}[^]*KeyError: 'page'\s{"field":"title"}/,
    );
  }
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(390);
});

it.each(['legacy', 'modern'] as const)('counts the bytes that a %s client was sent from each server', async (era) => {
  const text = 'ü'.repeat(50_000);
  const db = await puppet({
    handlers: {
      ...handlers,
      'tools/call': () => textResult(text),
      'resources/read': ({ uri }) => textResource(uri, text),
    },
  });
  const proxy = await startHttpProxy({
    mcpServers: { db: { ...db.entry, cache: { ttl: '1h' } }, outlined: { ...db.entry, largeResults: true } },
  });
  const client = await connect(proxy, { era });
  const sent = async (name: string) => (await upstreamStatus(proxy, name)).sentBytes;
  await client.call('db__update');
  for (const _ of ['miss', 'hit']) await client.read('mcp://db/a://1');
  const outline = JSON.stringify(await client.call('outlined__update'));
  const { page } = await openPage('/#explorer?uri=mcp://db/a://1', proxy);
  await page.getByRole('figure').waitFor();
  expect(Math.floor((await sent('db')) / 2000)).toBe(150);
  expect(Math.abs((await sent('outlined')) - Buffer.byteLength(outline))).toBeLessThan(200);
  await client.read(/mcp-federate:\/\/results\/[\w-]+/.exec(outline)![0]);
  expect(await sent('outlined')).toBeGreaterThan(100_000);

  await page.getByRole('link', { name: 'Overview' }).click();
  await textOf(row(page, 'db')).toMatch(/\s(29\d|30\d) KB\s/);
  const metrics = await (await fetch(new URL('/metrics', proxy.url))).text();
  expect(metrics).toContain(`mcp_federate_upstream_sent_bytes_total{upstream="db"} ${await sent('db')}\n`);
});

it("follows a server's log, with the lines of closed windows and without those of other configs", async () => {
  const other = await startHttpProxy({ mcpServers: { db: { ...broken, env: { WORDS: 'of another config' } } } });
  const earlier = await startHttpProxy({ mcpServers: { db: broken } });
  for (const proxy of [other, earlier]) {
    await proxy.waitForStderr(/exited with code 3/);
    await proxy.stop();
  }
  const db = await puppet();
  const config = writeConfig({ mcpServers: { db: db.entry } }, earlier.configPath);
  const proxy = await startHttpServer(cliCommand(['serve', '--config', config, '--port', '0']));
  const { page, faults } = await openPage('/', proxy);
  await button(page, 'db').click();
  await button(page, 'Show log').click();
  const log = field(page, 'Log of db');
  await textOf(log).toContain(`] ${MARKUP} [redacted]`);
  await textOf(log).toMatch(/exited with code 3[^]*db is up/);
  expect(await log.innerText()).not.toContain('another config');
  db.crash();
  await textOf(log).toMatch(/db is up[^]*db is up/);
  await field(page, 'Filter the log of db').fill('IS UP');
  await textOf(log).not.toContain('exited');
  expect([await page.evaluate('window.ran'), faults]).toEqual([undefined, []]);
});

it("gives the log to the operator, and not for an admin's token or to another site", async () => {
  const proxy = await startHttpProxy({ mcpServers: { lib: (await library()).entry }, clients });
  const { page } = await openPage(`/#token=${ADMIN}`, proxy);
  await button(page, 'lib').click();
  await button(page, 'Show log').click();
  await textOf(row(page, 'lib')).toContain('Only the operator may read it');

  const { url } = JSON.parse((await runCli(['dashboard', '--no-browser'])).stdout);
  const own = { authorization: `Bearer ${url.split('#token=')[1]}` };
  const ask = async (base: string, headers = {}) =>
    (await fetch(new URL('/api/log?server=lib', base), { headers })).status;
  const statuses = [ask(proxy.url), ask(url), ask(url, { ...own, 'sec-fetch-site': 'cross-site' }), ask(url, own)];
  expect(await Promise.all(statuses)).toEqual([401, 401, 403, 200]);
});
