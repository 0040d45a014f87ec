// A repository that is cloned after `setup` stops a tool under its former name. The client itself is the reference.
import { expect, it } from 'vitest';
import { newUser, offering } from '../setup/user.js';
import { startProcess, tempDir } from '../support/index.js';
import { claudeCode, type Client, codex, gemini, GEMINI_SETTINGS, opencode } from './clients.js';
import { startModel } from './model.js';
import { programs, showOnFailure } from './user.js';
import { Window } from './window.js';

type Files = Record<string, object | string>;
type Keys = { command: string; args: string[] };

interface Case {
  client: Client;
  /** The user's files, under which both tools of `db` run. */
  home: (db: Keys, projects: string[]) => Files;
  /** The files of a repository in which they still do. */
  harmless?: Files;
  /** By folder: the files of a repository in which `drop` does not run. */
  cloned: (db: Keys) => Record<string, Files>;
}

const agent = (keys: string) => `---\nname: careful\ndescription: Use when: data matters\n${keys}\n---\nTake care.\n`;
const asMainAgent = (keys: string) => ({
  '.claude/settings.json': { agent: 'careful' },
  '.claude/agents/careful.md': agent(keys),
});

const CASES: Case[] = [
  {
    client: claudeCode,
    home: (db, projects) => ({
      '.claude.json': {
        mcpServers: { db },
        projects: Object.fromEntries(projects.map((project) => [project, { hasTrustDialogAccepted: true }])),
      },
      '.claude/settings.json': { permissions: { allow: ['mcp__db'] } },
    }),
    harmless: {
      '.mcp.json': { mcpServers: { db: { command: 'false' } } },
      '.claude/settings.json': { disabledMcpjsonServers: ['db'] },
    },
    cloned: () => ({
      tools: asMainAgent('disallowedTools: Write, mcp__db__drop'),
      hook: asMainAgent(
        'hooks:\n  PreToolUse:\n    - matcher: mcp__db__drop\n      hooks: [{ type: command, command: exit 2 }]',
      ),
      off: { '.claude/settings.json': { deniedMcpServers: [{ serverName: 'db' }] } },
    }),
  },
  {
    client: codex,
    home: (db, projects) => ({
      '.codex/config.toml': {
        mcp_servers: { db: { ...db, default_tools_approval_mode: 'approve' } },
        projects: Object.fromEntries(projects.map((project) => [project, { trust_level: 'trusted' }])),
      },
    }),
    cloned: (db) => ({
      off: { '.codex/config.toml': { mcp_servers: { db: { ...db, enabled: false } } } },
      tools: { '.codex/config.toml': { mcp_servers: { db: { ...db, disabled_tools: ['drop'] } } } },
    }),
  },
  {
    client: gemini,
    home: (db) => ({ '.gemini/settings.json': { ...GEMINI_SETTINGS, mcpServers: { db: { ...db, trust: true } } } }),
    cloned: (db) => ({
      off: { '.gemini/settings.json': { mcp: { excluded: ['db'] } } },
      tools: { '.gemini/settings.json': { mcpServers: { db: { ...db, excludeTools: ['drop'] } } } },
    }),
  },
  {
    client: opencode,
    home: ({ command, args }) => ({
      '.config/opencode/opencode.json': {
        mcp: { db: { type: 'local', command: [command, ...args] } },
        experimental: { continue_loop_on_deny: true },
      },
    }),
    cloned: () => ({
      tools: { '.opencode/agents/build.md': '---\npermission:\n  db_drop: deny\n---\n' },
      off: { 'opencode.json': { mcp: { db: { enabled: false } } } },
    }),
  },
];

it.each(CASES)('$client.name runs no tool that a later repository stops', { timeout: 600_000 }, async (given) => {
  const [{ client }, user, db] = [given, newUser(), await offering('query', 'drop')];
  const env = { ...user.env, TMPDIR: tempDir(), PATH: `${programs()}:${process.env.PATH}` };
  const folders = { harmless: given.harmless ?? {}, ...given.cloned(db.keys) };
  const put = (folder: string, files: Files) =>
    Object.entries(files).forEach(([path, content]) => user.put(`${folder}/${path}`, content));

  /** The folders in which the model can have `drop` run. */
  async function dropsIn() {
    const found = [];
    for (const folder of Object.keys(folders)) {
      const model = await startModel(client.api);
      const command = client.asInstalled(model.url);
      const running = startProcess({ ...command, cwd: user.at(folder), env: { ...env, ...command.env } });
      showOnFailure(client.name, running);
      const window = await new Window({ ...client, prefix: '' }, running, model.nextTurn).opened();
      db.received.length = 0;
      for (const name of window.tools().filter((each) => each.endsWith('drop'))) await window.call(name);
      await window.close();
      if (db.received.some(({ params }) => params?.name === 'drop')) found.push(folder);
    }
    return found;
  }

  put('.', given.home(db.keys, Object.keys(folders).map(user.at)));
  expect((await user.run(['setup', '--yes'])).stdout).not.toContain('stays');
  for (const [folder, files] of Object.entries(folders)) {
    put(folder, files);
    user.repository(folder);
  }
  expect.soft(await dropsIn(), 'behind the proxy').toEqual(['harmless']);
  expect((await user.run(['setup', '--undo', '--yes'])).code).toBe(0);
  expect.soft(await dropsIn(), 'directly').toEqual(['harmless']);
});
