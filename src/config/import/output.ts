// Writes the imported config. Clients' files often hold tokens in the clear, and no test can tell every one.
import { appendFileSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, relative, resolve, sep } from 'node:path';
import { checkoutOf } from '../../base/checkout.js';
import { canonicalPath } from '../../base/paths.js';
import { makePrivateFile } from '../../base/system/private-files.js';
import { runProgram } from '../../base/system/programs.js';
import { ConfigError } from '../errors.js';

/** Returns the file that it added `path` to so that git ignores it, if any. Throws `ConfigError`. */
export function writeOutput(path: string, config: object): string | undefined {
  let created = false;
  try {
    mkdirSync(dirname(path), { recursive: true });
    // The file stays empty until git ignores it.
    makePrivateFile(path);
    created = true;
    const excludes = keepOutOfGit(canonicalPath(path));
    writeFileSync(path, `${JSON.stringify(config, null, 2)}\n`);
    return excludes;
  } catch (error) {
    if (created) rmSync(path, { force: true });
    const { code, message, syscall } = error as NodeJS.ErrnoException;
    const cause = code === 'EEXIST' && syscall === 'open' ? 'already exists' : `cannot be written (${message})`;
    throw new ConfigError(`${path} ${cause}. Name another file with -o FILE.`);
  }
}

function keepOutOfGit(file: string): string | undefined {
  const root = checkoutOf(dirname(file))?.root;
  if (root === undefined) return undefined;
  const inRoot = relative(root, file).replaceAll(sep, '/');
  // A repository's config could name a program for git to run.
  const git = (...args: string[]): ReturnType<typeof runProgram> =>
    runProgram('git', ['-c', 'core.fsmonitor=false', ...args], { cwd: root });
  const isIgnored = (): boolean | undefined => [true, false][git('check-ignore', '-q', `./${inRoot}`).status ?? -1];
  if (isIgnored()) return undefined;

  // Unlike .gitignore, this list is no change for the user to commit.
  const named = git('rev-parse', '--git-path', 'info/exclude');
  const excludes = resolve(root, named.status === 0 && named.stdout ? named.stdout.trim() : '.git/info/exclude');
  mkdirSync(dirname(excludes), { recursive: true });
  appendFileSync(excludes, `\n/${inRoot.replace(/[\\*?[ ]/g, '\\$&')}\n`);
  if (isIgnored() === false) throw new Error('it may hold secrets, and git tracks it or is told not to ignore it');
  return excludes;
}
