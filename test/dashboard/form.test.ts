import { existsSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { SECRET } from '../admin/library.js';
import { gate, type Handler, nodeScript, puppet, startHttpProxy, tempDir, textResult, tool } from '../support/index.js';
import { button, field, region, result, textOf, useBrowser } from './browser.js';

const openPage = useBrowser(async () => {});

const string = { type: 'string' };
const object = (properties: object, required: string[] = []) => ({ type: 'object', properties, required });

/** Opens the form of a server's only tool. `sent` gives the arguments of its calls, as they were on the wire. */
async function openTool(inputSchema: object, answer: Handler = () => textResult('done'), options = {}) {
  const server = await puppet({
    handlers: { 'tools/list': () => ({ tools: [tool('run', { inputSchema })] }), 'tools/call': answer },
  });
  const proxy = await startHttpProxy({ mcpServers: { db: { ...server.entry, env: { API_TOKEN: SECRET } } } });
  const { page, faults } = await openPage('/#tools?tool=db__run', proxy, options);
  await button(page, 'Call').waitFor();
  const sent = () =>
    server.requests('tools/call').map(({ text }) => /"arguments":(.*?)(,"_meta".*|}})$/.exec(text)![1]);
  return { page, faults, server, proxy, sent };
}

async function openFileTool(name: string) {
  const folder = realpathSync(tempDir());
  const fs = nodeScript('node_modules/@modelcontextprotocol/server-filesystem/dist/index.js', folder);
  const proxy = await startHttpProxy({ mcpServers: { fs } });
  return { folder, ...(await openPage(`/#tools?tool=fs__${name}`, proxy)) };
}

it('sends the same arguments after they were edited as JSON and shown in the form again', async () => {
  const { page, sent } = await openTool(
    object({ path: string, dryRun: { type: 'boolean' }, size: { type: 'integer' } }),
  );
  const json = '{"path":7,"dryRun":true,"size":1234567890123456789,"extra":{"a":[1.10,null,""]}}';
  await field(page, 'path').fill('a');
  await button(page, 'Edit as JSON').click();
  await field(page, 'Arguments').fill(json);
  await button(page, 'Back to the form').click();
  await button(page, 'Call').click();
  await textOf(result(page)).toContain('done');
  expect(sent()).toEqual([json]);
  expect(await field(page, 'dryRun').inputValue()).toBe('true');
  await textOf(region(page, 'Tool')).toMatch(/path\s+string, as JSON[^]*extra\s+.*not in the schema/);
});

it('keeps text that is not one JSON value from being sent, or from changing views', async () => {
  const { page, sent } = await openTool(object({ size: { type: 'number' }, force: { type: 'boolean' } }));
  await field(page, 'size').fill('1, "force": true');
  for (const name of ['Edit as JSON', 'Call']) await button(page, name).click();
  await textOf(region(page, 'Tool')).toContain('Enter a number');
  await field(page, 'size').fill('1');
  await button(page, 'Edit as JSON').click();
  await field(page, 'Arguments').fill('{"force":false,"force":true}');
  for (const name of ['Back to the form', 'Call']) await button(page, name).click();
  await textOf(region(page, 'Tool')).toContain('Duplicate key');
  expect([await result(page).count(), sent()]).toEqual([0, []]);
});

it('stops at a required text that is untouched, and sends an empty one only when told to', async () => {
  const { page, folder } = await openFileTool('write_file');
  const path = join(folder, 'notes.txt');
  writeFileSync(path, 'precious');
  await field(page, 'path').fill(path);
  await button(page, 'Call').click();
  await page.getByText(/This is required|nswered in/).waitFor();
  expect(readFileSync(path, 'utf8')).toBe('precious');
  await page.keyboard.type('one\ntwo');
  await button(page, 'Call').click();
  await expect.poll(() => readFileSync(path, 'utf8')).toBe('one\ntwo');
  await textOf(result(page)).toContain('Successfully wrote');
  await field(page, 'content').fill('');
  await button(page, 'Set empty: content').click();
  await button(page, 'Call').click();
  await expect.poll(() => readFileSync(path, 'utf8')).toBe('');
});

