import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { expect, it, vi } from 'vitest';
import { ADMIN, MARKUP, SECRET, USER } from '../admin/library.js';
import {
  connect,
  type HttpProxy,
  type Puppet,
  puppet,
  startHttpProxy,
  type TestClient,
  textResource,
  textResult,
  tool,
  writeConfig,
} from '../support/index.js';
import { runOnTerminal } from '../cli/terminal.js';
import { freePort } from '../support/unruly.js';
import { button, region, row, textOf, useBrowser } from './browser.js';

const LONG_NAME = 'google_drive_personal_and_shared_folders';
const REASON = `${'The row was looked for in every table. '.repeat(8)}No user 999 ${MARKUP}`;

let proxy: HttpProxy;
let config: any;
let client: TestClient;
let [db, gateway, crashing]: Puppet[] = [];

const openPage = useBrowser(async () => {
  db = await puppet({
    handlers: {
      'tools/list': () => ({ tools: [tool('update')] }),
      'tools/call': ({ arguments: { user } }) =>
        user === 999 ? { ...textResult(`${REASON} ${SECRET}`), isError: true } : textResult('done'),
      'resources/read': ({ uri }) => textResource(uri, 'row'),
    },
  });
  gateway = await puppet({ transport: 'http' });
  crashing = await puppet();
  const slow = await puppet({
    era: 'modern',
    transport: 'http',
    handlers: { 'resources/read': ({ uri }) => sleep(1100, textResource(uri, 'late')) },
  });
  const [pipe, port] = ((await puppet()).entry as any).args;
  const holdsPort = `net.createServer().listen(${await freePort()}, '127.0.0.1', () => import('${pathToFileURL(pipe).href}')).unref()`;
  config = {
    mcpServers: {
      db: { ...db.entry, env: { API_TOKEN: SECRET }, cache: [{ match: '*', ttl: '1h' }] },
      slow: slow.entry,
      crashing: { ...crashing.entry, isolation: 'shared' },
      [LONG_NAME]: { ...gateway.entry, prefix: 'drive', pingInterval: '250ms', isolation: 'shared' },
      single: { command: process.execPath, args: ['-e', holdsPort, 'pipe', port] },
    },
    clients: {
      ops: { token: ADMIN, admin: true, servers: ['slow'] },
      ci: { token: USER, servers: ['db', 'slow', LONG_NAME] },
      ada: { token: `${USER}-2`, servers: ['single'] },
    },
  };
  proxy = await startHttpProxy(config);
  await vi.waitUntil(() => metric('upstream_state{upstream="single",state="up"}'), 20_000);
  client = await connect(proxy, { headers: bearer(USER) });
});

const bearer = (token: string) => ({ authorization: `Bearer ${token}` });
const open = (options = {}) => openPage(`/#token=${ADMIN}`, proxy, options);
const post = (action: string, body: object, token = ADMIN) =>
  fetch(new URL(`/api/${action}`, proxy.url), {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...bearer(token) },
    body: JSON.stringify(body),
  });

async function metric(name: string) {
  const text = await (await fetch(new URL('/metrics', proxy.url), { headers: bearer(ADMIN) })).text();
  return Number(text.split(`\nmcp_federate_${name} `)[1]?.split('\n')[0]);
}

it('counts a failed tool call as failed, with all its reason, and times slow reads as they were', async () => {
  const { page, faults } = await open();
  await Promise.all([1, 2, 3, 4].map((id) => client.read(`mcp://slow/a://${id}`)));
  await client.call('db__update', { user: 999 });
  const requests = region(page, 'Recent requests');
  await page.getByLabel('Filter requests').fill('no user 999');
  await textOf(requests.locator('tbody')).toContain(`${REASON} [redacted]`);
  expect(await requests.locator('.reason').evaluate((it: any) => it.scrollWidth <= it.clientWidth)).toBe(true);
  await textOf(row(page, 'db')).toMatch(/1 tool\s+1\s+1\s/);
  expect(await metric('requests_total{upstream="db",method="tools/call",outcome="error"}')).toBe(1);

  const { recent } = (await (await fetch(new URL('/api/status', proxy.url), { headers: bearer(ADMIN) })).json()) as any;
  const slowest = Math.max(...recent.filter(({ upstream }: any) => upstream === 'slow').map(({ ms }: any) => ms));
  const shown = Number(/([\d.]+) s/.exec(await row(page, 'slow').innerText())?.[1]) * 1000;
  expect(Math.abs(shown / slowest - 1)).toBeLessThan(0.1);

  await button(page, 'Pause').click();
  for (const name of ['Tools', 'Overview']) await page.getByRole('link', { name }).click();
  await button(page, 'Resume').waitFor();
  expect([await page.getByLabel('Filter requests').inputValue(), faults]).toEqual(['no user 999', []]);
});

