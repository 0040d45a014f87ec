import { beforeEach, describe, expect, it } from 'vitest';
import { GOOSE, newUser, place, run, written } from './importing.js';

let home: string;
let project: string;
beforeEach(() => void ({ home, project } = newUser()));

/** `~/` is the home folder, and any other path is in the project. */
const put = ([path, content]: [string, object | string]) =>
  path.startsWith('~/') ? place(home, path.slice(2), content) : place(project, path, content);

const db = { command: 'db', args: ['--prod'] };
const web = { url: 'https://web.example' };
const both = { mcpServers: { db, web } };
const opencode = { mcp: { db: { type: 'local', command: ['db'] }, web: { type: 'remote', ...web } } };
const codex = '[mcp_servers.db]\ncommand = "db"\n[mcp_servers.web]\nurl = "https://web.example"\n';
const goose = 'extensions:\n  db: { cmd: db }\n  web: { uri: "https://web.example" }\n';
const claudeWith = (settings: object) => ({ '.mcp.json': both, '.claude/settings.local.json': settings });

const OFF = { disabled: true };
const deny = (...tools: string[]) => ({ deny: { tools } });
const allow = (...tools: string[]) => ({ allow: { tools } });

/** The files, the first of which has the servers, and what becomes of `db` and of `web`. */
const CASES: [string, Record<string, object | string>, object, object?][] = [
  ['Claude Code denies a name', claudeWith({ deniedMcpServers: [{ serverName: 'db' }] }), OFF],
  ['Claude Code denies a command', claudeWith({ deniedMcpServers: [{ serverCommand: ['db', '--prod'] }] }), OFF],
  ['Claude Code denies an address', claudeWith({ deniedMcpServers: [{ serverUrl: 'https://*.example/*' }] }), {}, OFF],
  [
    'Claude Code allows other commands',
    claudeWith({ allowedMcpServers: [{ serverName: 'db' }, { serverName: 'web' }, { serverCommand: ['db'] }] }),
    OFF,
  ],
  ['Claude Code denies by glob', claudeWith({ permissions: { deny: ['mcp__d*', 'Read(*)'] } }), deny('*')],
  [
    'Claude Code has the plugin off',
    {
      '~/.claude/plugins/cache/shop/kit/1.0/.mcp.json': { db, web },
      '~/.claude/settings.json': { enabledPlugins: { 'kit@shop': false } },
    },
    OFF,
    OFF,
  ],
  ['the switches are unreadable', { '.mcp.json': both, '.claude/settings.json': '{ "deniedMcpServers": [' }, OFF, OFF],
  [
    'Gemini CLI disables',
    { '.gemini/settings.json': both, '~/.gemini/mcp-server-enablement.json': { db: { enabled: false } } },
    OFF,
  ],
  ['Gemini CLI excludes in another case', { '~/.gemini/settings.json': { ...both, mcp: { excluded: ['DB'] } } }, OFF],
  [
    'Gemini CLI has a policy',
    {
      '~/.gemini/settings.json': both,
      '~/.gemini/policies/mine.toml': `[[rule]]\ntoolName = "mcp_db_read"\ndecision = "allow"\npriority = 9
        [[rule]]\nmcpName = "db"\ndecision = "deny"\npriority = 1`,
    },
    allow('read'),
  ],
  [
    'Copilot CLI disables',
    { '~/.copilot/mcp-config.json': both, '~/.copilot/settings.json': { disabledMcpServers: ['db'] } },
    OFF,
  ],
  [
    'Cursor denies a tool',
    { '.cursor/mcp.json': both, '.cursor/cli.json': { permissions: { deny: ['Mcp(db:drop)'] } } },
    deny('drop'),
  ],
  [
    'an opencode project disables',
    { '~/.config/opencode/opencode.json': opencode, 'opencode.json': { mcp: { db: { enabled: false } } } },
    OFF,
  ],
  [
    'opencode has tools off',
    { 'opencode.json': { ...opencode, tools: { 'd*': false, web_post: false } } },
    deny('*'),
    deny('post'),
  ],
  [
    'opencode makes exceptions',
    {
      'opencode.json': {
        ...opencode,
        permission: { '*': 'deny', 'db_get*': 'ask' },
        agent: { build: { tools: { 'web*': true } } },
      },
    },
    allow('get*'),
  ],
  [
    'a Codex project disables',
    { '~/.codex/config.toml': codex, '.codex/config.toml': '[mcp_servers.db]\nenabled = false' },
    OFF,
  ],
  [
    'Codex has a tool off',
    { '~/.codex/config.toml': `${codex}[mcp_servers.db.tools.drop]\nenabled = false` },
    deny('drop'),
  ],
  [
    'a Kiro project overrides',
    { '~/.kiro/settings/mcp.json': both, '.kiro/settings/mcp.json': { mcpServers: { db: { ...db, disabled: true } } } },
    OFF,
  ],
  [
    'an Amazon Q agent chooses',
    { '.amazonq/default.json': { ...both, tools: ['fs_read', '@db/read'] } },
    allow('read'),
    OFF,
  ],
  [
    'Goose never allows',
    { [`~/${GOOSE}/config.yaml`]: goose, [`~/${GOOSE}/permission.yaml`]: 'user:\n  never_allow: [db__drop]' },
    deny('drop'),
  ],
  [
    'Continue excludes',
    { '~/.continue/mcpServers/all.json': both, '~/.continue/permissions.yaml': 'allow: []\nexclude: [drop]' },
    deny('drop'),
    deny('drop'),
  ],
];

const restrictionsOf = ({ disabled, allow, deny }: Record<string, unknown>) => ({ disabled, allow, deny });

describe('with only the file of the servers named', () => {
  it.each(CASES)('%s', async (_, files, ofDb, ofWeb = {}) => {
    await run(Object.entries(files).map(put)[0]!);
    expect([written().db, written().web].map(restrictionsOf)).toEqual([ofDb, ofWeb]);
  });
});

it("reads the switches of the project that a named file is in, and Cursor's for this one", async () => {
  const other = place(home, 'other/.mcp.json', both);
  place(home, '.claude.json', { projects: { [`${home}/other`]: { disabledMcpjsonServers: ['db'] } } });
  place(home, `.cursor/projects/${project.replace(/^\//, '').replace(/[\W_]+/g, '-')}/mcp-disabled.json`, '["notes"]');
  await run(other, place(home, '.cursor/mcp.json', { mcpServers: { notes: { command: 'notes' } } }));
  expect(Object.values<Record<string, unknown>>(written()).map(restrictionsOf)).toEqual([OFF, {}, OFF]);
});

it('keeps a shared server off if one client has it off, but not for being in another project', async () => {
  place(home, '.claude.json', { projects: { '/srv/other': { mcpServers: { web } } } });
  place(home, '.cursor/mcp.json', both);
  place(home, '.kiro/settings/mcp.json', { mcpServers: { db: { ...db, disabled: true } } });
  const { notes } = await run();
  expect([written().db, written().web].map(restrictionsOf)).toEqual([OFF, {}]);
  expect(notes).toContainEqual(expect.stringContaining('"db" is off in one file and on in another'));
});
