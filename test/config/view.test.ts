import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { extname, join } from 'node:path';
import { stringify as toToml } from 'smol-toml';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import { stringify as toYaml } from 'yaml';
import { Diagnostics } from '../../src/config/checks/diagnostics.js';
import { CLIENTS } from '../../src/config/clients/index.js';
import { translateDocument } from '../../src/config/dialects/document.js';
import { viewOf } from '../../src/config/import/view.js';
import { findProgram, tempDir } from '../support/index.js';
import { newUser, place } from './importing.js';

let home: string;
let project: string;
beforeEach(() => void ({ home, project } = newUser()));

const client = (id: string) => CLIENTS.find((each) => each.id === id)!;
const view = (id: string, folder?: string) => viewOf(client(id), folder);
const serversOf = async (id: string, folder?: string) =>
  Object.fromEntries((await view(id, folder)).servers.map((server) => [server.name, server]));
const git = (...args: string[]) =>
  execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@example.com', ...args], {
    cwd: project,
    stdio: 'pipe',
  });

it.each(CLIENTS)('$name reads back the entry that it is given', async ({ id, entry, userFile, appendsEntry }) => {
  const launch = { command: '/bin/mcp-federate', args: ['serve'], env: { MCP_FEDERATE_HOME: '/state' } };
  const { path, value } = entry(launch, new Map(), []);
  const document = path.reduceRight<object>((inner, key) => ({ [key]: inner }), appendsEntry ? [value] : value);
  const write: (document: object) => string =
    { '.toml': toToml, '.yaml': toYaml }[extname(userFile())] ?? JSON.stringify;
  expect(userFile().startsWith(home)).toBe(true);
  place('', userFile(), write(document));

  const { servers, problems, admits } = await view(id);
  expect(servers).toMatchObject([{ name: 'federate', isProxy: true, keys: launch, off: undefined, written: value }]);
  expect([problems, admits('federate', { ...value })]).toEqual([[], true]);
});

describe('Claude Code', () => {
  const db = (name: string) => ({ db: { command: name } });

  it("has a repository's private servers and switches in its subfolders and worktrees", async ({ skip }) => {
    skip(!findProgram('git'), 'git is not installed');
    const worktree = join(tempDir(), 'other');
    git('init');
    git('commit', '--allow-empty', '-m', 'first');
    git('worktree', 'add', worktree);
    mkdirSync(join(project, 'sub'));
    place(home, '.claude.json', {
      mcpServers: { ...db('global'), web: { url: 'https://web.example' } },
      projects: { [project]: { mcpServers: db('private'), disabledMcpServers: ['web'] } },
    });
    for (const folder of [join(project, 'sub'), worktree]) {
      expect(await serversOf('claude-code', folder)).toMatchObject({
        db: { project, scope: 'repository', path: ['projects', project, 'mcpServers', 'db'] },
        web: { off: expect.stringContaining('.claude.json') },
      });
    }
    expect((await view('claude-code', worktree)).hidden).toMatchObject([{ keys: { command: 'global' } }]);
    expect(await serversOf('claude-code')).toMatchObject({
      db: { keys: { command: 'global' } },
      web: { off: undefined },
    });
    expect(client('claude-code').knownProjects()).toEqual([project]);
  });

  it("lets a project's server replace the user's only once it is approved in a trusted folder", async () => {
    place(project, '.mcp.json', { mcpServers: db('shared') });
    place(project, '.claude/settings.json', { enabledMcpjsonServers: ['db'] });
    place(home, '.claude.json', { mcpServers: db('global') });
    expect(await view('claude-code', project)).toMatchObject({
      servers: [{ keys: { command: 'global' }, off: undefined }],
      hidden: [{ off: expect.stringContaining('pending') }],
    });
    place(home, '.claude.json', {
      mcpServers: db('global'),
      projects: { [project]: { hasTrustDialogAccepted: true } },
    });
    expect((await serversOf('claude-code', project)).db).toMatchObject({ keys: { command: 'shared' }, off: undefined });
  });

  it("has the repository's local settings in a subfolder, but not its shared ones", async ({ skip }) => {
    skip(!findProgram('git'), 'git is not installed');
    git('init');
    mkdirSync(join(project, 'sub'));
    place(home, '.claude.json', { mcpServers: db('global') });
    place(project, '.claude/settings.json', { permissions: { deny: ['mcp__db__shared'] } });
    place(project, '.claude/settings.local.json', { permissions: { deny: ['mcp__db__local'] } });
    expect((await serversOf('claude-code', join(project, 'sub'))).db!.restricted).toEqual({
      deny: { tools: ['local'] },
    });
  });

  it("keeps an entry's own filters apart from what other files deny", async () => {
    place(home, '.claude.json', { mcpServers: { db: { command: 'db', disabledTools: ['a'] } } });
    place(project, '.claude/settings.json', { permissions: { deny: ['mcp__db__drop'] } });
    const { keys, restricted } = (await serversOf('claude-code', project)).db!;
    expect([keys.deny, restricted.deny]).toEqual([{ tools: ['a'] }, { tools: ['a', 'drop'] }]);
  });

  it('takes nothing to run while a file of switches is broken', async () => {
    place(home, '.claude.json', { mcpServers: db('global') });
    place(home, '.claude/settings.json', '{ "deniedMcpServers": [');
    const { servers, problems, admits } = await view('claude-code');
    expect(servers[0]!.off).toContain('cannot be read');
    expect([problems.length, admits('federate', { command: 'x' })]).toEqual([1, false]);
  });

  it('is not the owner of every file with "projects"', () => {
    const projects = { '/srv/shop': { mcpServers: db('shop') } };
    const read = (more: object) => {
      const source = { file: 'config.json', value: { mcpServers: {}, projects, ...more } };
      return translateDocument(source, new Diagnostics(source));
    };
    expect(read({})).toMatchObject({ entries: [], settings: { projects } });
    expect(read({ numStartups: 1 })).toMatchObject({ entries: [{ name: 'db', keys: { disabled: true } }] });
  });
});

