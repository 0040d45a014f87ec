import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { isObject } from '../../protocol/json/json.js';
import type { KeyPath } from '../checks/diagnostics.js';
import { formatOf } from '../files/json.js';

/** What a client's file means by the things that clients spell alike and read differently. */
export interface Dialect {
  /** Unset for the proxy's own config, and for a file that nothing identifies. */
  client?: ClientApp;
  /** `braced` is `${V}`; `bare` adds `$V`; with `none`, a `$` is for the started program to interpret. */
  variables: 'braced' | 'bare' | 'none';
  /** The unit of a numeric `timeout`. */
  timeoutUnit?: 'ms' | 's';
  /** Set if the client gives a server more of its own environment than the proxy does by default. */
  inheritEnv?: true | 'no-secrets';
  /** The project that the file belongs to, if it is not a user's global one. */
  workspace?: string;
  /** The folder of the plugin or extension that the file may belong to. */
  pluginRoot?: string;
  /** For an installed plugin of Claude Code: `name@marketplace`. */
  plugin?: string;
}

interface Signature extends Omit<Dialect, 'client'> {
  path?: RegExp;
  /** Dotted keys that only this client has, which identify a copy under another name. */
  keys?: string[];
  matches?(this: void, document: Record<string, unknown>, file: string): boolean;
}

const isYaml = (file: string): boolean => formatOf(file) === 'YAML';

/** The first that fits names the client. */
const SIGNATURES = {
  opencode: {
    path: /\/(opencode|opencode\/config)\.jsonc?$/,
    matches: ({ $schema, mcp }) =>
      (typeof $schema === 'string' && $schema.includes('opencode.ai')) ||
      Object.values(mcp ?? {}).some((entry) => isObject(entry) && ['local', 'remote'].includes(entry.type as string)),
    variables: 'none',
    timeoutUnit: 'ms',
    inheritEnv: true,
  },
  Continue: {
    path: /\/\.continue\/(\w+\/)?[^/]+$/,
    keys: ['experimental.modelContextProtocolServers'],
    matches: ({ mcpServers }, file) => isYaml(file) && Array.isArray(mcpServers),
    variables: 'braced',
  },
  Goose: {
    path: /\/goose\/(config\/)?config\.yaml$/,
    matches: ({ extensions }, file) => isYaml(file) && extensions !== undefined,
    variables: 'none',
    timeoutUnit: 's',
    inheritEnv: true,
  },
  Kiro: { path: /\/\.kiro\/\w+\/[^/]+$/, keys: ['includeMcpJson', 'powers'], variables: 'braced', timeoutUnit: 'ms' },
  'Amazon Q': {
    path: /\/(\.amazonq|\.aws\/amazonq)\/([\w-]+\/)?[^/]+$/,
    keys: ['useLegacyMcpJson', 'toolAliases', 'toolsSettings'],
    matches: ({ tools }) => Array.isArray(tools) && tools.some((tool) => String(tool).startsWith('@')),
    variables: 'braced',
    timeoutUnit: 'ms',
    inheritEnv: true,
  },
  Zed: { keys: ['context_servers'], variables: 'none', timeoutUnit: 's', inheritEnv: true },
  Codex: { path: /\.toml$/i, keys: ['mcp_servers'], variables: 'none' },
  'VS Code': { keys: ['servers', 'mcp.servers'], variables: 'braced', inheritEnv: true },
  'Copilot CLI': {
    path: /\/(\.?copilot\/mcp-config|\.github\/mcp(-config)?)\.json$/,
    variables: 'bare',
    timeoutUnit: 'ms',
  },
  'Claude Desktop': { path: /\/claude_desktop_config\.json$/, variables: 'none' },
  'Claude Code': {
    path: /\/\.(mcp|claude|claude\/settings(\.local)?|claude-plugin\/plugin)\.json$/,
    keys: ['projects'],
    variables: 'braced',
    timeoutUnit: 'ms',
    inheritEnv: true,
  },
  Cursor: { path: /\/\.cursor\/mcp\.json$/, variables: 'braced' },
  Windsurf: { path: /\/mcp_config\.json$/, variables: 'braced' },
  'Gemini CLI': {
    path: /\/(\.?gemini(-cli)?\/settings|gemini-extension)\.json$/,
    keys: ['mcp.allowed', 'mcp.excluded', 'security.auth', 'selectedAuthType'],
    variables: 'bare',
    timeoutUnit: 'ms',
    inheritEnv: 'no-secrets',
  },
  Cline: { path: /\/cline_mcp_settings\.json$/, variables: 'braced', timeoutUnit: 's' },
  'Roo Code': { path: /\/(\.roo\/mcp|mcp_settings)\.json$/, variables: 'braced', timeoutUnit: 's' },
} satisfies Record<string, Signature>;

export type ClientApp = keyof typeof SIGNATURES;

const IN_CLIENT_FOLDER =
  /[\\/]\.(vscode|cursor|gemini|roo|zed|codex|claude|kiro|amazonq|continue|opencode|copilot|github)([\\/](settings|agents|cli-agents|mcpServers))?$/;

const INSTALLED_PLUGIN = /\/plugins\/(?:cache|marketplaces)\/([^/]+)\/(?:(?:external_)?plugins\/)?([^/]+)\//;

export function valueAt(document: unknown, path: KeyPath): unknown {
  return path.reduce((parent, key) => (isObject(parent) ? parent[key] : undefined), document);
}

/** What is known of a file beforehand. */
export interface FileOrigin {
  /** The client that reads it, whatever it holds. */
  client?: ClientApp;
  /** Its client, if nothing in it shows one. */
  fallback?: ClientApp;
  /** The project that the client is opened in; by default the current folder. */
  project?: string;
}

export function dialectOf(file: string | undefined, document: Record<string, unknown>, origin: FileOrigin): Dialect {
  if (file === undefined) return { variables: 'braced' };
  const absolute = resolve(file);
  const fits = ({ path, keys = [], matches }: Signature): boolean | undefined =>
    path?.test(absolute.replaceAll('\\', '/')) ||
    keys.some((key) => valueAt(document, key.split('.')) !== undefined) ||
    matches?.(document, absolute);
  const client =
    origin.client ?? (Object.keys(SIGNATURES) as ClientApp[]).find((name) => fits(SIGNATURES[name])) ?? origin.fallback;
  const [, marketplace, plugin] = INSTALLED_PLUGIN.exec(absolute.replaceAll('\\', '/')) ?? [];
  return {
    variables: 'braced',
    ...(client && SIGNATURES[client]),
    client,
    plugin: plugin && `${plugin}@${marketplace}`,
    workspace: plugin ? undefined : workspaceOf(absolute),
    pluginRoot: dirname(absolute).replace(/[\\/]\.claude-plugin$/, ''),
  };
}

function workspaceOf(file: string): string | undefined {
  const folder = dirname(file);
  if (basename(file) === '.mcp.json') {
    // A plugin's servers start in whichever project uses the plugin.
    return folder !== process.cwd() && existsSync(join(folder, '.claude-plugin')) ? undefined : folder;
  }
  const above = folder.replace(IN_CLIENT_FOLDER, '');
  if (above !== folder) return above === homedir() ? undefined : above;
  const opencodeHome = join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'opencode');
  return /^opencode\.jsonc?$/.test(basename(file)) && folder !== opencodeHome ? folder : undefined;
}
