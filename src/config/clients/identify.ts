// Whose a file is, judged by its path and its keys.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { isObject } from '../../protocol/json/json.js';
import type { Source } from '../checks/diagnostics.js';
import { valueAt, type Dialect } from '../dialects/dialect.js';
import type { Client } from './client.js';
import { CLIENTS } from './index.js';

const INSTALLED_PLUGIN = /\/plugins\/(?:cache|marketplaces)\/([^/]+)\/(?:(?:external_)?plugins\/)?([^/]+)\//;
const IN_CLIENT_FOLDER =
  /[\\/]\.(vscode|cursor|gemini|qwen|roo|kilocode|zed|codex|claude|kiro|amazonq|continue|opencode|copilot|github|junie|factory|agents)([\\/](settings|agents|cli-agents|mcpServers|mcp))?$/;

/** `client` is unset for the proxy's own config, and for a file that nothing identifies. */
export function identify({ file, value }: Source): { client?: Client; dialect: Dialect } {
  if (file === undefined || !isObject(value)) return { dialect: { variables: 'braced' } };
  const absolute = resolve(file);
  const client = byPath(absolute) ?? byKeys(value, absolute);
  const dialect = dialectOf(client, absolute);
  return { client, dialect: dialect.plugin ? dialect : { ...dialect, workspace: workspaceOf(absolute, client) } };
}

export function dialectOf(client: Client | undefined, file: string): Dialect {
  const [, marketplace, plugin] = INSTALLED_PLUGIN.exec(file.replaceAll('\\', '/')) ?? [];
  return {
    variables: 'braced',
    ...client?.dialect,
    ofClient: client !== undefined,
    plugin: plugin && `${plugin}@${marketplace}`,
    pluginRoot: dirname(file).replace(/[\\/]\.claude-plugin$/, ''),
  };
}

/** A fork keeps the name of the file, so the longest match decides. */
function byPath(file: string): Client | undefined {
  const path = file.replaceAll('\\', '/');
  const length = ({ signature }: Client): number => signature.path?.exec(path)?.[0].length ?? 0;
  return CLIENTS.filter(length).sort((a, b) => length(b) - length(a))[0];
}

function byKeys(document: Record<string, unknown>, file: string): Client | undefined {
  return CLIENTS.find(
    ({ signature: { keys = [], matches } }) =>
      keys.some((key) => valueAt(document, key.split('.')) !== undefined) || matches?.(document, file),
  );
}

function workspaceOf(file: string, client: Client | undefined): string | undefined {
  const folder = dirname(file);
  if (basename(file) === '.mcp.json') {
    // A plugin's servers start in whichever project uses the plugin.
    return folder !== process.cwd() && existsSync(join(folder, '.claude-plugin')) ? undefined : folder;
  }
  const above = folder.replace(IN_CLIENT_FOLDER, '');
  if (above !== folder) return above === homedir() ? undefined : above;
  return client?.locations(folder).find((location) => resolve(location.file) === file)?.project;
}
