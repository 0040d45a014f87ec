import { chmodSync, existsSync, lstatSync, mkdirSync, symlinkSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { requireProgram, requireSystem } from '../support/index.js';
import { starts } from '../windows/setup.js';
import { newUser, offering } from './user.js';

requireProgram('git');
const SETUP = ['setup', '--yes'];

it('gives each client its own servers at once, and takes that back byte for byte', async () => {
  const [user, git, db, otherDb] = [newUser(), await offering('log'), await offering('query'), await offering('drop')];
  const secret = { ...db.keys, env: { PASSWORD: 'dummy-pass-123' } };
  user.put('.claude.json', { numStartups: 3, mcpServers: { git: git.keys, db: secret } });
  user.put('.codex/config.toml', { model: 'm', mcp_servers: { git: git.keys, db: otherDb.keys } });
  user.put(
    '.gemini/settings.json',
    `\uFEFF{\r\n\t// mine\r\n\t"mcpServers": { "git": ${JSON.stringify(git.keys)} },\r\n}\r\n`,
  );
  user.put('.config/opencode/opencode.json', {
    mcp: { git: { type: 'local', command: [git.keys.command, ...git.keys.args] } },
  });
  const before = user.files();

  const dry = await user.run(['setup', '--dry-run']);
  expect([dry.code, user.files(), existsSync(user.at('.mcp-federate'))]).toEqual([0, before, false]);
  expect(await user.run(['setup'])).toMatchObject({ code: 2, stderr: expect.stringContaining('--yes') });
  const { code, stdout, stderr } = await user.run(SETUP);
  expect([code, stderr, stdout.includes('dummy-pass')]).toEqual([0, '', false]);
  expect(Object.keys(user.read('.mcp-federate/config.json').mcpServers).sort()).toEqual(['db', 'db-codex', 'git']);
  expect(user.text('.gemini/settings.json')).toMatch(/^\uFEFF\{\r\n\t\/\/ mine\r\n/);

  const started = [git, db, otherDb].map(starts);
  const window = await user.open('claude-code', '', { PATH: '', ANTHROPIC_API_KEY: 'dummy-key' });
  expect((await window.request('tools/list')).tools.map(({ name }: any) => name)).toEqual(['git__log', 'db__query']);
  expect([git, db, otherDb].map(starts)).toEqual(started);
  expect(await user.tools('codex')).toEqual(['db__drop', 'git__log']);
  for (const client of ['gemini', 'opencode']) expect(await user.tools(client)).toEqual(['git__log']);
  expect((await user.run(['check'])).code).toBe(0);
  expect((await user.run(SETUP)).stdout).toContain('nothing to change');

  expect((await user.run(['setup', '--undo', '--yes'])).code).toBe(0);
  expect(user.files()).toEqual(before);
});

it("keeps a project's servers to its folders and worktrees, and a server off where it was off", async () => {
  const [user, all, a, b] = [newUser(), await offering('all'), await offering('a'), await offering('b')];
  const [shop, bank] = [user.repository('shop'), user.repository('bank')];
  user.git('shop', 'worktree', 'add', '../feature');
  for (const folder of ['shop/src', 'shop2']) mkdirSync(user.at(folder));
  const projects = {
    [shop]: { mcpServers: { db: a.keys } },
    [bank]: { mcpServers: { db: b.keys }, disabledMcpServers: ['web'] },
  };
  user.put('.claude.json', { mcpServers: { web: all.keys }, projects });
  await user.run(SETUP, 'shop');
  const seen = [];
  for (const folder of ['shop', 'shop/src', 'feature', 'bank', 'shop2']) {
    seen.push((await user.tools('claude-code', folder)).join());
  }
  expect(seen).toEqual([...Array(3).fill('db__a,web__all'), 'db__b', 'web__all']);
});

describe('guards', () => {
  it('follow a name that gains an underscore for the model', async () => {
    const user = newUser();
    user.put('.claude.json', { mcpServers: { '7zip': (await offering('pack')).keys } });
    user.put('.claude/settings.json', { permissions: { ask: ['mcp__7zip__pack'], deny: ['mcp__7zip__rm*'] } });
    await user.run(SETUP);
    expect(await user.tools('claude-code')).toEqual(['_7zip__pack']);
    const { ask, deny } = user.read('.claude/settings.json').permissions;
    expect([...ask, ...deny]).toEqual(
      expect.arrayContaining(['mcp__federate___7zip__pack', 'mcp__federate___7zip__rm*']),
    );
  });

  it("are written again for the new names, in each client's way", async () => {
    const [user, git] = [newUser(), await offering('log', 'push')];
    user.put('.claude.json', { mcpServers: { git: git.keys } });
    user.put('.claude/settings.json', {
      permissions: { allow: ['mcp__git', 'Bash'], ask: ['mcp__git__push'], deny: ['mcp__*__reset'] },
    });
    user.put('.codex/config.toml', {
      mcp_servers: { git: { ...git.keys, tools: { log: { approval_mode: 'approve' } } } },
    });
    user.put('.gemini/settings.json', { mcpServers: { git: { ...git.keys, trust: true } } });
    user.put('.gemini/policies/mine.toml', {
      rule: [{ mcpName: 'git', toolName: 'push', decision: 'ask_user', priority: 900 }],
    });
    const mcp = { git: { type: 'local', command: [git.keys.command, ...git.keys.args] } };
    user.put('.config/opencode/opencode.json', { mcp, permission: { 'git_*': 'deny', git_log: 'allow', bash: 'ask' } });
    expect((await user.run(SETUP)).stdout).not.toContain('stays');
    expect(user.read('.claude/settings.json').permissions).toEqual({
      allow: ['mcp__git', 'mcp__federate__git__*', 'Bash'],
      ask: ['mcp__git__push', 'mcp__federate__git__push'],
      deny: ['mcp__*__reset'],
    });
    expect(user.read('.codex/config.toml').mcp_servers.federate.tools).toEqual({
      git__log: { approval_mode: 'approve' },
    });
    expect(user.read('.gemini/policies/mcp-federate.toml').rule).toMatchObject([
      { mcpName: 'federate', toolName: ['git__log', 'git__push'], decision: 'allow', priority: 200 },
    ]);
    expect(user.read('.gemini/policies/mine.toml').rule[1]).toEqual({
      mcpName: 'federate',
      toolName: 'git__push',
      decision: 'ask_user',
      priority: 900,
    });
    expect(Object.entries(user.read('.config/opencode/opencode.json').permission).map(String)).toEqual([
      'git_*,deny',
      'federate_git__*,deny',
      'git_log,allow',
      'federate_git__log,allow',
      'bash,ask',
    ]);
  });

  const hook = (matcher: string, command = 'true') => ({
    hooks: { PreToolUse: [{ matcher, hooks: [{ type: 'command', command }] }] },
  });
  const KEEPING: Record<string, Record<string, object | string>> = {
    'a hook': { '.claude/settings.json': hook('Bash|mcp__db__drop') },
    'a hook with a regular expression': { '.claude/settings.json': hook('^mcp__d._') },
    "a hook's script": { '.claude/settings.json': hook('*', 'sh ~/guard.sh'), 'guard.sh': 'grep -q drop && exit 2' },
    'an agent': { '.claude/agents/reader.md': '---\ndisallowedTools: mcp__db\n---\nRead.' },
    "another project's committed rule": { 'bank/.claude/settings.json': { permissions: { ask: ['mcp__db__drop'] } } },
    "a committed server's name": { 'bank/.mcp.json': { mcpServers: { db: { command: 'other' } } } },
  };
  it.each(Object.keys(KEEPING))('keep a server in the client: %s', async (name) => {
    const [user, db, web] = [newUser(), await offering('drop'), await offering('get')];
    user.put('.claude/settings.local.json', {});
    for (const [path, content] of Object.entries(KEEPING[name]!)) user.put(path, content);
    user.put('.claude.json', {
      mcpServers: { db: db.keys, web: web.keys },
      projects: { [user.repository('bank')]: {} },
    });
    expect((await user.run(SETUP)).stdout).toMatch(/stays {2}db /);
    expect(Object.keys(user.read('.claude.json').mcpServers)).toEqual(['db', 'federate']);
    expect(await user.tools('claude-code')).toEqual(['web__get']);
  });

  it('that cannot be read keep all servers', async () => {
    const [user, db] = [newUser(), await offering('drop')];
    user.put('.claude.json', { mcpServers: { db: db.keys } });
    user.put('.claude/settings.json', '{ "permissions": ');
    const before = user.files();
    expect([(await user.run(SETUP)).stdout, user.files()]).toEqual([expect.stringContaining('cannot be read'), before]);
  });
});

it('leaves what does not start, is off, is unapproved or read-only, and takes in what is new the next time', async () => {
  requireSystem('posix', 'symbolic links');
  const [user, one, two] = [newUser(), await offering('one'), await offering('two')];
  const shop = user.repository('shop');
  user.put('shop/.mcp.json', { mcpServers: { pending: two.keys } });
  user.put('dotfiles/claude.json', {
    mcpServers: { one: one.keys, gone: { command: 'no-such-program' } },
    projects: { [shop]: {} },
  });
  symlinkSync(user.at('dotfiles/claude.json'), user.at('.claude.json'));
  user.put('.codex/config.toml', { mcp_servers: { one: one.keys } });
  chmodSync(user.at('.codex/config.toml'), 0o444);
  user.put('.cursor/mcp.json', { mcpServers: { one: one.keys } });
  const { stdout } = await user.run(SETUP);
  for (const said of [/gone .*not found/, /pending .*approv/, /one .*read-only/, /setup cursor/]) {
    expect(stdout).toMatch(said);
  }
  expect([starts(two), lstatSync(user.at('.claude.json')).isSymbolicLink()]).toEqual([0, true]);

  const claude = user.read('.claude.json');
  user.put('.claude.json', { ...claude, mcpServers: { ...claude.mcpServers, two: two.keys } });
  await user.run([...SETUP, 'claude-code', 'cursor']);
  expect([await user.tools('claude-code'), await user.tools('cursor')]).toEqual([
    ['one__one', 'two__two'],
    ['one__one'],
  ]);
  await user.run(['setup', '--undo', '--yes', 'claude-code']);
  expect(Object.keys(user.read('.claude.json').mcpServers).sort()).toEqual(['gone', 'one', 'two']);
  expect(await user.tools('cursor')).toEqual(['one__one']);
});

it('add, disable, enable and remove reach every client, or the one that is named', async () => {
  const [user, one, two] = [newUser(), await offering('one'), await offering('two')];
  user.repository('shop');
  user.put('.claude.json', { mcpServers: { one: one.keys } });
  await user.run([...SETUP, 'claude-code', 'codex']);
  const after = async (...args: string[]) => {
    expect(await user.run(args, 'shop')).toMatchObject({ code: 0, stderr: '' });
    const views = [user.tools('claude-code', 'shop'), user.tools('codex', 'shop'), user.tools('codex')];
    return (await Promise.all(views)).map((names) => names.map((name) => name.slice(0, 3)).join());
  };
  expect(await after('add', 'two', '--project', '-e', 'A=b=c', '--', two.keys.command, ...two.keys.args)).toEqual([
    'one,two',
    'two',
    '',
  ]);
  expect(await after('disable', 'two', '--client', 'codex')).toEqual(['one,two', '', '']);
  expect(await after('disable', 'one')).toEqual(['two', '', '']);
  expect(await after('enable', 'one')).toEqual(['one,two', 'one', 'one']);
  expect(await after('remove', 'two')).toEqual(['one', 'one', 'one']);
  await user.run(['add', 'wiki', 'https://wiki.example/mcp', '--header', 'Authorization: Bearer x:y']);
  expect(user.read('.mcp-federate/config.json').mcpServers.wiki.headers).toEqual({ Authorization: 'Bearer x:y' });
  for (const args of [
    ['add', 'one', '--', 'x'],
    ['remove', 'onee'],
    ['add', 'x', '--client', 'nobody', '--', 'x'],
  ]) {
    expect((await user.run(args)).code).toBe(2);
  }
});

it('import names the guards that will stop matching', async () => {
  const user = newUser();
  user.put('.claude.json', { mcpServers: { git: { command: 'git-server' }, db: { command: 'db-server' } } });
  const hooks = { PreToolUse: [{ matcher: 'mcp__db__drop', hooks: [{ type: 'command', command: 'guard' }] }] };
  user.put('.claude/settings.json', { permissions: { ask: ['mcp__git__push'] }, hooks });
  const { notes } = JSON.parse((await user.run(['import', '--json'])).stdout);
  expect(notes).toEqual([
    expect.stringMatching(/ask rule "mcp__git__push" will stop matching "git".*mcp__federate__git__$/),
    expect.stringMatching(/hook for "mcp__db__drop" will stop matching "db"/),
  ]);
});
