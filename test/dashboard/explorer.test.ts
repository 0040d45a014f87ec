import { readFileSync } from 'node:fs';
import type { Page } from 'playwright-core';
import { expect, it } from 'vitest';
import { MARKUP } from '../admin/library.js';
import {
  gate,
  type HttpProxy,
  type Puppet,
  puppet,
  startHttpProxy,
  textResource,
  textResult,
  tool,
} from '../support/index.js';
import { button, region, result, textOf, useBrowser } from './browser.js';

const PASSWORD = 'postgres';
const base64 = (text: string) => Buffer.from(text).toString('base64');
const CONTENTS: Record<string, object> = {
  'postgres://main/schema/': { mimeType: 'text/markdown', text: 'Runs on postgres.\r\n' },
  'a://blob': { mimeType: 'text/csv', blob: base64('größe,1') },
  'a://void': { text: '' },
  'a://torn': { mimeType: 'image/png', blob: base64('\0') },
};
const inputSchema = {
  type: 'object',
  required: ['id'],
  properties: {
    id: { type: 'integer', description: MARKUP },
    note: { anyOf: [{ type: 'string' }, { type: 'null' }], default: PASSWORD },
    colour: { $ref: '#/$defs/Colour' },
    engine: { type: 'string', enum: [PASSWORD, 'sqlite'] },
    force: { type: 'boolean' },
    tags: { type: 'array' },
    unused: { type: 'string' },
  },
  $defs: { Colour: { enum: ['red', 7] } },
};

let proxy: HttpProxy;
let [db, late]: Puppet[] = [];
const slowRead = gate();

const openPage = useBrowser(async () => {
  db = await puppet({
    handlers: {
      'resources/list': () => ({
        resources: [
          ...Object.entries(CONTENTS).map(([uri, { mimeType }]: any) => ({
            uri,
            name: /(\w+)\/?$/.exec(uri)![1],
            mimeType,
          })),
          ...Array.from({ length: 120 }, (_, at) => ({ uri: `a://rows/${at}`, name: `row ${at}` })),
        ],
      }),
      'resources/templates/list': () => ({
        resourceTemplates: [{ uriTemplate: 'a://files/{+path}{?tag*}', name: 'file' }],
      }),
      'resources/read': async ({ uri }) => {
        if (uri.endsWith('slow')) await slowRead.opened;
        return uri in CONTENTS ? { contents: [{ uri, ...CONTENTS[uri] }] } : textResource(uri, `Text of ${uri}`);
      },
      'completion/complete': () => Promise.reject(new Error('The index is locked')),
      'tools/list': () => ({ tools: [tool('save', { inputSchema }), tool('drop')] }),
      'tools/call': ({ arguments: { id } }) => ({ ...textResult(`${MARKUP} on ${PASSWORD}`), isError: id === 0 }),
    },
  });
  late = await puppet({
    transport: 'http',
    handlers: { 'resources/list': () => ({ resources: [{ uri: 'b://1', name: 'latecomer' }] }) },
  });
  late.intercept = (_message, response) => response.writeHead(503).end();
  proxy = await startHttpProxy({
    mcpServers: { db: { ...db.entry, env: { DB_PASSWORD: PASSWORD }, deny: { tools: ['drop'] } }, late: late.entry },
  });
});

const open = (path = '/#explorer') => openPage(path, proxy, { permissions: ['clipboard-read', 'clipboard-write'] });
const pick = (page: Page, name: string) =>
  page.locator('.finder li button', { has: page.getByText(name, { exact: true }) }).click();
const heading = (page: Page) => region(page, 'Resource').getByRole('heading');

it('names the URI that it read, and keeps search and resource in its address', async () => {
  const { page, faults } = await open();
  await pick(page, 'file');
  await page.getByLabel('path').fill('slow');
  await textOf(region(page, 'Resource')).toContain('No suggestions: The index is locked');
  await button(page, 'Read').click();
  await page.getByLabel('path').fill('50%discount für alle.txt');
  slowRead.open();
  await textOf(result(page)).toMatch(/^mcp:\/\/db\/a:\/\/files\/slow\s[^]*Text of a:\/\/files\/slow$/);
  await page.getByLabel('tag 1').fill('x');
  await page.getByLabel('tag 2').fill('y z');
  await page.keyboard.press('Enter');
  const expanded = 'a://files/50%25discount%20f%C3%BCr%20alle.txt?tag=x&tag=y%20z';
  await textOf(result(page)).toContain(`Text of ${expanded}`);

  await page.getByLabel('Search resources').fill('void');
  await pick(page, 'void');
  await textOf(result(page)).toContain('It is empty');
  await page.getByLabel('URI', { exact: true }).fill('mcp://db/a://rows/7');
  await page.keyboard.press('Enter');
  await textOf(heading(page)).toBe('row 7');
  await pick(page, 'void');
  await textOf(result(page)).toContain('It is empty');
  await page.goBack();
  await page.reload();
  await textOf(result(page)).toContain('Text of a://rows/7');
  await textOf(heading(page)).toBe('row 7');
  expect(await page.getByLabel('Search resources').inputValue()).toBe('void');
  await page.evaluate('history.go(-2)');
  await textOf(result(page)).toContain(`Text of ${expanded}`);
  expect([await page.getByLabel('tag 2').inputValue(), faults]).toEqual(['y z', []]);
});

