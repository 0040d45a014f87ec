import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { checkoutOf } from '../../base/checkout.js';
import { bySystem } from '../../base/system/platform.js';
import { attempt } from '../../base/system-errors.js';
import { isObject } from '../../protocol/json/json.js';
import type { Diagnostics } from '../checks/diagnostics.js';
import { validate } from '../checks/validate.js';
import { membersAt, valueAt, type Keys } from '../dialects/dialect.js';
import type { Restriction } from '../dialects/entry.js';
import { escapeVariables } from '../dialects/references.js';
import { applyRules, asToolPrefix, toolsUnder } from '../dialects/tool-rules.js';
import type { Client } from './client.js';
import { callLimit, PROXY_NAME, unlessEmpty } from './entries.js';
import { opencodeGuards } from './guards/opencode.js';
import { dotConfig, firstExisting, foldersDownTo, inHome, inProject, listed, located, within } from './places.js';

const FILES = ['opencode.json', 'opencode.jsonc'];

const effect = z.enum(['allow', 'ask', 'deny']);
const opencodeSchema = z.object({
  tools: z.record(z.string(), z.unknown()).nullish(),
  permission: z.union([effect, z.record(z.string(), z.unknown())]).nullish(),
  permissions: z.unknown().optional(),
});

/** opencode's `tools` and `permission`, first for all agents and then for the one that it starts with. */
function readRules(document: unknown, diagnostics: Diagnostics): Restriction {
  const chosen = valueAt(document, ['default_agent']);
  const agent = typeof chosen === 'string' ? chosen : 'build';
  const rules = [[], ['agent', agent], ['agents', agent]].flatMap((at) => {
    const section = validate(opencodeSchema, valueAt(document, at) ?? {}, diagnostics, (path) => [...at, ...path]);
    const { tools, permission, permissions } = section ?? {};
    const items = (Array.isArray(permissions) ? permissions : []).filter(isObject);
    return [
      ...Object.entries(tools ?? {}),
      ...Object.entries(typeof permission === 'string' ? { '*': permission } : (permission ?? {})),
      // A call of an MCP tool has "*" as its resource, so a rule for any other resource is not about it.
      ...items
        .filter(({ resource = '*' }) => resource === '*')
        .map((rule) => [typeof rule.action === 'string' ? rule.action : '*', rule.effect] as const),
    ].flatMap(([pattern, value]) => {
      const decision = isObject(value) ? value['*'] : value;
      return decision === undefined ? [] : { pattern, allowed: decision !== false && decision !== 'deny' };
    });
  });
  return ({ name, keys }) =>
    applyRules(
      keys,
      rules.map(({ pattern, allowed }) => ({
        allowed,
        tools: pattern === name ? ['*'] : toolsUnder(`${asToolPrefix(name)}_`, pattern),
      })),
    );
}

function finish(keys: Keys): void {
  if (isObject(keys.timeout)) delete keys.timeout;
  if (Array.isArray(keys.command)) {
    const [command, ...args] = [keys.command, keys.args ?? []].flat();
    Object.assign(keys, { command, args });
  }
  // Its one timeout also covers the start, for which the proxy allows a minute anyway.
  if (typeof keys.timeout === 'number' && keys.timeout > 60_000) keys.startup_timeout_ms ??= keys.timeout;
}

/** opencode reads an unset variable as empty. */
function translate(text: string): string {
  return escapeVariables(text).replace(
    /(?<!\$)\{(env|file):([^{}]+)\}|\$\$\{(env:[^{}]+)\}/g,
    (_, kind: string | undefined, argument: string, withDollar: string) =>
      kind === 'file' ? `\${file:${argument}}` : `\${${kind ? argument : withDollar}:-}`,
  );
}

/** Its list of projects is in a database. It also keeps a git folder of snapshots for each checkout, which names that. */
function knownProjects(): string[] {
  const snapshots = join(process.env.XDG_DATA_HOME || inHome('.local/share'), 'opencode/snapshot');
  const projects = listed(snapshots, /./);
  return [...projects, ...projects.flatMap((project) => listed(project, /^[\da-f]{40}$/))].flatMap((folder) => {
    let config = '';
    attempt(() => (config = readFileSync(join(folder, 'config'), 'utf8')));
    return /^\s*worktree = "?(.+?)"?\r?$/m.exec(config)?.[1]?.replace(/\\(.)/g, '$1') ?? [];
  });
}

export const opencode: Client = {
  id: 'opencode',
  name: 'opencode',
  signature: {
    path: /\/(opencode|opencode\/config)\.jsonc?$/,
    matches: (document) =>
      (typeof document.$schema === 'string' && document.$schema.includes('opencode.ai')) ||
      membersAt(document, ['mcp']).some(([, entry]) =>
        ['local', 'remote'].includes(valueAt(entry, ['type']) as string),
      ),
  },
  dialect: {
    variables: 'none',
    translate,
    timeoutUnit: 'ms',
    inheritEnv: true,
    tables: [['mcp'], ['mcp', 'servers']],
    merges: true,
    moves: {
      environment: 'env',
      'timeout.startup': 'startup_timeout_ms',
      'timeout.request': 'timeout',
      'timeout.execution': 'timeout',
    },
    finish,
    redirectUri: ({ callbackPort }) => `http://127.0.0.1${callbackPort ? '' : ':19876'}/mcp/oauth/callback`,
  },
  ownKeys: ['tools', 'permission', 'permissions'],

  locations(folder) {
    const { OPENCODE_CONFIG: named, OPENCODE_CONFIG_DIR: namedFolder } = process.env;
    const projects = foldersDownTo(folder, folder && checkoutOf(folder)?.root);
    const system = bySystem('/etc/opencode', '/Library/Application Support/opencode', 'C:/ProgramData/opencode');
    return [
      ...located('settings', within(join(dotConfig(), 'opencode'), ['config.json', ...FILES])),
      ...located('settings', named ? [named] : []),
      ...projects.flatMap((project) => inProject(project, 'settings', FILES)),
      ...projects.toReversed().flatMap((project) => inProject(project, 'settings', within('.opencode', FILES))),
      ...located('settings', within(inHome('.opencode'), FILES)),
      ...located('settings', namedFolder ? within(namedFolder, FILES) : []),
      ...located('settings', within(system, FILES), { managed: true }),
    ];
  },
  userFile: () => firstExisting(within(join(dotConfig(), 'opencode'), [...FILES, 'config.json'])),
  projectScope: 'checkout',
  knownProjects,
  startsInProject: true,
  guards: opencodeGuards,

  switches: readRules,
  callTimeout(document) {
    const ms = valueAt(document, ['mcp', 'timeout', 'execution']) ?? valueAt(document, ['experimental', 'mcp_timeout']);
    return typeof ms === 'number' ? `${ms}ms` : undefined;
  },

  entry: ({ command, args, env }, _, servers) => ({
    path: ['mcp', PROXY_NAME],
    value: {
      type: 'local',
      command: [command, ...args],
      ...unlessEmpty('environment', env),
      ...callLimit({ perSecond: 1000, usual: 60 }, servers),
    },
  }),
  caution: "Rules for agents other than the default one must be written again for the proxy's tools.",
};