it('takes Enter in a path for a call, not for a line break', async () => {
  const { page, folder } = await openFileTool('create_directory');
  await field(page, 'path').fill(join(folder, 'newdir'));
  await page.keyboard.press('Enter');
  expect(await field(page, 'path').inputValue()).toBe(join(folder, 'newdir'));
  await textOf(result(page)).toContain('Successfully created');
  expect(existsSync(join(folder, 'newdir'))).toBe(true);
  await field(page, 'path').fill('pasted\n');
  await textOf(region(page, 'Tool')).toContain('ends with white space');
});

it.each(['Call', 'size', 'path'])('calls once while Enter is held on %s', async (name) => {
  const schema = object({ path: string, size: { type: 'number' } });
  const { page, sent } = await openTool(schema, ({ arguments: { size } }) => textResult(`did ${size}`));
  await field(page, 'size').fill('1');
  await button(page, name).or(field(page, name)).focus();
  for (const _ of [1, 2, 3]) {
    await page.keyboard.down('Enter');
    await textOf(result(page)).toContain('did 1');
  }
  await page.keyboard.up('Enter');
  await field(page, 'size').fill('2');
  await button(page, 'Call').click();
  await textOf(result(page)).toContain('did 2');
  expect(sent()).toEqual(['{"size":1}', '{"size":2}']);
});

it('shows the progress and the result of a call that went on while another view was open', async () => {
  const held = gate();
  const { page, sent } = await openTool(object({ path: string }), async ({ _meta }, { notify }) => {
    const progress = { progress: 3, total: 10, message: `copying for ${SECRET}` };
    notify('notifications/progress', { progressToken: _meta?.progressToken, ...progress });
    await held.opened;
    return textResult('copied');
  });
  await field(page, 'path').fill('a');
  await button(page, 'Call').click();
  await expect.poll(sent).toHaveLength(1);
  await page.getByRole('link', { name: 'Overview' }).click();
  await region(page, 'Upstreams').waitFor();
  await page.goBack();
  expect(await field(page, 'path').inputValue()).toBe('a');
  await textOf(result(page)).toContain('3 of 10 · copying for [redacted]');
  held.open();
  await textOf(result(page)).toMatch(/ok[^]*copied/);
});

it.each(['cancel', 'reload', 'crash', 'restart'])('says that a call may still have run after a %s', async (event) => {
  const { page, sent, server, proxy } = await openTool(object({ path: string }), () => gate().opened);
  await field(page, 'path').fill('a');
  await button(page, 'Call').click();
  await expect.poll(sent).toHaveLength(1);
  const restart = new URL('/api/restart', proxy.url).href;
  if (event === 'crash') server.crash();
  else if (event === 'restart') await page.request.post(restart, { data: { server: 'db' } });
  else await (event === 'reload' ? page.reload() : button(page, 'Cancel').click());
  await textOf(region(page, 'Tool')).toMatch(/db__run {"path": "a"}[^]*may still have run/);
  expect([await field(page, 'path').inputValue(), sent().length]).toEqual(['a', 1]);
});

it('blanks a secret in a blob, and in its download', async () => {
  const blob = (text: string) => ({ type: 'resource', resource: { uri: 'a://env', blob: btoa(text) } });
  const { page } = await openTool(object({}), () => ({ content: [blob(`key=${SECRET}`), blob(`\xff\0${SECRET}`)] }));
  await button(page, 'Call').click();
  await textOf(result(page)).toMatch(/is blanked out[^]*key=\[redacted\]/);
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByText('Download', { exact: true }).last().click(),
  ]);
  expect(readFileSync(await download.path(), 'utf8')).toBe('[redacted]');
});

it("follows a change of the tool's schema, and keeps what was entered in sight", async () => {
  const { page, server, sent } = await openTool(object({ path: string, from: string }));
  await field(page, 'from').fill('a');
  server.handlers['tools/list'] = () => ({
    tools: [tool('run', { inputSchema: object({ path: string, into: string }) })],
  });
  server.listChanged('tools');
  await textOf(region(page, 'Tool')).toMatch(/has changed this tool[^]*into[^]*from\s+.*not in the schema/);
  await button(page, 'Remove: from').click();
  await field(page, 'into').fill('b');
  await button(page, 'Call').click();
  await expect.poll(sent).toEqual(['{"into":"b"}']);
});

