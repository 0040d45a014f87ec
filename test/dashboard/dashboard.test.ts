import { once } from 'node:events';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { expect, it } from 'vitest';
import {
  connect,
  type HttpProxy,
  onCleanup,
  requireSystem,
  runCli,
  startHttpProxy,
  startStdioProxy,
  tempDir,
  type TestClient,
  upstreamStatus,
} from '../support/index.js';
import { ADMIN, broken, clients, library, MARKUP, USER } from '../admin/library.js';
import { region, textOf, useBrowser } from './browser.js';

let proxy: HttpProxy;
let client: TestClient;

const openPage = useBrowser(async () => {
  proxy = await startHttpProxy({ mcpServers: { lib: (await library()).entry, broken } });
  client = await connect(proxy);
});
const open = (path = '/', target: { url: string } = proxy, options = {}) => openPage(path, target, options);

async function choose(page: Page, name: string) {
  await region(page, 'Resources').getByRole('button', { name }).click();
  await page.getByRole('figure').waitFor();
}

it("shows a failing upstream's error and stderr unasked, as text", async () => {
  const { page, faults } = await open();
  await textOf(page.getByRole('banner')).toContain('1 of 2 upstreams failing');
  await textOf(region(page, 'Upstreams')).toMatch(/Last error, at .*3[^]*lib\s+up[^]*6 resources, 1 template/);
  await textOf(page.getByLabel('stderr of broken')).toContain(`${MARKUP} [redacted]`);
  expect([await page.evaluate('window.ran'), faults]).toEqual([undefined, []]);
});

it('follows traffic in its charts and lists, suggests a rule, and purges', async () => {
  const { page, faults } = await open();
  for (let reads = 0; reads < 4; reads++) await client.read('mcp://lib/lib://slow');
  const readings = async () => {
    await client.read('mcp://lib/lib://books/a/live');
    return (await page.locator('.readings').allTextContents()).join('|');
  };
  // At this pace the poll's reads cannot push the slow ones out of the 100 recent requests.
  await expect.poll(readings, { interval: 250 }).toMatch(/^[1-9].* a second.*\|[\d.]+ ms median.*\|100% of reads/);
  expect(await page.locator('.plot canvas').count()).toBe(3);
  await textOf(region(page, 'Cache')).toContain('{ "match": "lib://slow", "ttl": "1m" }');
  await textOf(region(page, 'Cache')).toMatch(/make it a list[^]*mcp-federate tune --write --config .*config\.json/);

  await expect(client.read('mcp://lib/lib://missing')).rejects.toThrow();
  await textOf(region(page, 'Recent requests')).toContain('No such thing for [redacted]');
  await page.getByLabel('Filter requests').fill('slow');
  await expect.poll(() => region(page, 'Recent requests').getByText('bypass').count()).toBe(4);
  expect(await region(page, 'Recent requests').innerText()).not.toContain('books');

  await page.getByLabel('URIs to purge').fill('*/live');
  await page.keyboard.press('Enter');
  await textOf(region(page, 'Cache')).toContain('Purged 1 entry.');
  expect(faults).toEqual([]);
});

it('finds a template, completes its form and reads it, by keyboard alone', async () => {
  const { page, faults } = await open();
  const { keyboard } = page;
  await region(page, 'Upstreams').waitFor();
  for (const key of ['Tab', 'Tab', 'Enter']) await keyboard.press(key);
  await region(page, 'Resources').waitFor();
  for (const _ of ['Tools', 'health', 'search']) await keyboard.press('Tab');
  await keyboard.type('book');
  await textOf(region(page, 'Resources')).toContain('1 match\n');
  for (const key of ['ArrowDown', 'Enter']) await keyboard.press(key);
  await page.getByLabel('shelf').and(page.locator(':focus')).waitFor();
  await keyboard.type('sci fi');
  await keyboard.press('Tab');
  await keyboard.type('D');
  await page.locator('option[value="Dune on sci fi"]').waitFor({ state: 'attached' });
  await keyboard.press('Enter');
  await textOf(page.getByRole('figure')).toMatch(/Text of lib:\/\/books\/sci%20fi\/D$/);
  await textOf(region(page, 'Resource')).toContain('miss');
  await keyboard.press('Enter');
  await textOf(region(page, 'Resource')).toContain('hit');
  expect(faults).toEqual([]);
});

it('previews JSON with its digits, images as images, and markup without running it', async () => {
  const { page } = await open('/#explorer');
  const figure = page.getByRole('figure');
  const imageWidth = () => figure.getByRole('img').evaluate((image: any) => image.naturalWidth);
  await choose(page, 'order');
  await textOf(figure.locator('pre')).toBe('{\n  "id": 1234567890123456789,\n  "tags": [],\n  "note": "a, \\"b\\""\n}');
  await choose(page, 'photo');
  await expect.poll(imageWidth).toBe(1);
  await choose(page, 'drawing');
  await expect.poll(imageWidth).toBe(7);
  await choose(page, 'lib://page');
  await textOf(figure.locator('pre')).toBe(MARKUP);
  expect(await page.locator('main script, main svg, main img, iframe').count()).toBe(0);
  expect(await page.evaluate('window.ran')).toBeUndefined();
  await expect(page.evaluate('document.body.innerHTML = "<b>"')).rejects.toThrow(/TrustedHTML/);

  await page.getByLabel('URI', { exact: true }).fill('mcp://lib/lib://missing');
  await page.keyboard.press('Enter');
  await textOf(page.getByRole('alert')).toContain('No such thing');
});

