import { homedir } from 'node:os';
import { basename, dirname, resolve } from 'node:path';

/** What a client's file means by the things that clients spell alike and read differently. */
export interface Dialect {
  /** Unset for the proxy's own config, and for a file that nothing identifies. */
  client?: string;
  /** `braced` is `${V}`; `bare` adds `$V`; with `none`, a `$` is for the started program to interpret. */
  variables: 'braced' | 'bare' | 'none';
  /** The unit of a numeric `timeout`. */
  timeoutUnit?: 'ms' | 's';
  /** The project that the file belongs to, if it is not a user's global one. */
  workspace?: string;
}

interface Signature extends Dialect {
  path?: RegExp;
  /** A top-level key that only this client has. */
  key?: string;
}

const SIGNATURES: Signature[] = [
  { client: 'Zed', key: 'context_servers', variables: 'none', timeoutUnit: 's' },
  { client: 'Codex', key: 'mcp_servers', variables: 'none' },
  { client: 'VS Code', key: 'servers', variables: 'braced' },
  { client: 'Claude Desktop', path: /\/claude_desktop_config\.json$/, variables: 'none' },
  { client: 'Claude Code', path: /\/\.(mcp|claude)\.json$/, key: 'projects', variables: 'braced', timeoutUnit: 'ms' },
  { client: 'Cursor', path: /\/\.cursor\/mcp\.json$/, variables: 'braced' },
  { client: 'Windsurf', path: /\/mcp_config\.json$/, variables: 'braced' },
  { client: 'Gemini CLI', path: /\/\.?gemini(-cli)?\/settings\.json$/, variables: 'bare', timeoutUnit: 'ms' },
  { client: 'Cline', path: /\/cline_mcp_settings\.json$/, variables: 'braced', timeoutUnit: 's' },
  { client: 'Roo Code', path: /\/(\.roo\/mcp|mcp_settings)\.json$/, variables: 'braced', timeoutUnit: 's' },
];

export function dialectOf(file: string | undefined, document: Record<string, unknown>): Dialect {
  if (file === undefined) return { variables: 'braced' };
  const absolute = resolve(file);
  const signature = SIGNATURES.find(
    ({ path, key }) => path?.test(absolute.replaceAll('\\', '/')) || (key !== undefined && key in document),
  );
  return { variables: 'braced', ...signature, workspace: workspaceOf(absolute) };
}

function workspaceOf(file: string): string | undefined {
  const folder = dirname(file);
  if (basename(file) === '.mcp.json') return folder;
  const inProject = /^\.(vscode|cursor|gemini|roo|zed|codex)$/.test(basename(folder)) && dirname(folder) !== homedir();
  return inProject ? dirname(folder) : undefined;
}

/** Rewrites a value so that the proxy's own expansion gives what the client's would. */
export function translateVariables(text: string, { variables, workspace }: Dialect): string {
  if (variables === 'none') return escapeVariables(text);
  const braced = variables === 'bare' ? text.replace(/\$([A-Za-z_]\w*)/g, '$${$1}') : text;
  if (workspace === undefined) return braced;
  return braced.replace(/(?<!\$)\$\{workspace(?:Folder|Root)(Basename)?\}/g, (_, nameOnly) =>
    escapeVariables(nameOnly ? basename(workspace) : workspace),
  );
}

export function escapeVariables(text: string): string {
  return text.replaceAll('${', () => '$${');
}
