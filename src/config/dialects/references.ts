// The clients' ways to refer to a variable, a file or a folder.
import { basename } from 'node:path';
import { isObject } from '../../protocol/json/json.js';
import type { Dialect } from './dialect.js';

const PLUGIN_ROOT = /\$\{(?:CLAUDE_PLUGIN_ROOT|extensionPath)(?::-[^{}]*)?\}/g;
const WORKSPACE = /(?<!\$)\$\{(?:workspace(?:Folder|Root|Path)(Basename)?|CLAUDE_PROJECT_DIR(?::-[^{}]*)?)\}/g;

/** Rewrites a value so that the proxy's own expansion gives what the client's would. */
export function translateVariables(text: string, key: string, dialect: Dialect): string {
  const { ofClient, variables, translate, workspace, relocatable, pluginRoot } = dialect;
  if (translate) return translate(text);
  if (variables === 'none') return escapeVariables(text);
  if (!ofClient && workspace === undefined) return text;
  const translated = (variables === 'bare' ? fromBare(text, key) : text)
    .replace(/\$\{\{\s*(?:secrets|inputs|env)\.(\w+)\s*\}\}/g, '$${$1}')
    .replace(/\$\{user_config\.(\w+)\}/g, (_, name: string) => `\${${name.toUpperCase()}}`)
    .replace(PLUGIN_ROOT, (reference) => (pluginRoot === undefined ? reference : escapeVariables(pluginRoot)))
    .replace(WORKSPACE, (_, nameOnly: string = '') => {
      if (workspace === undefined || relocatable) return `\${workspaceFolder${nameOnly}}`;
      return escapeVariables(nameOnly ? basename(workspace) : workspace);
    });
  if (key !== 'env' || !dialect.emptyInEnv) return translated;
  return translated.replace(/\$\{(?!workspaceFolder|userHome|pathSeparator)(\w+)(?::-\$\1)?\}/g, '$${$1:-}');
}

/** A program gets an unset `$word` as written, since it may be part of a password or of a shell's script. */
function fromBare(text: string, key: string): string {
  const forProgram = ['command', 'args', 'env', 'cwd'].includes(key);
  return forProgram ? text.replace(/\$([A-Za-z_]\w*)/g, '$${$1:-$$$1}') : withBraces(text);
}

export function withBraces(text: string): string {
  return text.replace(/\$([A-Za-z_]\w*)/g, '$${$1}');
}

export function escapeVariables(text: string): string {
  return text.replaceAll('${', () => '$${');
}

export function mapStrings(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapStrings(item, change)]));
}
