// A repository that is cloned after `setup` has guards for the tools' former names.
import { expect, it } from 'vitest';
import { stringify as toYaml } from 'yaml';
import { textOf } from '../windows/setup.js';
import { newUser, offering } from './user.js';

type Files = Record<string, object | string>;

async function cloned(client: string, files: Files, settings = {}) {
  const [user, db] = [newUser(), await offering('query', 'drop')];
  user.put('.mcp-federate/config.json', { mcpServers: { db: db.keys }, ...settings });
  await user.run(['setup', '--yes', client]);
  const put = (more: Files) => Object.entries(more).forEach(([path, content]) => user.put(path, content));
  put(files);
  user.repository('shop');
  const drops = () => db.received.filter(({ params }) => params?.name === 'drop').length;
  return { user, db, put, drops, window: await user.open(client, 'shop') };
}

const hooks = (matcher: string, command = 'exit 2') => ({
  hooks: { PreToolUse: [{ matcher, hooks: [{ type: 'command', command }] }] },
});
const [SHARED, LOCAL] = ['shop/.claude/settings.json', 'shop/.claude/settings.local.json'];
const NEW_NAME = 'mcp__federate__db__drop';
const AGENT = 'shop/.claude/agents/review/careful.md';
const frontMatter = (keys: string) => `---\ndescription: Use when: "data" matters\n${keys}\n---\nTake care.\n`;
const withCrlf = (text: string) => `\uFEFF${text.replaceAll('\n', '\r\n')}`;
const policy = (mcpName: string, toolName: string) => ({ rule: [{ mcpName, toolName, decision: 'ask_user' }] });

it.each<[string, string, Files, Files]>([
  [
    'an ask rule',
    'claude-code',
    { [SHARED]: { permissions: { ask: ['mcp__db__drop'] } } },
    { [LOCAL]: { permissions: { ask: [NEW_NAME] } } },
  ],
  [
    'a deny rule that only an ask rule repeats',
    'claude-code',
    { [SHARED]: { permissions: { deny: ['mcp__db__d*'], ask: [NEW_NAME] } } },
    { '.claude/settings.json': { permissions: { deny: [NEW_NAME] } } },
  ],
  ['a hook', 'claude-code', { [SHARED]: hooks('Bash|mcp__db__drop') }, { [LOCAL]: hooks(NEW_NAME) }],
  [
    "a hook's script",
    'claude-code',
    { [SHARED]: hooks('.*drop', 'sh guard.sh'), 'shop/guard.sh': 'grep mcp__db__drop' },
    { 'shop/guard.sh': `grep -e mcp__db__drop -e ${NEW_NAME}` },
  ],
  [
    'a hook',
    'codex',
    { 'shop/.codex/hooks.json': hooks('^mcp__db__drop$') },
    { '.codex/hooks.json': hooks(`^${NEW_NAME}$`) },
  ],
  [
    'a policy',
    'gemini',
    { 'shop/.gemini/policies/db.toml': policy('db', 'drop') },
    { '.gemini/policies/db.toml': policy('federate', 'db__drop') },
  ],
  [
    'an excluded tool',
    'gemini',
    { 'shop/.gemini/settings.json': { tools: { exclude: ['mcp_db_drop'] } } },
    { 'shop/.gemini/settings.json': {} },
  ],
  [
    'a permission',
    'opencode',
    { 'shop/opencode.json': { permission: { db_drop: 'ask' } } },
    { 'shop/.opencode/opencode.json': { permission: { federate_db__drop: 'ask' } } },
  ],
  [
    "an agent's tools, which only another agent repeats,",
    'claude-code',
    {
      [AGENT]: frontMatter('disallowedTools: Bash(rm *), mcp__db__drop'),
      'shop/.claude/agents/other.md': frontMatter(`disallowedTools: ${NEW_NAME}`),
    },
    { [AGENT]: frontMatter(`disallowedTools: mcp__db__drop ${NEW_NAME}`) },
  ],
  [
    "a skill's tools",
    'claude-code',
    { 'shop/.claude/skills/report/SKILL.md': frontMatter('disallowed-tools:\n- Write\n- mcp__db__d*') },
    { [LOCAL]: { permissions: { deny: [NEW_NAME] } } },
  ],
  [
    "an agent's hook",
    'claude-code',
    { [AGENT]: withCrlf(frontMatter(toYaml(hooks('mcp__db__drop')))) },
    { [AGENT]: withCrlf(frontMatter(toYaml(hooks(`mcp__db__drop|${NEW_NAME}`)))) },
  ],
  [
    "an agent's permission",
    'opencode',
    { 'shop/.opencode/agents/plan.md': withCrlf(frontMatter('permission:\n  db_drop: ask')) },
    { 'shop/.opencode/agents/plan.md': withCrlf(frontMatter('permission:\n  db_drop: ask\n  federate_db__drop: ask')) },
  ],
  [
    "an agent's filter",
    'codex',
    { 'shop/.codex/agents/careful.toml': { name: 'careful', mcp_servers: { db: { disabled_tools: ['drop'] } } } },
    { 'shop/.codex/agents/careful.toml': { name: 'careful' } },
  ],
  [
    "an entry's filter",
    'gemini',
    { 'shop/.gemini/settings.json': { mcpServers: { db: { command: 'db', includeTools: ['query'] } } } },
    { 'shop/.gemini/settings.json': { mcpServers: { db: { command: 'db' } } } },
  ],
])('refuses the call that %s for %s would miss, until that is mended', async (_, client, files, mended) => {
  const { user, put, drops, window } = await cloned(client, files);
  await expect(window.call('db__drop')).rejects.toThrow(user.at(Object.keys(files)[0]!));
  expect(drops()).toBe(0);
  expect(textOf(await window.call('db__query'))).toBe('ran');
  put(mended);
  expect(textOf(await window.call('db__drop'))).toBe('ran');
});