it('edits a file through the fields of a nested argument', async () => {
  const { page, folder, faults } = await openFileTool('edit_file');
  const path = join(folder, 'notes.txt');
  writeFileSync(path, 'one two');
  await field(page, 'path').fill(path);
  await textOf(region(page, 'Tool')).toContain('array of { oldText, newText }');
  await field(page, 'oldText').fill('one');
  await field(page, 'newText').fill('1');
  for (const _ of [2, 3]) await button(page, 'Add to edits').click();
  await field(page, 'oldText').last().fill('two');
  await field(page, 'newText').last().fill('2');
  await button(page, 'Call').click();
  await textOf(page.getByRole('group', { name: 'edits 2' })).toContain('This is required');
  await button(page, 'Remove: edits 2').click();
  await button(page, 'Call').click();
  await textOf(result(page)).toContain('+1 2');
  expect([readFileSync(path, 'utf8'), faults]).toEqual(['1 2', []]);
});

it('shows bounds, formats, choices, unions, maps, a root allOf and a recursive schema', async () => {
  const { page, sent, faults } = await openTool({
    type: 'object',
    allOf: [
      object({ limit: { type: 'integer', minimum: 1, maximum: 50 }, since: { ...string, format: 'date' } }, ['limit']),
      { $ref: '#/$defs/More' },
    ],
    $defs: {
      Node: object({ name: string, child: { $ref: '#/$defs/Node' } }, ['name']),
      More: object({
        order: { oneOf: [{ const: 'a', title: 'Ascending' }, { const: 'd' }] },
        to: {
          oneOf: [
            object({ via: { const: 'mail' }, address: string }, ['via', 'address']),
            object({ via: { const: 'sms' }, phone: string }, ['via', 'phone']),
          ],
        },
        id: { type: ['string', 'number'] },
        owner: { anyOf: [string, { type: 'null' }] },
        labels: { type: 'object', additionalProperties: { type: 'number' } },
        tree: { $ref: '#/$defs/Node' },
      }),
    },
  });
  await textOf(region(page, 'Tool')).toMatch(/required · at least 1 · at most 50[^]*format date/);
  await field(page, 'limit').fill('51');
  await button(page, 'Call').click();
  await textOf(region(page, 'Tool')).toContain('It must be at most 50.');
  await field(page, 'limit').fill('5');
  await field(page, 'order').selectOption({ label: 'a: Ascending' });
  await field(page, 'Form of to').selectOption({ label: '{ via: "mail", address }' });
  await field(page, 'address').fill('dropped with its branch');
  await field(page, 'Form of to').selectOption({ label: '{ via: "sms", phone }' });
  await field(page, 'phone').fill('007');
  await field(page, 'Form of id').selectOption({ label: 'number' });
  await page.getByRole('textbox', { name: 'id', exact: true }).fill('8');
  await button(page, 'Set null: owner').click();
  await field(page, 'New key of labels').fill('weight');
  await page.keyboard.press('Enter');
  await field(page, 'weight').fill('1.50');
  await field(page, 'name').fill('top');
  await button(page, 'Fill in: child').click();
  await field(page, 'name').last().fill('below');
  for (const name of ['Edit as JSON', 'Back to the form']) await button(page, name).click();
  expect(await field(page, 'phone').inputValue()).toBe('007');
  await button(page, 'Call').click();
  await textOf(result(page)).toContain('done');
  expect([...sent(), ...faults]).toEqual([
    '{"limit":5,"order":"a","to":{"via":"sms","phone":"007"},"id":8,"owner":null,"labels":{"weight":1.50},' +
      '"tree":{"name":"top","child":{"name":"below"}}}',
  ]);
});

it("keeps names whole on a phone, and an error's data in sight below long arguments", async () => {
  const long = 'A rather long sentence that goes on. '.repeat(20);
  const data = { retryAfter: 30, key: SECRET };
  const { page } = await openTool(
    object({ content: { ...string, default: long, title: long } }),
    () => Promise.reject(Object.assign(new Error('Too many'), { data })),
    { viewport: { width: 390, height: 700 } },
  );
  expect((await page.locator('label').boundingBox())!.height).toBeLessThan(25);
  await field(page, 'content').fill(long.repeat(30));
  await button(page, 'Call').click();
  await textOf(result(page)).toMatch(/Too many[^]*"retryAfter": 30,\s+"key": "\[redacted\]"/);
  await expect.poll(async () => (await page.getByRole('alert').boundingBox())!.y).toBeLessThan(650);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(390);
});
