// How a client starts the proxy. A desktop client has a bare PATH, and an upgrade of Node deletes the old one's folder.
import { chmodSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { checkoutOf } from '../base/checkout.js';
import { homeFolder } from '../base/home.js';
import { canonicalPath, isWithin } from '../base/paths.js';
import { RUNS_SCRIPTS } from '../base/system/programs.js';
import type { Launch } from '../config/clients/client.js';

/** A folder that is named after a version, as those of Homebrew and the version managers are. */
const VERSIONED = /(?<=\/)(?:node-?)?v?\d+\.\d+\.\d+[^/]*(?=\/)/;
/** Folders on the PATH of one shell or one command only. */
const PASSING = /node_modules|fnm_multishells/;

const MAIN = fileURLToPath(new URL('../cli/main.js', import.meta.url));
const launcherFile = (): string => resolve(homeFolder(), 'bin', 'mcp-federate');

/** Runs the proxy with `args`, once `installLauncher` has been called. */
export function proxyLaunch(args: string[]): Launch {
  if (RUNS_SCRIPTS) return { command: launcherFile(), args };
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
  return [
    '#!/bin/sh',
    '# Starts mcp-federate for MCP clients. "mcp-federate setup" writes this file anew.',
    ...(MCP_FEDERATE_HOME ? [`export MCP_FEDERATE_HOME=${quoted(canonicalPath(MCP_FEDERATE_HOME))}`] : []),
    'client=${PATH:+$PATH:}',
    `PATH=$client${quoted(terminalFolders().filter(isLasting).join(':'))}`,
    ...finding('node', stableNode(), process.execPath),
    '[ -x "$node" ] || node=$(command -v node)',
    ...finding('main', MAIN),
    'if [ ! -x "$node" ] || [ ! -f "$main" ]; then',
    `  echo 'mcp-federate or Node is no longer where it was. Install it, and run "mcp-federate setup".' >&2`,
    '  exit 1',
    'fi',
    `export PATH="$client"${serverFolders().join(':')}`,
    'exec "$node" "$main" "$@"',
    '',
  ].join('\n');
}

/** Sets `variable` to `path` or, if that is gone, to the file `real` in the highest version that has it. */
function finding(variable: string, path: string, real = path): string[] {
  const set = `${variable}=${quoted(path)}`;
  const version = VERSIONED.exec(real);
  if (!version) return [set];
  const [before, after] = [real.slice(0, version.index), real.slice(version.index + version[0].length)];
  const highest = `printf '%s\\n' ${quoted(before)}*.*.*${quoted(after)} | sort -V | tail -n 1`;
  return [set, `[ -f "$${variable}" ] || ${variable}=$(${highest})`];
}

const quoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

/** The PATH as shell words. The Node that was found takes this one's place, so that no other Node gets ahead of it. */
function serverFolders(): string[] {
  const [own, found] = [dirname(canonicalPath(process.execPath)), '"${node%/*}"'];
  const words = terminalFolders().flatMap((folder) => {
    if (VERSIONED.test(own) && canonicalPath(folder) === own) return found;
    return isLasting(folder) ? quoted(folder) : [];
  });
  return [...new Set([...words, found])];
}

/** The folders of this PATH, without the current project's own. */
function terminalFolders(): string[] {
  const project = checkoutOf(canonicalPath('.'))?.root;
  const folders = [...new Set((process.env.PATH ?? '').split(delimiter))].filter((folder) => isAbsolute(folder));
  if (!project || isWithin(canonicalPath(homeFolder()), project)) return folders;
  return folders.filter((folder) => !isWithin(folder, project) && !isWithin(canonicalPath(folder), project));
}

const isLasting = (folder: string): boolean => !PASSING.test(folder);

/** A link to this Node that an upgrade may keep, if the PATH has one. */
function stableNode(): string {
  const links = terminalFolders()
    .filter(isLasting)
    .map((folder) => join(folder, basename(process.execPath)));
  const own = canonicalPath(process.execPath);
  return links.find((link) => !VERSIONED.test(link) && canonicalPath(link) === own) ?? process.execPath;
}