it('says who holds which connection, and restarts a server for an admin only', async () => {
  await client.call('db__update');
  const { page } = await open();
  await button(page, 'db').click();
  await textOf(page.getByLabel('Connections to db')).toMatch(/up test-client of ci · .* has called tools/);
  const { link } = db!.requests('tools/call').at(-1)!;
  expect((await post('restart', { server: 'db' }, USER)).status).toBe(403);
  expect((await post('restart', { server: 'none' })).status).toBe(422);
  await button(row(page, 'db'), 'Restart').dblclick();
  await textOf(row(page, 'db')).toContain('This ends the state of 1 connection');
  expect(db!.isOpen(link)).toBe(true);
  await button(page, 'Restart anyway').click();
  await textOf(row(page, 'db')).toContain('It has started');
  expect(db!.isOpen(link)).toBe(false);
  await expect(client.call('db__update')).rejects.toThrow(/state .* is lost/);
  expect(await client.call('db__update')).toMatchObject(textResult('done'));
  expect(await metric('upstream_health{upstream="db",health="healthy"}')).toBe(1);
});

it('purges what was typed, once, and keeps every count across an edit', async () => {
  const { page } = await open();
  for (const id of [1, 1, 2, 3]) await client.read(`mcp://db/a://${id}`);
  await page.getByLabel('URIs to purge').press('Enter');
  await textOf(region(page, 'Cache')).toContain('Type a glob');
  await page.getByLabel('URIs to purge').fill('a://1 ');
  await button(page, 'Purge').dblclick({ delay: 50 });
  await textOf(region(page, 'Cache')).toMatch(/in memory\s+2[^]*Purged 1 entry/);

  const restarts = await metric('upstream_restarts_total{upstream="db"}');
  config.mcpServers.db.env.EDITED = '1';
  writeConfig(config, proxy.configPath);
  await textOf(region(page, 'Cache')).toMatch(/in memory\s+0/);
  await textOf(row(page, 'db')).toContain('25%');
  expect(await metric('cache_reads_total{upstream="db",result="hit"}')).toBe(1);
  expect(await metric('upstream_restarts_total{upstream="db"}')).toBe(restarts);
});

it('calls a server failing while it answers 502, opens its row each time, and fits it on a phone', async () => {
  const { page } = await open({ viewport: { width: 390, height: 500 } });
  for (const _ of [1, 2]) {
    gateway!.intercept = (_message, response) => response.writeHead(502).end();
    await textOf(row(page, LONG_NAME)).toMatch(/failing[^]*The last \d+ pings failed: .*502/);
    await button(page, LONG_NAME).click();
    await textOf(row(page, LONG_NAME)).not.toContain('502');
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(390);
    gateway!.intercept = undefined;
    await textOf(row(page, LONG_NAME)).toMatch(/\sup\s/);
  }

  gateway!.intercept = ({ method }, response) => method === 'resources/read' && response.writeHead(502).end();
  for (const _ of [1, 2, 3]) await client.call('read_resource', { uri: 'mcp://drive/a://1' });
  await textOf(row(page, LONG_NAME)).toMatch(/failing\s+3\s+3\s[^]*The last 3 requests failed: .*502/);
  expect(await metric(`upstream_health{upstream="${LONG_NAME}",health="failing"}`)).toBe(1);
  await region(page, 'Cache').scrollIntoViewIfNeeded();
  await page.getByRole('link', { name: '1 of 5 upstreams failing' }).click();
  await textOf(page.locator('.upstreams tbody:first-of-type :focus')).toBe(LONG_NAME);
});

it("shows crashes, one caller's failing connection and a refused config, as do status and the metrics", async () => {
  const { page, faults } = await open();
  for (const crashes of [1, 2]) {
    await expect.poll(() => metric('upstream_state{upstream="crashing",state="up"}')).toBe(1);
    crashing!.crash();
    await expect.poll(() => metric('upstream_recent_crashes{upstream="crashing"}')).toBe(crashes);
  }
  await textOf(row(page, 'crashing')).toContain('unstable');

  await connect(proxy, { headers: bearer(`${USER}-2`) });
  await textOf(row(page, 'single')).toMatch(/down[^]*1 of its 2 connections is failing: that of ada[^]*EADDRINUSE/);
  expect(await metric('upstream_state{upstream="single",state="down"}')).toBe(1);

  writeConfig(JSON.stringify(config).replace(`"${USER}"`, `"${USER}-new" oops`), proxy.configPath);
  await textOf(page.getByRole('alert')).toMatch(/refused. The one before it still runs[^]*config\.json/);
  expect(await page.content()).not.toContain(USER);
  expect(await metric('config_rejected')).toBe(1);
  const { screen } = await runOnTerminal(['status', '--url', proxy.url, '--token', ADMIN]);
  for (const line of [
    /config was refused/,
    /crashing +unstable/,
    /crashed 2 times/,
    /single +clients of ada +down/,
    /EADDRINUSE/,
  ]) {
    expect(screen).toMatch(line);
  }
  writeConfig(config, proxy.configPath);
  await page.getByRole('alert').waitFor({ state: 'detached' });
  expect(faults).toEqual([]);
});
