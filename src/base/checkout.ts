// Where a folder stands in a git repository. Read from the files, since starting git would slow a window's start.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { attempt } from './system-errors.js';
import { isSamePath } from './system/spelling.js';

export interface Checkout {
  /** The top of the work tree that holds the folder. */
  root: string;
  /** The top of the repository's main work tree. It differs from `root` in a linked worktree. */
  main: string;
}

/** Unset outside any work tree. */
export function checkoutOf(folder: string): Checkout | undefined {
  const marker = statSync(join(folder, '.git'), { throwIfNoEntry: false });
  if (marker) return { root: folder, main: (marker.isFile() && mainOf(folder)) || folder };
  return dirname(folder) === folder ? undefined : checkoutOf(dirname(folder));
}

/** The tops of a repository's linked worktrees. */
export function worktreesOf({ main }: Checkout): string[] {
  const folder = join(main, '.git', 'worktrees');
  let roots: string[] = [];
  attempt(() => {
    roots = readdirSync(folder).map((name) =>
      resolve(folder, name, readFileSync(join(folder, name, 'gitdir'), 'utf8').trim(), '..'),
    );
  });
  return roots.filter((root) => isSamePath(mainOf(root) ?? root, main));
}

/** A linked worktree's `.git` names its own folder in the repository, and that names the common one. A submodule's does not. */
function mainOf(root: string): string | undefined {
  try {
    const own = resolve(root, readFileSync(join(root, '.git'), 'utf8').replace('gitdir:', '').trim());
    const common = resolve(own, readFileSync(join(own, 'commondir'), 'utf8').trim());
    // Any folder can claim to be a worktree, so the repository must name it too.
    const named = resolve(own, readFileSync(join(own, 'gitdir'), 'utf8').trim());
    const isKnown = dirname(dirname(own)) === common && isSamePath(named, join(root, '.git'));
    return isKnown ? (basename(common) === '.git' ? dirname(common) : common) : undefined;
  } catch {
    return undefined;
  }
}
