import { execFileSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parse as parseToml, stringify as toToml } from 'smol-toml';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { withProfile } from '../../src/config/sections/profiles.js';
import { proxyLaunch } from '../../src/setup/launch.js';
import { findProgram, requireProgram, tempDir } from '../support/index.js';
import { serversIn } from './clients.js';
import { newUser, OUTPUT, place, printed, run, written, ZED } from './importing.js';

let home: string;
let project: string;
beforeEach(() => void ({ home, project } = newUser()));

const one = (name: string, entry: object = { command: name }) => ({ mcpServers: { [name]: entry } });
const git = (...args: string[]) =>
  execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@example.com', ...args], {
    encoding: 'utf8',
    stdio: 'pipe',
  });

describe('in a git work tree', () => {
  requireProgram('git');
  beforeEach(() => {
    git('init');
    place(home, '.claude.json', one('db', { command: 'db', args: ['hunter2'] }));
  });

  it.each([OUTPUT, 'a [b]/#c d.json'])('git does not see %s', async (output) => {
    expect(await printed([], { output })).toContain('may hold secrets');
    expect([existsSync(output), git('status', '--porcelain')]).toEqual([true, '']);
  });

  it('nor in a linked worktree', async () => {
    const worktree = join(tempDir(), 'other');
    git('commit', '--allow-empty', '-m', 'first');
    git('worktree', 'add', worktree);
    await printed([], { output: join(worktree, OUTPUT) });
    expect(git('-C', worktree, 'status', '--porcelain')).toBe('');
  });

  it('refuses a path that git tracks', async () => {
    git('add', place(project, OUTPUT, '{}'));
    rmSync(OUTPUT);
    await expect(run()).rejects.toThrow('git tracks it');
    expect(existsSync(OUTPUT)).toBe(false);
  });
});

describe("a project's servers", () => {
  /** The servers that the printed entry would serve. */
  function served({ args }: { args: string[] }) {
    const profile = args.includes('--profile') ? args.at(-1) : undefined;
    return withProfile(loadConfig(OUTPUT), profile).servers.flatMap(({ name, unused }) => (unused ? [] : name));
  }

  it('are in no user-wide entry', async () => {
    const own = one('db', { command: 'db', env: { KEY: '${DB_KEY:-}' } });
    place(home, '.claude.json', { ...one('web'), projects: { [project]: own } });
    place(home, '.cursor/mcp.json', one('notes'));
    const [user, local, cursor] = (await run()).sources.map(({ snippet }: { snippet: string }) => JSON.parse(snippet));
    expect(served(user.mcpServers.federate)).toEqual(['web', 'notes']);
    expect(served(cursor.mcpServers.federate)).toEqual(['web', 'notes']);
    expect(cursor.mcpServers.federate.env).toEqual(proxyLaunch([]).env);
    expect(served(local.projects[project].mcpServers.federate)).toEqual(['web', 'db', 'notes']);
  });

  it("are in no other project's entry", async () => {
    const { sources } = await run(...['shop', 'blog'].map((name) => place(home, `${name}/.mcp.json`, one(name))));
    const entries = sources.map(({ snippet }: { snippet: string }) => JSON.parse(snippet).mcpServers.federate);
    expect(entries.map(served)).toEqual([['shop'], ['blog']]);
  });

  it('are off until the client would run them', async () => {
    place(project, '.mcp.json', one('pending'));
    place(project, '.gemini/settings.json', one('untrusted'));
    const { notes } = await run();
    expect(written()).toMatchObject({ pending: { disabled: true }, untrusted: { disabled: true } });
    expect(notes).toEqual([expect.stringContaining('pending approval'), expect.stringContaining('does not trust')]);
  });

  it("keep the top folder's denials when imported from a subfolder", async () => {
    place(project, '.mcp.json', one('db'));
    place(project, '.claude/settings.json', { permissions: { deny: ['mcp__db__drop'] } });
    place(project, 'sub/README', '');
    process.chdir('sub');
    await run();
    expect(written().db.deny).toEqual({ tools: ['drop'] });
  });

  it('are found from a subfolder, merged as the client does', async ({ skip }) => {
    skip(!findProgram('git'), 'git is not installed');
    git('init');
    const base = { mcp_servers: { db: { command: 'db', args: ['--write'] } } };
    place(home, '.codex/config.toml', toToml({ ...base, projects: { [project]: { trust_level: 'trusted' } } }));
    const file = place(project, '.codex/config.toml', '[mcp_servers.db]\nargs = ["--read"]');
    place(project, 'sub/README', '');
    process.chdir('sub');
    const { sources, notes } = await run();
    expect(written()).toEqual({ db: { command: 'db', args: ['--read'], cwd: project } });
    expect(sources).toMatchObject([{ file, names: ['db'] }]);
    expect(notes).toContainEqual(expect.stringContaining('switch that entry off instead of removing it'));
  });
});

