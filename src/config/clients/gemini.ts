import { dirname, join, resolve } from 'node:path';
import * as z from 'zod';
import { bySystem } from '../../base/system/platform.js';
import { isSamePath } from '../../base/system/spelling.js';
import { membersAt, valueAt, type ClientDialect } from '../dialects/dialect.js';
import { sameName, switchReader } from '../dialects/switches.js';
import { applyRules, toolsUnder } from '../dialects/tool-rules.js';
import type { Client, Location } from './client.js';
import { plainEntry } from './entries.js';
import { geminiGuards } from './guards/gemini.js';
import { foldersDownTo, inHome, inProject, jsonIn, listed, located, plainPlaces } from './places.js';

const readEnablement = switchReader(
  () => z.record(z.string(), z.object({ enabled: z.boolean() })),
  (states) =>
    ({ name, keys }) => {
      if (Object.entries(states).some(([id, { enabled }]) => !enabled && sameName(id, name))) keys.disabled = true;
    },
);

const POLICY_CONDITIONS = [
  'argsPattern',
  'commandPrefix',
  'commandRegex',
  'toolAnnotations',
  'subagent',
  'modes',
  'interactive',
];

const readPolicy = switchReader(
  () =>
    z.object({
      rule: z
        .array(
          z.looseObject({
            mcpName: z.string().optional(),
            toolName: z.union([z.string(), z.array(z.string())]).default('*'),
            decision: z.string(),
            priority: z.number().default(0),
          }),
        )
        .default([]),
    }),
  ({ rule: rules }, diagnostics) => {
    const unconditional = rules.filter((rule, index) => {
      const condition = POLICY_CONDITIONS.find((key) => key in rule);
      if (condition && rule.decision === 'deny' && (rule.mcpName || String(rule.toolName).includes('mcp_'))) {
        diagnostics.warn(
          ['rule', index],
          `a rule with "${condition}" does not carry over. Write it again for the proxy's tools.`,
        );
      }
      return !condition;
    });
    const isDenial = ({ decision }: { decision: string }): number => Number(decision === 'deny');
    unconditional.sort((a, b) => a.priority - b.priority || isDenial(a) - isDenial(b));
    return ({ name, keys }) =>
      applyRules(
        keys,
        unconditional.map(({ mcpName, toolName, decision }) => ({
          allowed: decision !== 'deny',
          tools: [toolName]
            .flat()
            .flatMap((tool) => {
              if (mcpName === undefined) return toolsUnder(`mcp_${name}_`, tool);
              return mcpName === '*' || mcpName === name ? tool : [];
            })
            // A wildcard within a tool's name matches nothing, and so makes no exception to a denial.
            .filter((tool) => decision === 'deny' || tool === '*' || !tool.includes('*')),
        })),
      );
  },
);

const inGemini = (path: string): string => join(process.env.GEMINI_CLI_HOME || inHome(), '.gemini', path);
const userFile = (): string => inGemini('settings.json');
const trustRules = (): [string, unknown][] =>
  membersAt(jsonIn(process.env.GEMINI_CLI_TRUSTED_FOLDERS_PATH || inGemini('trustedFolders.json')), []);

const beside = (folder: string): Location[] =>
  located('switches', [join(folder, 'mcp-server-enablement.json')], { read: readEnablement });
const policiesIn = (folder: string, more: Partial<Location> = {}): Location[] =>
  located('switches', listed(join(folder, 'policies'), /\.toml$/), { read: readPolicy, ...more });

const dialect: ClientDialect = {
  variables: 'bare',
  emptyInEnv: true,
  timeoutUnit: 'ms',
  inheritEnv: 'no-secrets',
  redirectUri: () => 'http://localhost/oauth/callback',
  finish(keys) {
    // "query(sql)" admits the tool "query", whatever its arguments.
    if (!Array.isArray(keys.includeTools)) return;
    keys.includeTools = keys.includeTools.map((tool) => (typeof tool === 'string' ? tool.replace(/\(.*/s, '') : tool));
  },
};
const entry = plainEntry({ reference: '${NAME}', limit: { perSecond: 1000, usual: 600 } });

export const gemini: Client = {
  id: 'gemini',
  name: 'Gemini CLI',
  signature: {
    path: /\/(\.?gemini(-cli)?\/settings|gemini-extension)\.json$/,
    keys: ['mcp.allowed', 'mcp.excluded', 'security.auth', 'selectedAuthType'],
  },
  dialect,

  locations(folder) {
    const system = bySystem('/etc/gemini-cli', '/Library/Application Support/GeminiCli', 'C:/ProgramData/gemini-cli');
    const overrides = process.env.GEMINI_CLI_SYSTEM_SETTINGS_PATH || join(system, 'settings.json');
    const defaults = process.env.GEMINI_CLI_SYSTEM_DEFAULTS_PATH || join(dirname(overrides), 'system-defaults.json');
    return [
      ...located('settings', [defaults], { managed: true }),
      ...located('settings', [userFile()]),
      ...beside(inGemini('.')),
      ...policiesIn(inGemini('.')),
      ...inProject(folder, 'settings', ['.gemini/settings.json']),
      ...(folder === undefined ? [] : policiesIn(join(folder, '.gemini'), { project: folder })),
      ...located('settings', [overrides], { managed: true }),
      ...policiesIn(system, { managed: true }),
    ];
  },
  beside,
  userFile,
  projectScope: 'folder',
  knownProjects() {
    const recorded = [...trustRules(), ...membersAt(jsonIn(inGemini('projects.json')), ['projects'])];
    return [...new Set(recorded.map(([folder]) => resolve(folder)))];
  },
  startsInProject: true,
  guards: geminiGuards,

  whyUntrusted(project, files) {
    const asks = files
      .map((file) => (file.project ? undefined : valueAt(file.document, ['security', 'folderTrust', 'enabled'])))
      .findLast((value) => value !== undefined);
    if (asks === false || process.env.GEMINI_CLI_TRUST_WORKSPACE === 'true') return undefined;
    const above = foldersDownTo(project);
    const [, level] =
      trustRules()
        .filter(([folder, rule]) =>
          above.some((each) => isSamePath(each, resolve(folder, rule === 'TRUST_PARENT' ? '..' : '.'))),
        )
        .sort(([a], [b]) => b.length - a.length)[0] ?? [];
    return level === 'TRUST_FOLDER' || level === 'TRUST_PARENT' ? undefined : 'Gemini CLI does not trust this folder';
  },

  entry,
};

/** A fork of Gemini CLI. */
export const qwen: Client = {
  id: 'qwen',
  name: 'Qwen Code',
  signature: { path: /\/\.qwen\/settings\.json$/ },
  dialect: {
    ...dialect,
    emptyInEnv: undefined,
    inheritEnv: true,
    redirectUri: () => 'http://localhost:7777/oauth/callback',
  },
  ...plainPlaces(
    () => [join(process.env.QWEN_HOME || inHome('.qwen'), 'settings.json')],
    '.qwen/settings.json',
    'settings',
  ),
  startsInProject: true,
  entry,
};
