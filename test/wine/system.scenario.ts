import { closeSync, copyFileSync, existsSync, openSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { LoginFile } from '../../src/upstream/oauth/store.js';
import { HOUR, localStore, MIB } from '../cache/stores/local/stores.js';
import { runProcess, tempDir } from '../support/index.js';
import { windowsUser, withSmallDrive } from './user.js';

it('ignores case in the names of variables', async () => {
  const user = windowsUser();
  const path = `${process.env.PATH};C:\\own`;
  user.configure({
    owner: { ...user.server(), env: { TOKEN: '${github_token}', Path: path, FOLDER: '${ProgramFiles(x86)}' } },
    other: { ...user.server(), inheritEnv: ['github_*', 'extra_*'], env: { extra_b: null } },
  });
  const window = await user.open({ env: { GITHUB_TOKEN: 'a-long-secret', EXTRA_A: 'a', EXTRA_B: 'b' } });
  const [owner, other] = [JSON.parse(await window.say('owner__env')), JSON.parse(await window.say('other__env'))];
  expect(owner).toMatchObject({ TOKEN: 'a-long-secret', Path: path, FOLDER: process.env['ProgramFiles(x86)'] });
  expect(Object.keys(other).filter((name) => /^(github|extra)_/i.test(name))).toEqual(['EXTRA_A']);
  expect(other.NoDefaultCurrentDirectoryInExePath).toBe('1');
});

it("runs a program in the project's folder only if the config names it by its path", async () => {
  const user = windowsUser();
  for (const name of ['node', 'small', 'git', 'own']) user.put(`Mein Büro/${name}.cmd`, `@echo ran > ${name}.ran\r\n`);
  copyFileSync(join(process.env.SystemRoot!, 'System32/hostname.exe'), join(user.project, 'cmd.exe'));
  user.put('Mein Büro/.git/HEAD', '');
  user.put('Mein Büro/named.cmd', `@"${process.execPath}" "%~dp0..\\server.mjs"\r\n`);
  user.put('Meine Tööls/small.cmd', `@"${process.execPath}" "%~dp0server.mjs"\r\n`);
  user.put('server.mjs', user.text('Meine Tööls/server.mjs'));
  user.configure({
    node: user.server(),
    script: { command: user.put('script.mjs', `#!/usr/bin/env node\n${user.text('server.mjs')}`) },
    small: { command: 'small' },
    named: { command: './named' },
    own: { command: 'own' },
  });
  const { stdout } = await runProcess(user.command(['check'], { env: { ComSpec: undefined, COMSPEC: undefined } }));
  expect(JSON.parse(stdout).servers.map(({ name, state }: any) => state === 'up' || name)).toEqual([
    true,
    true,
    true,
    true,
    'own',
  ]);
  expect(stdout).toContain('was not found');

  await user.run(['import', user.put('client.json', { mcpServers: { db: user.server() } }), '-o', 'mcp.json']);
  expect(readdirSync(user.project).filter((name) => name.endsWith('.ran'))).toEqual([]);
});

it('takes c:\\ and C:\\ for one place', async () => {
  const user = windowsUser();
  const config = user.put('.claude.json', {
    mcpServers: { on: user.server(user.at('on.saved')), off: user.server() },
    projects: { [user.project.replaceAll('\\', '/')]: { disabledMcpServers: ['off'] } },
  });
  const listIn = async (spell: (path: string) => string) => {
    const { args } = user.command(['serve', '--config', spell(config)]);
    const window = await user.open({ args, cwd: spell(user.project) });
    const tools = await window.tools();
    await window.close();
    return tools.filter((name) => name.endsWith('__pid'));
  };
  expect(await listIn(withSmallDrive)).toEqual(['on__pid']);
  rmSync(user.at('on.saved'));
  expect(await listIn(String)).toEqual(['on__pid']);
  expect(existsSync(user.at('on.saved'))).toBe(false);
});

it('goes on answering while nobody reads its log', async () => {
  const user = windowsUser();
  user.configure({ db: user.server() });
  const window = await user.open({ args: user.command(['serve', '--log-level', 'debug']).args });
  window.proxy.child.stderr.pause();
  for (let call = 0; call < 5; call++) expect(await window.say('db__shout')).toBe('shouted');
  const exited = new Promise((done) => window.proxy.child.on('exit', done).stdin.end());
  expect(await exited).toBe(0);
  window.proxy.child.stderr.resume();
  await window.proxy.waitForStderr(/x{100}/);
});

it('lets the store be deleted while a window is open', async () => {
  const user = windowsUser();
  user.configure({ db: { ...user.server(), cache: [{ tools: ['slow'], ttl: '1h' }] } });
  const window = await user.open();
  await window.say('db__slow');
  await expect.poll(() => rmSync(user.at('.mcp-federate/store-v1'), { recursive: true, force: true })).toBeUndefined();
  expect(await (await user.open()).say('db__slow')).toBe('the same');
  expect(await window.say('db__slow')).toBe('the same');
});

it('goes on storing after several times its bound has been written', async () => {
  const store = localStore(tempDir(), MIB / 4);
  for (let n = 0; n < 50; n++) await store.put(`${n}`, Buffer.alloc(20_000), HOUR, []);
  await expect
    .poll(() => store.put('last', Buffer.alloc(20_000), HOUR, []).then(() => store.get('last')))
    .toBeDefined();
  expect(store.logged).toEqual([]);
});

it('stores a rotated token while another program has the file open', async () => {
  process.env.MCP_FEDERATE_HOME = tempDir();
  const file = new LoginFile({ url: 'http://127.0.0.1/mcp' } as any);
  const store = (access: string) => file.locked(() => file.write({ id: '', issuer: '', tokens: { access } }));
  await store('old');
  const reader = openSync(file.path, 'r');
  setTimeout(closeSync, 700, reader);
  await store('new');
  expect(readFileSync(file.path, 'utf8')).toContain('"new"');
});

it('shows examples in the quotes of cmd.exe', async () => {
  expect(await windowsUser().run(['call', '--help'])).toContain(String.raw`"{\"query\": \"profile\"}"`);
});
