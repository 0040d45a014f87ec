// The files that make up a local program, as far as its command shows them. Its data is not among them.
import { realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { digest } from '../../base/digest.js';
import { forThisTurn } from '../../base/for-this-turn.js';
import { getOrAdd } from '../../base/maps.js';
import { attempt } from '../../base/system-errors.js';
import { findProgram } from '../../base/system/programs.js';
import { variableIn } from '../../base/system/variables.js';
import type { StdioEndpoint } from '../../config/types.js';
import { entriesOf, fileStamp, statOf } from '../../base/stats.js';

const [MAX_FILES, MAX_FOLDERS] = [500, 100];
const SOURCE = /\.([cm]?[jt]sx?|py|rb|php|go|rs|java|kts?|cs|swift|lua|pl|exs?|sh|ps1|cmd|bat)$/i;
const BUILD_OR_CONFIG = /\.(jar|dll|exe|wasm|pyz|phar|ya?ml|toml|ini|conf|cfg|env|jsonc?|xml|graphql|proto)$/i;
/** A JSON or YAML file is data where its name or its option says so. */
const DATA = /(^|[^a-z])(db|data(base)?|logs?|memory|state|stor(e|age)|cache|history|output|session)([^a-z]|$)/i;
const INSTALLED = /[\\/](node_modules|site-packages)[\\/]/;
const NOT_SOURCE = /^(\.|node_modules$|__pycache__$|venv$|vendor$|target$|coverage$|tests?$|__tests__$)/;
const MANIFESTS = ['package.json', 'pyproject.toml', 'deno.json', 'go.mod', 'Cargo.toml', 'Gemfile'];
/** How far above a script its package may begin. */
const MAX_LEVELS = 3;
/** After either of these, a folder is the program's own. After any other argument it is one that the program serves. */
const ENTERS_FOLDER = /^(--directory|--prefix|--cwd|--dir|-C|cd)$/;
const RUNS_FOLDER = /^(--project|--from|run|node|bun|deno|tsx|python[\d.]*)$/;
const SHELL = /^((ba|z|da)?sh|cmd)$/;
/** These run a script of the package in the working folder. */
const PACKAGE_SCRIPT = /^((npm|pnpm|yarn|bun) (--\S+ |-s )*(start|run)|(uv|poetry|cargo) run)\b/;

/** Changes with any of the program's files. */
export function codeStamp(endpoint: StdioEndpoint, folder: string): string {
  // `PATH` itself is left out: clients put folders of their own on it, which differ from one window to the next.
  const program = programOf(endpoint, folder);
  const words = [basename(endpoint.command).replace(/\.(exe|cmd)$/i, '')];
  const isLine = (at: number): boolean =>
    SHELL.test(words[0] ?? '') && /^(-[a-z]*|\/)c$/i.test(endpoint.args[at - 1] ?? '');
  const args = endpoint.args.flatMap((argument, at) => (isLine(at) ? shellWords(argument) : argument));
  words.push(...args.flatMap((argument) => /^(-[\w-]+)=(.*)/s.exec(argument)?.slice(1) ?? argument));
  const [files, trees] = [program ? [program] : [], [] as string[]];
  let base = folder;
  for (const [at, word] of words.entries()) {
    const before = words[at - 1];
    if (before === undefined || word.startsWith('-')) continue;
    const path = resolve(base, word);
    const isFolder = statOf(path)?.isDirectory();
    if (before === '-m') trees.push(...modulePaths(word, base));
    else if (isFolder && ENTERS_FOLDER.test(before)) trees.push((base = path));
    else if (isFolder && RUNS_FOLDER.test(before)) trees.push(path);
    else if (isCode(path, before)) files.push(path);
  }
  const scripts = files.filter((file) => SOURCE.test(file)).map(withoutLinks);
  trees.push(...scripts.filter((script) => !INSTALLED.test(script)).flatMap(foldersAround));
  if (trees.length === 0 && PACKAGE_SCRIPT.test(words.join(' ')) && isPackage(folder)) trees.push(folder);
  return digest([...files, ...sourcesIn(trees)].map(fileStamp).join());
}

/** Most of a config's servers are started by the same few commands. */
const programs = forThisTurn(() => new Map<string, string>());

function programOf({ command, env }: StdioEndpoint, folder: string): string {
  const key = JSON.stringify([command, folder, variableIn(env, 'PATH'), variableIn(env, 'PATHEXT')]);
  return getOrAdd(programs(), key, () => findProgram(command, folder, env, fileStamp) ?? '');
}

/** The words of a command line such as `cd server && node "main.js"`. */
function shellWords(line: string): string[] {
  return Array.from(
    line.matchAll(/"([^"]*)"|'([^']*)'|[^\s;&|]+/g),
    ([word, double, single]) => double ?? single ?? word,
  );
}

function isCode(path: string, option: string): boolean {
  const stats = statOf(path);
  if (!stats?.isFile()) return false;
  if (BUILD_OR_CONFIG.test(path)) return !DATA.test(`${option.startsWith('-') ? option : ''} ${basename(path)}`);
  return SOURCE.test(path) || (!basename(path).includes('.') && (stats.mode & 0o111) !== 0);
}

function withoutLinks(path: string): string {
  attempt(() => INSTALLED.test(path) || (path = realpathSync.native(path)));
  return path;
}

/** Where `python -m` finds a package that is not installed. A single file has its neighbours. */
function modulePaths(name: string, folder: string): string[] {
  const [top = ''] = name.split('.');
  const isFile = statOf(join(folder, `${top}.py`));
  return isFile ? [folder] : [join(folder, top), join(folder, 'src', top)];
}

const isPackage = (folder: string): boolean => MANIFESTS.some((name) => statOf(join(folder, name)));

/** A script's own folder, and then its package's. */
function foldersAround(script: string): string[] {
  const own = dirname(script);
  for (let [folder, level] = [own, 0]; level <= MAX_LEVELS && folder !== homedir(); level++) {
    if (isPackage(folder)) return [own, folder];
    folder = dirname(folder);
  }
  return [own];
}

/** The nearest source files, within the bounds. The folders in the user's home are other projects. */
function sourcesIn(trees: string[]): string[] {
  const files: string[] = [];
  const folders = new Set(trees);
  let visited = 0;
  for (const folder of folders) {
    if (visited++ >= MAX_FOLDERS || files.length >= MAX_FILES) break;
    for (const entry of entriesOf(folder)) {
      if (!entry.isDirectory()) {
        if (SOURCE.test(entry.name) || MANIFESTS.includes(entry.name)) files.push(join(folder, entry.name));
      } else if (!NOT_SOURCE.test(entry.name) && folder !== homedir()) folders.add(join(folder, entry.name));
    }
  }
  return files.slice(0, MAX_FILES);
}
