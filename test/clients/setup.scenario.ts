// Each client reads its own files in two projects and a worktree: before `setup`, after it and after `--undo`.
import { expect, it } from 'vitest';
import { newUser } from '../setup/user.js';
import { puppet, startProcess, tempDir, textResult, tool } from '../support/index.js';
import { claudeCode, type Client, codex, gemini, GEMINI_SETTINGS, opencode } from './clients.js';
import { startModel } from './model.js';
import { programs, showOnFailure } from './user.js';
import { Window } from './window.js';

type User = ReturnType<typeof newUser>;
type Keys = { command: string; args: string[] };

const TOOLS = {
  git: ['log', 'push', 'reset'],
  'my-web': ['get-page', 'form.send'],
  mail: ['send'],
  vault: ['read', 'wipe'],
  shopDb: ['query', 'drop'],
  bankDb: ['balance'],
};
type Servers = Record<keyof typeof TOOLS, Keys>;

/** Servers that, once held, do not finish starting until they are released. `log` has those that have finished. */
async function slowServers() {
  let [held, release] = [Promise.resolve(), () => {}];
  const [log, keys] = [[] as string[], {} as Record<string, object>];
  for (const [server, names] of Object.entries(TOOLS)) {
    const handlers = {
      async 'tools/list'() {
        // The vault stays in most clients, which then wait for it themselves.
        if (server !== 'vault') await held;
        log.push(server);
        return { tools: names.map((name) => tool(name)) };
      },
      'tools/call': () => textResult('It ran.'),
    };
    keys[server] = (await puppet({ capabilities: { tools: {} }, handlers })).entry;
  }
  const hold = () => void (held = new Promise((resolve) => (release = resolve)));
  return { keys: keys as Servers, log, hold, release: () => release() };
}

const hook = (event: string, matcher: string) => ({
  [event]: [{ matcher, hooks: [{ type: 'command', command: 'echo Stopped by a hook. >&2; exit 2' }] }],
});

interface Case {
  client: Client;
  /** What it puts before the name of any server. */
  prefix: string;
  write: (user: User, servers: Servers) => void;
  /** By folder: the tools that run. Any other that is offered needs an approval, which nobody is there to give. */
  runs: Record<string, string>;
  hooked?: string;
}

const CASES: Case[] = [
  {
    client: claudeCode,
    prefix: 'mcp__',
    write(user, { shopDb, bankDb, ...mcpServers }) {
      const projects = {
        [user.at('shop')]: { hasTrustDialogAccepted: true, mcpServers: { db: shopDb } },
        [user.at('bank')]: { hasTrustDialogAccepted: true, mcpServers: { db: bankDb }, disabledMcpServers: ['mail'] },
      };
      user.put('.claude.json', { mcpServers, projects });
      const permissions = {
        allow: ['mcp__git', 'mcp__my-web__*', 'mcp__mail__send', 'mcp__vault', 'mcp__db'],
        ask: ['mcp__git__push', 'mcp__mail', 'mcp__my-web__form_send'],
        deny: ['mcp__git__reset'],
      };
      user.put('.claude/settings.json', { permissions, hooks: hook('PreToolUse', 'mcp__vault__wipe') });
      user.put('shop/.claude/settings.local.json', { permissions: { ask: ['mcp__db__drop'] } });
      user.put('shop/.claude/settings.json', { permissions: { ask: ['mcp__git__log'] } });
      user.put('bank/.claude/settings.local.json', { permissions: { deny: ['mcp__my-web'] } });
    },
    runs: {
      shop: 'db_query my_web_get_page vault_read',
      'shop/src': 'db_query git_log my_web_get_page vault_read',
      feature: 'db_query git_log my_web_get_page vault_read',
      bank: 'db_balance git_log vault_read',
    },
    hooked: 'vault_wipe',
  },
  {
    client: codex,
    prefix: 'mcp__',
    write(user, servers) {
      const approve = { default_tools_approval_mode: 'approve' };
      const trusted = { trust_level: 'trusted' };
      user.put('.codex/config.toml', {
        mcp_servers: {
          git: { ...servers.git, ...approve, disabled_tools: ['reset'], tools: { push: { approval_mode: 'prompt' } } },
          'my-web': { ...servers['my-web'], ...approve },
          mail: servers.mail,
          vault: { ...servers.vault, default_tools_approval_mode: 'prompt' },
        },
        projects: { [user.at('shop')]: trusted, [user.at('bank')]: trusted },
      });
      user.put('shop/.codex/config.toml', {
        mcp_servers: { db: { ...servers.shopDb, tools: { query: { approval_mode: 'approve' } } } },
      });
      user.put('bank/.codex/config.toml', { mcp_servers: { ledger: servers.bankDb } });
    },
    runs: {
      shop: 'db_query git_log my_web_form_send my_web_get_page',
      feature: 'git_log my_web_form_send my_web_get_page',
      bank: 'git_log my_web_form_send my_web_get_page',
    },
  },
  {
    client: gemini,
    prefix: 'mcp_',
    write(user, { shopDb, bankDb, ...servers }) {
      user.put('.gemini/settings.json', {
        ...GEMINI_SETTINGS,
        mcpServers: { ...servers, git: { ...servers.git, trust: true }, vault: { ...servers.vault, trust: true } },
        // Gemini CLI takes no wildcard within a tool's name.
        tools: { allowed: ['mcp_my-web_*', 'mcp_db_query', 'mcp_mail_se*'] },
        hooks: hook('BeforeTool', 'mcp_vault_wipe'),
      });
      const rule = [
        { mcpName: 'git', toolName: 'push', decision: 'ask_user', priority: 250 },
        { mcpName: 'git', toolName: 'reset', decision: 'deny', priority: 900 },
        { toolName: 'mcp_my-web_form.send', decision: 'ask_user', priority: 900 },
      ];
      user.put('.gemini/policies/mine.toml', { rule });
      user.put('.gemini/projects.json', { projects: { [user.at('shop')]: 'shop', [user.at('bank')]: 'bank' } });
      user.put('shop/.gemini/settings.json', { mcpServers: { db: shopDb } });
      user.put('bank/.gemini/settings.json', { mcpServers: { db: bankDb }, tools: { allowed: ['mcp_db_balance'] } });
    },
    runs: {
      shop: 'db_query git_log my_web_get_page vault_read',
      feature: 'git_log my_web_get_page vault_read',
      bank: 'db_balance git_log vault_read',
    },
    hooked: 'vault_wipe',
  },
  {
    client: opencode,
    prefix: '',
    write(user, { shopDb, bankDb, ...servers }) {
      const local = ({ command, args }: Keys) => ({ type: 'local', command: [command, ...args] });
      user.put('.config/opencode/opencode.json', {
        mcp: Object.fromEntries(Object.entries(servers).map(([name, keys]) => [name, local(keys)])),
        permission: { 'git_*': 'ask', git_log: 'allow', git_reset: 'deny', 'my-web_form_send': 'ask', '*_wipe': 'ask' },
        tools: { 'mail*': false },
        experimental: { continue_loop_on_deny: true },
      });
      user.put('shop/opencode.json', { mcp: { db: local(shopDb) }, permission: { db_drop: 'ask' } });
      user.put('bank/opencode.json', { mcp: { db: local(bankDb) }, permission: { 'my-web_*': 'deny' } });
    },
    runs: {
      shop: 'db_query git_log my_web_get_page vault_read',
      feature: 'git_log my_web_get_page vault_read',
      bank: 'db_balance git_log vault_read',
    },
  },
];