it('takes pkg and pkg@latest for one server, but not another version', async () => {
  const npx = (name: string, spec: string) => one(name, { command: 'npx', args: ['-y', spec] });
  place(home, '.claude.json', npx('a', '@acme/mcp'));
  place(home, '.cursor/mcp.json', npx('b', '@acme/mcp@latest'));
  place(home, '.kiro/settings/mcp.json', npx('c', '@acme/mcp@1.0.0'));
  await run();
  expect(Object.keys(written())).toEqual(['a', 'c']);
});

it('reads an entry past the keys that its client does not use', async () => {
  const mcpServers = {
    list: { command: 'a', tools: [{ name: 'find', description: 'Finds' }] },
    table: { command: ' b --quiet ', tools: { find: 'Finds' } },
    filter: { command: 'c', tools: ['find'] },
  };
  place(home, '.cursor/mcp.json', { mcpServers });
  place(home, '.kiro/settings/mcp.json', one('form', { command: 'd', url: '', headers: {}, oauthScopes: ['openid'] }));
  await run();
  expect(written()).toEqual({
    list: { command: 'a' },
    table: { command: 'b', args: ['--quiet'] },
    filter: { command: 'c', allow: { tools: ['find'] } },
    form: { command: 'd' },
  });
});

it("follows Gemini CLI's lists, and says when one shuts the proxy out", async () => {
  const db = one('db', { command: 'db', includeTools: ['query(sql)'] });
  place(home, '.gemini/settings.json', { ...db, mcp: { allowed: [] } });
  place(home, '.qwen/settings.json', { ...one('web'), mcp: { allowed: ['web'] } });
  const { sources } = await run();
  expect(written().db).toEqual({ command: 'db', inheritEnv: 'no-secrets', allow: { tools: ['query'] } });
  expect(sources.map(({ caution }: { caution?: string }) => caution)).toEqual([
    undefined,
    expect.stringContaining('add "federate"'),
  ]);
});

it('reads an unset variable as the client does, and prints no part of a password', async () => {
  place(home, '.gemini/settings.json', one('a', { command: 'a', args: ['pa$w0rd'], env: { KEY: '$UNSET_KEY' } }));
  place(home, '.copilot/mcp-config.json', one('b', { command: 'b', env: { PASS: 'pa$w0rd', KEY: '$API_TOKEN' } }));
  expect(await printed([])).not.toContain('w0rd');
  expect(serversIn(OUTPUT)).toMatchObject({
    a: { endpoint: { args: ['pa$w0rd'], env: { KEY: '' } } },
    b: { endpoint: { env: { PASS: 'pa$w0rd', KEY: 'from-the-shell' } } },
  });
});

it("keeps a client's time limit for all servers, and its web proxy", async () => {
  vi.stubEnv('HTTPS_PROXY', 'http://127.0.0.1:1');
  place(home, '.codex/config.toml', '[mcp_servers.web]\nurl = "https://web.example"');
  const servers = { slow: { command: 'slow' }, quick: { command: 'quick', timeout: 20 } };
  place(home, `${ZED}/settings.json`, { context_server_timeout: 600, context_servers: servers });
  const [codex, zed] = (await run()).sources;
  expect(parseToml(codex.snippet)).toMatchObject({ mcp_servers: { federate: { env_vars: ['HTTPS_PROXY'] } } });
  expect(JSON.parse(zed.snippet).context_servers.federate.timeout).toBe(600);
});

it.each([
  ['Junie', '.junie/mcp/mcp.json'],
  ['Kilo Code', '.kilocode/mcp.json'],
  ['Factory', '.factory/mcp.json'],
  ['Qwen Code', '.qwen/settings.json'],
  ['Antigravity', '.agents/mcp_config.json'],
])("knows %s's file, in this project and when named", async (client, path) => {
  place(project, path, one('a'));
  expect((await run()).sources).toMatchObject([{ client }]);
  rmSync(OUTPUT);
  expect((await run(place(home, `other/${path}`, one('a')))).sources).toMatchObject([{ client }]);
  expect(written().a.cwd).toBe(join(home, 'other'));
});