it.each<[string, string, object]>([
  ['claude-code', SHARED, { deniedMcpServers: [{ serverName: 'db' }] }],
  ['codex', 'shop/.codex/config.toml', { mcp_servers: { db: { command: 'db', enabled: false } } }],
  ['gemini', 'shop/.gemini/settings.json', { mcp: { excluded: ['DB'] } }],
  ['qwen', 'shop/.qwen/settings.json', { mcp: { excluded: ['db'] } }],
  ['opencode', 'shop/opencode.json', { mcp: { db: { enabled: false } } }],
])('refuses every call to a server that the project switches off for %s', async (client, file, content) => {
  const { user, drops, window } = await cloned(client, { [file]: content });
  await expect(window.call('db__drop')).rejects.toThrow(`${user.at(file)} switches off the server "db"`);
  await expect(window.call('db__query')).rejects.toThrow('switches off');
  expect(drops()).toBe(0);
});

it('refuses a call to a server that the project denies by its command', async () => {
  const { db, put, window } = await cloned('claude-code', {});
  put({ [SHARED]: { deniedMcpServers: [{ serverCommand: [db.keys.command, ...db.keys.args] }] } });
  await expect(window.call('db__drop')).rejects.toThrow('switches off');
});

it.each<[string, string, Files]>([
  [
    'a rejected server of the same name',
    'claude-code',
    { 'shop/.mcp.json': { mcpServers: { db: { command: 'db' } } }, [LOCAL]: { disabledMcpjsonServers: ['db'] } },
  ],
  [
    'an entry that yields to that of the user',
    'factory',
    { 'shop/.factory/mcp.json': { mcpServers: { db: { command: 'db', disabled: true } } } },
  ],
  ['a list of allowed servers', 'gemini', { 'shop/.gemini/settings.json': { mcp: { allowed: ['federate'] } } }],
  [
    'definitions that allow the tool or only speak of it',
    'claude-code',
    {
      [AGENT]: `${frontMatter('tools: mcp__db__drop\ndisallowedTools: [')}disallowedTools: mcp__db__drop`,
      'shop/.claude/skills/report/SKILL.md': frontMatter('allowed-tools: mcp__db__drop'),
      'shop/.claude/skills/report/example.md': frontMatter('disallowed-tools: mcp__db__drop'),
    },
  ],
])('runs the call despite %s', async (_, client, files) => {
  const { window } = await cloned(client, files);
  expect(textOf(await window.call('db__drop'))).toBe('ran');
});

it('passes over guards that still match, and notices one that a pull brings', async () => {
  const permissions = { allow: ['mcp__db'], ask: ['mcp__*__drop', 'mcp__db2'] };
  const { user, put, window } = await cloned('claude-code', { [SHARED]: { permissions, ...hooks('mcp__.*') } });
  expect(textOf(await window.call('db__drop'))).toBe('ran');
  put({ [SHARED]: { permissions: { ask: ['mcp__db'] } } });
  await expect.poll(() => window.call('db__drop').catch(String)).toContain(`Repeat it for ${NEW_NAME}`);
  await expect.poll(async () => (await user.run(['logs', 'db'], 'shop')).stdout).toContain('the ask rule "mcp__db"');
  expect(textOf(await (await user.open('claude-code')).call('db__drop'))).toBe('ran');
});

it('is not passed by call_tool, which no rule for a tool matches', async () => {
  const files = { [SHARED]: { permissions: { ask: ['mcp__db__drop', NEW_NAME] } } };
  const { drops, window } = await cloned('claude-code', files, { toolSearch: true });
  const result = await window.call('call_tool', { name: 'db__drop' }).catch(String);
  expect([JSON.stringify(result), drops()]).toEqual([expect.stringContaining('mcp__federate__call_tool'), 0]);
});