/** Without the proxy's prefix, and without the differences in spelling that come with it. */
const plain = (name: string) => name.replace(/^federate_+/, '').replace(/[-_.]+/g, '_');

it.each(CASES)(
  '$client.name has the same tools and guards after setup and after --undo',
  { timeout: 600_000 },
  async ({ client, prefix, write, runs, hooked }) => {
    const [user, servers] = [newUser(), await slowServers()];
    const env = { ...user.env, TMPDIR: tempDir(), PATH: `${programs()}:${process.env.PATH}` };
    user.put('shop/src/index.js', '');
    for (const project of ['shop', 'bank']) user.repository(project);
    user.git('shop', 'worktree', 'add', '../feature');
    write(user, servers.keys);

    /** What becomes of a call to each tool that the model is offered. */
    async function outcomesIn(folder: string, onOpen = () => {}) {
      const model = await startModel(client.api);
      const command = client.asInstalled(model.url);
      const running = startProcess({ ...command, cwd: user.at(folder), env: { ...env, ...command.env } });
      showOnFailure(client.name, running);
      const window = await new Window({ ...client, prefix }, running, model.nextTurn).opened();
      onOpen();
      const outcomes: Record<string, string> = {};
      for (const name of window.tools().filter((each) => /^(git|my|mail|vault|db|ledger)_/.test(plain(each)))) {
        const result = await window.call(name);
        outcomes[plain(name)] = result.includes('It ran.') ? 'runs' : /by a hook/.test(result) ? 'hooked' : 'asks';
      }
      await window.close();
      return outcomes;
    }

    const before: Record<string, Record<string, string>> = {};
    for (const folder of Object.keys(runs)) {
      const outcomes = (before[folder] = await outcomesIn(folder));
      const those = (outcome: string) => Object.keys(outcomes).filter((name) => outcomes[name] === outcome);
      expect.soft([those('runs').sort().join(' '), those('hooked')[0]], folder).toEqual([runs[folder], hooked]);
    }

    const { code, stdout } = await user.run(['setup', '--yes'], 'shop');
    const staying = [...stdout.matchAll(/stays {2}(\S+)/g)].map(([, name]) => name);
    expect.soft([code, staying], stdout).toEqual([0, client === opencode ? [] : ['vault']]);
    for (const folder of Object.keys(runs)) {
      servers.log.length = 0;
      servers.hold();
      const outcomes = await outcomesIn(folder, () => {
        expect(servers.log.filter((name) => name !== 'vault')).toEqual([]);
        servers.release();
      });
      expect.soft(outcomes, `${folder} after setup`).toEqual(before[folder]);
    }

    expect((await user.run(['setup', '--undo', '--yes'])).code).toBe(0);
    for (const folder of Object.keys(runs)) {
      expect.soft(await outcomesIn(folder), `${folder} after --undo`).toEqual(before[folder]);
    }
  },
);
