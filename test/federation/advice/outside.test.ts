import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { givenInArguments, isGivenFolder } from '../../../src/federation/advice/outside.js';
import { puppet, type PuppetOptions, runCli, tempDir, textResource, textResult, tool } from '../../support/index.js';
import { openWindow } from '../../windows/setup.js';

function project() {
  const folder = tempDir();
  mkdirSync(join(folder, 'public/img'), { recursive: true });
  writeFileSync(join(folder, 'Makefile'), '');
  return folder;
}

it('tells arguments that name something on this machine from those that do not', () => {
  const folder = project();
  const given = (value: any) => givenInArguments({ a: [value] }, undefined, folder);
  const local = ['/etc/x', '~/x', '.', '../x', 'C:\\x', 'file:///x', 'src/gone.ts', 'Makefile', 'public/img'];
  for (const value of [...local, 'http://localhost:3000/a', { repoPath: 'x' }, { file_name: 'x' }, { cwd: 'x' }]) {
    expect([value, given(value)]).toEqual([value, 'local']);
  }
  for (const value of ['public', 'public.orders', '%total%', 'ada/shop', '/* a */ SELECT 1', '', { profile: 'x' }]) {
    expect([value, given(value)]).toEqual([value, undefined]);
  }
  expect(givenInArguments({ path: 'src/a.ts' }, undefined, undefined)).toBeUndefined();
});

it('finds a folder in any part of a config', () => {
  const folder = project();
  const given = (more: object) => isGivenFolder({ type: 'stdio', command: 'x', args: [], env: {}, ...more }, folder);
  const args = ['.', 'public', `--root=${folder}`, `${folder}:/data`, `type=bind,src=${folder},dst=/data`];
  expect([...args.map((one) => ({ args: [one] })), { env: { A: folder } }, { cwd: folder }].every(given)).toBe(true);
  expect(given({ args: ['Makefile', '', '--dsn', 'postgres://db/shop', 'sqlite:///'], env: { A: 'public' } })).toBe(
    false,
  );
});

it('proposes a slow search, and nothing whose answers an editor, a shell or a browser changes', async () => {
  const folder = project();
  const annotations = { readOnlyHint: true };
  const tools = [
    ...['search', 'head', 'read'].map((name) => tool(name, { annotations })),
    tool('log', { annotations, inputSchema: { type: 'object', properties: { path: {} } } }),
    tool('set'),
  ];
  const server = (options: PuppetOptions = {}) =>
    puppet({
      ...options,
      handlers: {
        'tools/list': () => ({ tools }),
        'resources/read': ({ uri }) => sleep(400, textResource(uri, 'same')),
        'tools/call': async ({ arguments: args, inputResponses }, { ask }) => {
          if (!args?.roots || inputResponses) return sleep(400, textResult('same'));
          if (options.era !== 'modern') return ask('roots/list').then(() => textResult('asked'));
          return { resultType: 'input_required', inputRequests: { roots: { method: 'roots/list' } } };
        },
      },
    });
  const names = ['db', 'git', 'browser', 'files', 'legacy', 'modern'];
  const servers = await Promise.all(names.map((name) => server(name === 'modern' ? { era: 'modern' } : {})));
  const mcpServers: any = Object.fromEntries(names.map((name, at) => [name, servers[at]!.entry]));
  mcpServers.files.args.push(folder);
  const env = { MCP_FEDERATE_HOME: tempDir() };
  const roots = { capabilities: { roots: {} }, handlers: { 'roots/list': () => ({ roots: [] }) } };
  const window = await openWindow({ mcpServers }, { env, cwd: folder, ...roots });
  await Promise.all([
    window.call('db__set', { sql: 'INSERT INTO orders VALUES (1)' }),
    window.call('git__set', { to: folder }),
    window.call('browser__set', { to: 'https://shop.example' }),
    ...['legacy', 'modern'].map((name) => window.call(`${name}__read`, { roots: true })),
  ]);
  for (let round = 0; round < 4; round++) {
    await Promise.all([
      ...names.map((name) => window.call(`${name}__search`, { schema: 'public' })),
      window.call('db__head'),
      window.call('db__read', { name: 'Makefile' }),
      window.call('db__log', { count: 5 }),
      window.read('mcp://db/file:///notes.md'),
    ]);
  }
  await window.close();
  const advice = JSON.parse((await runCli(['tune', '--config', window.proxy.configPath], { env })).stdout);
  const rules = advice.servers.flatMap(({ name, rules: own }: any) => own.map(({ rule }: any) => [name, rule]));
  expect(rules).toEqual([['db', { tools: ['search'], ttl: '1m' }]]);
});
