// Set-up on a machine that has been in use for a while.
import { mkdirSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { puppet, requireProgram } from '../support/index.js';
import { toolNames } from '../windows/setup.js';
import { newUser, offering } from './user.js';

requireProgram('git');
const SETUP = ['setup', '--yes'];

it('keeps what Claude Code has for the home folder out of the projects below it', async () => {
  const [user, web, db] = [newUser(), await offering('get'), await offering('drop')];
  user.repository('shop');
  const projects = { [user.home]: { mcpServers: { db: db.keys }, disabledMcpServers: ['web'] } };
  user.put('.claude.json', { mcpServers: { web: web.keys }, projects });
  await user.run(SETUP);
  expect([await user.tools('claude-code'), await user.tools('claude-code', 'shop')]).toEqual([
    ['db__drop'],
    ['web__get'],
  ]);
});

it('gives no server to a repository inside its project', async () => {
  const [user, db] = [newUser(), await offering('drop')];
  const projects = { [user.repository('shop')]: { mcpServers: { db: db.keys } }, [user.repository('shop/vendor')]: {} };
  user.put('.claude.json', { projects });
  expect((await user.run(SETUP)).stdout).toMatch(/stays {2}db .*also be on in .*vendor/);
});

it('keeps a server off in a later worktree, also when it is removed or disabled there', async () => {
  const [user, web] = [newUser(), await offering('get')];
  user.put('.claude.json', {
    mcpServers: { web: web.keys },
    projects: { [user.repository('shop')]: { disabledMcpServers: ['web'] } },
  });
  await user.run(SETUP);
  user.git('shop', 'worktree', 'add', '../later');
  expect(await user.tools('claude-code', 'later')).toEqual([]);
  for (const args of [
    ['disable', 'web', '--client', 'claude-code'],
    ['remove', 'web'],
  ]) {
    expect((await user.run(args, 'shop')).code).toBe(0);
    expect(await user.tools('claude-code', 'shop')).toEqual([]);
  }
});

describe('a server stays for', () => {
  const hooks = (event: string, matcher: string) => ({
    [event]: [{ matcher, hooks: [{ type: 'command', command: 'false' }] }],
  });
  const CASES: Record<string, (keys: object) => Record<string, object>> = {
    "a part of a name in Gemini CLI's hook": (db) => ({
      '.gemini/settings.json': { mcpServers: { db }, hooks: hooks('BeforeTool', 'db_drop') },
    }),
    'policies outside the usual folder': (db) => ({
      '.gemini/settings.json': { mcpServers: { db }, policyPaths: ['~/rules'] },
    }),
    "a hook in Codex's spelling": (db) => ({
      '.codex/config.toml': { mcp_servers: { db } },
      '.codex/hooks.json': { hooks: hooks('PreToolUse', '^mcp__.{2}__drop_all$') },
    }),
  };
  it.each(Object.keys(CASES))('%s', async (name) => {
    const [user, db] = [newUser(), await offering('drop-all')];
    for (const [path, content] of Object.entries(CASES[name]!(db.keys))) user.put(path, content);
    expect((await user.run(SETUP)).stdout).toMatch(/stays {2}db /);
  });
});

it("does not hand an earlier run's approvals to another project's server of that name", async () => {
  const [user, first, second] = [newUser(), await offering('drop'), await offering('drop')];
  const trusted = { trust_level: 'trusted' };
  user.put('.codex/config.toml', {
    projects: { [user.repository('shop')]: trusted, [user.repository('bank')]: trusted },
  });
  user.put('shop/.codex/config.toml', {
    mcp_servers: { db: { ...first.keys, default_tools_approval_mode: 'approve' } },
  });
  expect((await user.run(SETUP)).stdout).toMatch(/moves {2}db /);
  user.put('bank/.codex/config.toml', { mcp_servers: { db: second.keys } });
  expect((await user.run(SETUP)).stdout).toMatch(/stays {2}db .*share approvals/);
});

it("goes ahead with the other clients if one's file cannot be edited or read", async () => {
  const [user, db] = [newUser(), await offering('drop')];
  const OPENCODE = '.config/opencode/opencode.json';
  // The key that a copy of the first rule needs is taken.
  const permission = { db_drop: 'ask', federate_db__drop: { '*': 'ask' } };
  user.put(OPENCODE, { mcp: { db: { type: 'local', command: [db.keys.command, ...db.keys.args] } }, permission });
  const before = user.text(OPENCODE);
  mkdirSync(user.at('.gemini/settings.json'), { recursive: true });
  user.put('.claude.json', { mcpServers: { db: db.keys }, projects: { [user.at(OPENCODE)]: null } });
  const { code, stdout } = await user.run(SETUP);
  expect(stdout).toMatch(/Gemini CLI\n {2}skips .*cannot be read[^]*opencode\n {2}stays {2}db .*exists already/);
  expect([code, user.text(OPENCODE), await user.tools('claude-code')]).toEqual([0, before, ['db__drop']]);
});

it('prints no secret of a server that fails, or of a broken file', async () => {
  const [user, remote] = [newUser(), await puppet({ transport: 'http' })];
  remote.intercept = (_, response, request) =>
    response.writeHead(500).end(`${request.url} ${request.headers.authorization}`);
  const failing = (args: string[], env = {}) => ({
    command: process.execPath,
    args: ['-e', 'console.error(process.env.DB, process.argv.join()); process.exit(1)', '--', ...args],
    env,
  });
  const url = `${(remote.entry as { url: string }).url}/dummy-secret-0123456789abcdef?token=dummy-secret-1`;
  const mcpServers = {
    remote: { type: 'http', url, headers: { Authorization: 'Bearer dummy-secret-2' } },
    env: failing([], { DB: 'dummy-secret-3' }),
    args: failing(['--api-key', 'dummy-secret-4', 'postgres://me:dummy-secret-5@localhost/db']),
    line: { command: 'no-such-program --token dummy-secret-6' },
    address: { type: 'http', url: 'htp:/me:dummy-secret-7@localhost' },
  };
  user.put('.claude.json', { mcpServers });
  user.put('.codex/config.toml', 'token = "dummy-secret-8\n');
  const { stdout, stderr } = await user.run([...SETUP, 'claude-code', 'codex']);
  expect(stdout.match(/stays/g)).toHaveLength(5);
  expect(stdout + stderr).not.toContain('dummy-secret');
});

it('an open window follows add, disable, enable and remove', async () => {
  const [user, one] = [newUser(), await offering('a')];
  await user.run([...SETUP, 'claude-code']);
  const window = await user.open('claude-code');
  const commands = { add: ['--', one.keys.command, ...one.keys.args], disable: [], enable: [], remove: [] };
  for (const [command, rest] of Object.entries(commands)) {
    await user.run([command, 'one', ...rest]);
    const tools = ['add', 'enable'].includes(command) ? ['one__a'] : [];
    await expect.poll(() => toolNames(window), { timeout: 15_000 }).toEqual(tools);
  }
});
