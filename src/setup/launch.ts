// How a client starts the proxy. A desktop client has a bare PATH, and an upgrade of Node deletes the old one's folder.
import { chmodSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { checkoutOf } from '../base/checkout.js';
import { homeFolder } from '../base/home.js';
import { canonicalPath, isWithin } from '../base/paths.js';
import type { Launch } from '../config/clients/client.js';

/** A folder that is named after a version, as those of Homebrew and the version managers are. */
const VERSIONED = /(?<=\/)(?:node-?)?v?\d+\.\d+\.\d+[^/]*(?=\/)/;
/** Folders on the PATH of one shell or one command only. */
const PASSING = /node_modules|fnm_multishells/;

const MAIN = fileURLToPath(new URL('../cli/main.js', import.meta.url));
const launcherFile = (): string => join(homeFolder(), 'bin', 'mcp-federate');

/** Runs the proxy with `args`, once `installLauncher` has been called. */
export function proxyLaunch(args: string[]): Launch {
  if (process.platform !== 'win32') return { command: launcherFile(), args };
  // Clients cannot start a script without a shell there, Node's folder has no version, and every program has the user's PATH.
  const { MCP_FEDERATE_HOME } = process.env;
  return { command: stableNode(), args: [MAIN, ...args], ...(MCP_FEDERATE_HOME && { env: { MCP_FEDERATE_HOME } }) };
}

export function installLauncher(): void {
  const file = launcherFile();
  if (proxyLaunch([]).command !== file) return;
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(`${file}.new`, launcherText());
  chmodSync(`${file}.new`, 0o700);
  renameSync(`${file}.new`, file);
}

function launcherText(): string {
  const { MCP_FEDERATE_HOME } = process.env;
  const node = stableNode();
  return [
    '#!/bin/sh',
    '# Starts mcp-federate for MCP clients. "mcp-federate setup" writes this file anew.',
    ...(MCP_FEDERATE_HOME ? [`export MCP_FEDERATE_HOME=${quoted(canonicalPath(MCP_FEDERATE_HOME))}`] : []),
    `PATH="\${PATH:+$PATH:}"${quoted(lastingFolders().join(':'))}`,
    ...finding('node', node),
    '[ -x "$node" ] || node=$(command -v node)',
    ...finding('main', MAIN),
    'if [ ! -x "$node" ] || [ ! -f "$main" ]; then',
    `  echo 'mcp-federate or Node is no longer where it was. Install it, and run "mcp-federate setup".' >&2`,
    '  exit 1',
    'fi',
    'export PATH="$PATH:${node%/*}"',
    'exec "$node" "$main" "$@"',
    '',
  ].join('\n');
}

/** Sets `variable` to `path` or, if that is gone, to the same file of the latest other version. */
function finding(variable: string, path: string): string[] {
  const [before = '', after] = path.split(VERSIONED, 2);
  const set = `${variable}=${quoted(path)}`;
  if (after === undefined) return [set];
  const rest = path.slice(path.indexOf('/', before.length));
  return [set, `[ -f "$${variable}" ] || for ${variable} in ${quoted(before)}*${quoted(rest)}; do :; done`];
}

const quoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

/** The folders of this PATH that are neither one project's nor one shell's. */
function lastingFolders(): string[] {
  const project = checkoutOf(process.cwd())?.root;
  const folders = (process.env.PATH ?? '').split(delimiter).filter((folder) => isAbsolute(folder));
  const isOwn = (folder: string): boolean => !!project && !isWithin(homeFolder(), project) && isWithin(folder, project);
  return [...new Set(folders)].filter((folder) => !PASSING.test(folder) && !isOwn(folder));
}

/** A link to this Node that an upgrade keeps, if the PATH has one. */
function stableNode(): string {
  const name = process.execPath.slice(dirname(process.execPath).length + 1);
  const links = lastingFolders().map((folder) => join(folder, name));
  const own = canonicalPath(process.execPath);
  return links.find((link) => !VERSIONED.test(link) && canonicalPath(link) === own) ?? process.execPath;
}