it('reads, copies and downloads the real bytes, though they hold a word that is a secret', async () => {
  const { page, faults } = await open();
  await pick(page, 'schema');
  await textOf(result(page)).toContain('Runs on postgres.');
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('Download').click()]);
  expect([download.suggestedFilename(), readFileSync(await download.path(), 'utf8')]).toEqual([
    'schema.md',
    'Runs on postgres.\r\n',
  ]);
  await result(page).getByRole('button', { name: 'Copy' }).click();
  await expect.poll(() => page.evaluate('navigator.clipboard.readText()')).toBe('mcp://db/postgres://main/schema/');
  await pick(page, 'blob');
  await textOf(result(page)).toContain('größe,1');
  await pick(page, 'torn');
  await textOf(result(page)).toContain('cannot show these bytes as image/png');
  expect(faults).toEqual([]);
});

it('pages, starts each search at the top, and refreshes when a server comes up', async () => {
  const { page } = await open('/#explorer?q=row');
  const finder = region(page, 'Resources');
  const list = finder.getByRole('list');
  for (const shown of ['1–50', '51–100']) {
    await textOf(finder).toContain(`${shown} of 120 matches`);
    await button(page, 'Next').click();
  }
  await textOf(finder).toContain('101–120 of 120');
  expect(await list.locator('[tabindex="0"]').count()).toBe(1);
  await list.getByRole('button').last().scrollIntoViewIfNeeded();
  await page.getByLabel('Search resources').fill('');
  await textOf(finder).toContain('1–50 of 125');
  expect(await list.evaluate((it: any) => it.scrollTop)).toBe(0);
  for (const [query, first] of [
    ['text/csv', 'blob'],
    ['mcp://db/a://rows/119', 'row 119'],
  ] as const) {
    await page.getByLabel('Search resources').fill(query);
    await textOf(list.locator('strong').first()).toBe(first);
  }

  await page.getByLabel('Search resources').fill('');
  await page.getByLabel('Server').selectOption('late');
  await textOf(finder).toMatch(/\b0 matches[^]*may be missing: late is failing/);
  late!.intercept = undefined;
  // Spares the wait for the next attempt.
  await fetch(new URL('/api/restart', proxy.url), {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: '{"server":"late"}',
  });
  await textOf(list).toContain('latecomer');
  expect(await finder.innerText()).not.toContain('missing');
});

it('keeps the place in a list across a reload and Back, recovers from a failed search, and trims a URI', async () => {
  const { page } = await open('/#explorer?q=row');
  const list = region(page, 'Resources').getByRole('list');
  const place = () => list.evaluate((it: any) => it.scrollTop);
  await list.getByRole('button').nth(40).click();
  await textOf(result(page)).toContain('Text of');
  const before = await place();
  expect(before).toBeGreaterThan(1000);
  await page.reload();
  await expect.poll(place).toBe(before);
  await button(page, 'Next').click();
  await expect.poll(place).toBe(0);
  await page.goBack();
  await expect.poll(place).toBe(before);

  await page.route('**/api/search', (route) => route.abort());
  await page.getByLabel('Search resources').fill('void');
  await textOf(region(page, 'Resources')).toContain('The search failed');
  await page.unroute('**/api/search');
  await textOf(region(page, 'Resources')).toContain('1 match');
  await page.getByLabel('URI', { exact: true }).fill(' mcp://db/a://rows/7 ');
  await page.keyboard.press('Enter');
  await textOf(result(page)).toMatch(/Text of a:\/\/rows\/7$/);
});

it("calls a tool once from its schema's form, with exact values, and shows its answer as text", async () => {
  const { page, faults } = await open('/#tools');
  await textOf(region(page, 'Tools')).toContain('1 match\n');
  await pick(page, 'db__save');
  const field = (name: string) => page.getByLabel(name, { exact: true });
  await field('id').fill('1234567890123456789');
  expect(await page.content()).not.toContain(PASSWORD);
  for (const [name, text] of Object.entries({ note: 'a "b"\nc', engine: 'sqlite', tags: '[1' })) {
    await field(name).fill(text);
  }
  await field('colour').selectOption('7');
  await field('force').selectOption('false');
  await button(page, 'Call').click();
  await field('tags').fill('[1.10]');
  await button(page, 'Call').dblclick({ delay: 50 });
  await textOf(result(page)).toMatch(/ok[^]*is blanked out[^]*<\/script> on \[redacted\]/);
  expect(db!.requests('tools/call').map(({ text }) => /"arguments":(.*?})/.exec(text)?.[1])).toEqual([
    '{"id":1234567890123456789,"note":"a \\"b\\"\\nc","engine":"sqlite","tags":[1.10],"colour":7,"force":false}',
  ]);

  await button(page, 'Edit as JSON').click();
  await field('Arguments').fill('{"id":0}');
  await button(page, 'Call').click();
  await textOf(result(page)).toMatch(/db__save {"id":0}\s+failed/);
  await page.goto(new URL('/#tools?tool=db__drop', proxy.url).href);
  await textOf(region(page, 'Tool')).toContain('No server lists a tool "db__drop" that you may call');
  expect([await page.evaluate('window.ran'), faults]).toEqual([undefined, []]);
});