it("Codex merges a project's entry onto the user's, if it trusts the project", async () => {
  const base = '[mcp_servers.db]\ncommand = "db"\nargs = ["--write"]\nenv = { A = "1" }\n';
  const file = place(project, '.codex/config.toml', '[mcp_servers.db]\nargs = ["--read"]\nenv = { B = "2" }\n');
  place(home, '.codex/config.toml', base);
  expect((await serversOf('codex', project)).db!.keys.args).toEqual(['--write']);

  place(home, '.codex/config.toml', base + toToml({ projects: { [project]: { trust_level: 'trusted' } } }));
  const merged = { command: 'db', args: ['--read'], env: { A: '1', B: '2' } };
  expect(await view('codex', project)).toMatchObject({
    servers: [{ file, project, scope: 'checkout', written: merged, keys: merged, unsupported: undefined }],
    hidden: [{ keys: { args: ['--write'] } }],
  });
  expect(client('codex').knownProjects()).toEqual([project]);
});

it('Gemini CLI reads a trusted folder only, and admits only the allowed servers', async () => {
  place(home, '.gemini/settings.json', { mcp: { allowed: ['db'] } });
  place(project, '.gemini/settings.json', { mcpServers: { db: { command: 'db' } } });
  expect((await serversOf('gemini', project)).db!.off).toContain('does not trust');
  place(home, '.gemini/trustedFolders.json', { [join(project, 'sub')]: 'TRUST_PARENT' });
  const { servers, admits } = await view('gemini', project);
  expect(servers).toMatchObject([{ scope: 'folder', off: undefined }]);
  expect(['db', 'federate'].map((name) => admits(name, { command: 'x' }))).toEqual([true, false]);

  vi.stubEnv('GEMINI_CLI_SYSTEM_SETTINGS_PATH', place(home, 'system.json', { mcp: { excluded: ['db'] } }));
  const managed = await view('gemini', project);
  expect(managed.servers[0]!.off).toContain('policy');
  expect(managed.files.map((file) => file.managed)).toEqual([false, false, true]);
});

it("leaves a project's paths relative, and says what the proxy cannot run", async () => {
  const files = { command: './run', args: ['${workspaceFolder}/docs'], envFile: '.env' };
  place(project, '.vscode/mcp.json', {
    servers: { files, asks: { command: 'a', args: ['${input:key}'] }, flawed: { command: 5 } },
    mcpServers: { misplaced: { command: 'm' } },
  });
  const servers = await serversOf('vscode', project);
  expect(servers.files!.keys).toEqual({ ...files, inheritEnv: true });
  expect(servers).toMatchObject({
    asks: { unsupported: expect.stringContaining('${input:key}') },
    flawed: { unsupported: expect.stringContaining('servers.flawed.command') },
    misplaced: { off: 'VS Code does not read servers under "mcpServers"' },
  });
});

it("takes the home folder's files for the user's, also when opened there", async () => {
  place(home, '.cursor/mcp.json', { mcpServers: { db: { command: 'db' } } });
  const { servers, hidden } = await view('cursor', home);
  expect([servers.map(({ project }) => project), hidden]).toEqual([[undefined], []]);
});
