// Finding and starting programs. Windows looks in the current folder first, where a cloned repository may have put one.
import type { ChildProcess, SpawnOptions } from 'node:child_process';
import { lstatSync, readFileSync } from 'node:fs';
import { basename, delimiter, extname, join, resolve } from 'node:path';
import spawn from 'cross-spawn';
import { attempt } from '../system-errors.js';
import { WINDOWS } from './platform.js';
import { variableIn } from './variables.js';

const DEFAULT_ENDINGS = '.COM;.EXE;.BAT;.CMD';
const RUNS_BY_ITSELF = /\.(com|exe|bat|cmd)$/i;

/** Whether any program can start a shell script as it would another program. */
export const RUNS_SCRIPTS = !WINDOWS;

/** Keep a child's own searches out of the current folder, such as that of `cmd /c npx`. */
export const SEARCH_VARIABLES: [string, string][] = WINDOWS ? [['NoDefaultCurrentDirectoryInExePath', '1']] : [];

const systemFolder = (): string => join(process.env.SystemRoot || 'C:\\Windows', 'System32');

/** One of Windows' own programs. */
export const systemProgram = (name: string): string => join(systemFolder(), `${name}.exe`);

/** For those programs: a process holds its folder open, and looks there for libraries. */
export const SYSTEM_PROGRAM_OPTIONS = { cwd: WINDOWS ? systemFolder() : undefined, windowsHide: true };

// Clients leave this variable out, and cross-spawn then starts whichever cmd.exe it finds.
if (WINDOWS) process.env.ComSpec ||= systemProgram('cmd');

/** The file that `command` names, for a child that runs in `folder` and has `env` on top of this process's variables. */
export function findProgram(
  command: string,
  folder: string,
  env: NodeJS.ProcessEnv,
  exists: (path: string) => unknown = isFile,
): string | undefined {
  const variable = (name: string): string | undefined => variableIn(env, name) ?? process.env[name];
  const isPath = /[\\/]/.test(command);
  let places = isPath ? [''] : (variable('PATH') ?? '').split(delimiter);
  let endings = [''];
  if (WINDOWS) {
    if (!isPath) places = [...places.map((place) => place.replaceAll('"', '')).filter(Boolean), systemFolder()];
    const known = (variable('PATHEXT') || DEFAULT_ENDINGS).split(';').filter(Boolean);
    // Beside npx.cmd lies npx, a script for other shells.
    endings = extname(command) ? ['', ...known] : [...known, ''];
  }
  for (const place of places) {
    const found = endings.map((ending) => resolve(folder, place, command + ending)).find((path) => exists(path));
    if (found) return found;
  }
  return undefined;
}

/** Like `spawn`, also for a `.cmd` file. A program that is missing may be thrown, or come as an `error` event. */
export function startProgram(command: string, args: string[], options: SpawnOptions): ChildProcess {
  return spawn(...located(command, args, options), options);
}

/** Waits for the program's end. `status` is null if it could not be started. */
export function runProgram(
  command: string,
  args: string[],
  options: Pick<SpawnOptions, 'cwd' | 'env'>,
): { status: number | null; stdout?: string; stderr?: string } {
  try {
    return spawn.sync(...located(command, args, options), { ...options, encoding: 'utf8', windowsHide: true });
  } catch {
    return { status: null };
  }
}

function located(command: string, args: string[], { cwd = '.', env = {} }: SpawnOptions): [string, string[]] {
  if (!WINDOWS) return [command, args];
  const find = (name: string): string => {
    const found = findProgram(name, String(cwd), env);
    if (!found) throw Object.assign(new Error(`${name} was not found`), { code: 'ENOENT' });
    return found;
  };
  const file = find(command.replaceAll('"', ''));
  if (RUNS_BY_ITSELF.test(file)) return [file, args];
  // cross-spawn would look for a script's interpreter in the current folder.
  const [, interpreter, options] = /^#! ?(?:\S*\/env +)?(\S+)(.*)/.exec(readFileSync(file, 'latin1')) ?? [];
  return interpreter ? [find(basename(interpreter)), [...(options?.match(/\S+/g) ?? []), file, ...args]] : [file, args];
}

/** Not `stat`, which fails on the links by which the Microsoft Store installs programs. */
function isFile(path: string): boolean {
  let found = false;
  attempt(() => (found = lstatSync(path, { throwIfNoEntry: false })?.isDirectory() === false));
  return found;
}