it('follows a dark theme and fits a phone', async () => {
  const { page } = await open('/', proxy, { colorScheme: 'dark', viewport: { width: 360, height: 700 } });
  await page.getByLabel('stderr of broken').waitFor();
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
  const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
  const dark = await background();
  await page.emulateMedia({ colorScheme: 'light' });
  expect(await background()).not.toBe(dark);
});

it('can be neither framed nor made to purge by another site', async () => {
  const site = createServer((_, response) => response.setHeader('content-type', 'text/html').end('<p>Another site'));
  onCleanup(() => site.close());
  await once(site.listen(0, '127.0.0.1'), 'listening');
  const { page } = await open('/', { url: `http://127.0.0.1:${(site.address() as AddressInfo).port}` });
  await client.read('mcp://lib/lib://books/a/kept');
  const { entries } = (await upstreamStatus(proxy, 'lib')).cache;

  const { origin } = new URL(proxy.url);
  await page.evaluate(`Promise.allSettled(['no-cors', 'cors'].map((mode) =>
    fetch('${origin}/api/purge', { method: 'POST', mode, headers: { 'content-type': 'application/json' }, body: '{}' })))`);
  expect(entries).toBeGreaterThan(0);
  expect((await upstreamStatus(proxy, 'lib')).cache.entries).toBe(entries);
  await page.setContent(`<iframe src="${origin}/"></iframe>`);
  await expect.poll(() => page.frames()[1]?.url()).toMatch(/^chrome-error:/);
});

it("asks for an admin's token, keeps it for the tab, and says when the proxy is gone", async () => {
  const own = await startHttpProxy({ mcpServers: { lib: (await library()).entry }, clients });
  const { page, status } = await open('/', own);
  const signIn = async (token: string) => {
    await page.getByLabel('Admin token').fill(token);
    await page.keyboard.press('Enter');
  };
  expect(status).toBe(401);
  await signIn('wrong');
  await textOf(page.getByRole('alert')).toContain('not valid');
  await signIn('wrong again');
  await textOf(page.getByRole('alert')).toContain('not valid. That was attempt 2');
  await signIn(USER);
  await textOf(page.getByRole('alert')).toContain('not an admin');
  await signIn(ADMIN);
  await region(page, 'Upstreams').waitFor();
  await page.getByRole('button', { name: 'Sign out' }).click();
  await signIn(ADMIN);
  await page.reload();
  await textOf(page.getByRole('banner')).toContain('1 upstream healthy');
  expect(await page.evaluate('[localStorage.length, document.cookie]')).toEqual([0, '']);

  await own.stop();
  await textOf(page.getByRole('alert')).toContain('does not answer');
  await page.setViewportSize({ width: 390, height: 300 });
  await region(page, 'Cache').scrollIntoViewIfNeeded();
  expect((await page.getByRole('alert').boundingBox())?.y).toBe(0);
});

it("opens a stdio proxy's page with a secret that is in no argument or log, and refuses all others", async () => {
  requireSystem('posix', 'a shell script as the browser, and file modes');
  const [lib, resting] = [await library(), await library()];
  const window = startStdioProxy({
    mcpServers: { lib: lib.entry, resting: { ...resting.entry, idleTimeout: '200ms' } },
  });
  await (await connect(window)).read('mcp://lib/lib://slow');
  const BROWSER = join(tempDir(), 'browser');
  writeFileSync(BROWSER, '#!/bin/sh\necho "$@" > "$0.args"', { mode: 0o700 });
  const { url } = JSON.parse((await runCli(['dashboard'], { env: { BROWSER } })).stdout);
  await expect.poll(() => readFileSync(`${BROWSER}.args`, 'utf8')).toMatch(/^file:.*\n/);
  const opened = readFileSync(`${BROWSER}.args`, 'utf8').trim();
  expect(statSync(new URL(opened)).mode & 0o777).toBe(0o600);

  const { page, faults } = await open(opened, { url });
  await textOf(page.getByRole('banner')).toContain('2 upstreams healthy, 1 sleeping');
  await textOf(region(page, 'Upstreams')).toMatch(/resting\s+sleeping[^]*6 resources/);
  expect([page.url(), faults]).toEqual([new URL('/', url).href, [opened]]);

  const secret = url.split('#token=')[1];
  const ask = (path: string, token?: string, more = {}) =>
    fetch(new URL(path, url), {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }), ...more },
      body: '{"uri":"mcp://lib/lib://slow"}',
    });
  const answers = await Promise.all([
    ...['/', '/api/status', '/metrics', '/readyz'].map((path) => fetch(new URL(path, url))),
    ask('/api/read'),
    ask('/api/read', `${secret}x`),
    ask('/api/read', secret, { origin: 'http://127.0.0.1:1' }),
    ask('/mcp', secret),
    ask('/api/read', secret),
  ]);
  expect(answers.map(({ status }) => status)).toEqual([401, 401, 401, 401, 401, 401, 403, 404, 200]);
  const { proxies } = JSON.parse((await runCli(['status'])).stdout);
  expect(proxies[0].upstreams[0].connections).toBe(1);
  expect(opened + window.stderr() + JSON.stringify(proxies)).not.toContain(secret);
  expect(JSON.parse((await runCli(['dashboard', '--no-browser'])).stdout).url).toBe(url);
});
