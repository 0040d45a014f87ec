import { existsSync, type FSWatcher, realpathSync, statSync, watch } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { canonicalPath } from './paths.js';

/** How long a file must stay the same to count as saved. */
const REST_MS = 200;
/** For what raises no event: a mounted volume, a symlink swapped further up, or a system that is out of watches. */
const POLL_MS = 5000;

/**
 * Calls `changed` once a saved file has come to rest. The file need not exist. `stamp` tells its versions apart.
 * Returns a function that ends the watch.
 */
export function watchFile(path: string, changed: () => void, stamp = (): string => stampOf(path)): () => void {
  let watchers = watchFolders(path, look);
  let applied = stamp();
  let resting: NodeJS.Timeout | undefined;
  const poll = setInterval(() => resting ?? settle(applied), POLL_MS).unref();

  function look(): void {
    resting ??= setTimeout(settle, REST_MS, stamp()).unref();
  }

  function settle(before: string): void {
    // A folder may have been created or replaced, or a symlink may lead elsewhere.
    const outdated = watchers;
    watchers = watchFolders(path, look);
    for (const watcher of outdated) watcher.close();
    const seen = stamp();
    resting = seen === before ? undefined : setTimeout(settle, REST_MS, seen).unref();
    if (resting || seen === applied) return;
    applied = seen;
    changed();
  }

  return () => {
    clearInterval(poll);
    clearTimeout(resting);
    for (const watcher of watchers) watcher.close();
  };
}

export function stampOf(path: string): string {
  try {
    const { ino, size, mtimeMs, ctimeMs } = statSync(path, { throwIfNoEntry: false }) ?? {};
    return [ino, size, mtimeMs, ctimeMs].join();
  } catch {
    return 'unreadable';
  }
}

/** Watches the folders of a path and of its target, since a watch on the file itself ends with a rename over it. */
function watchFolders(path: string, listener: () => void): FSWatcher[] {
  const watchers: FSWatcher[] = [];
  const add = (file: string): void => {
    const folder = dirname(file);
    if (folder !== file && !existsSync(folder)) return add(folder);
    // libuv aborts the process when a folder is watched by its short Windows name.
    const watcher = watch(canonicalPath(folder), { persistent: false }, (event, name) => {
      // A renamed neighbour may be a symlink on the way to the file, as in a Kubernetes volume.
      if (event === 'rename' || name === null || name === basename(file)) listener();
    });
    watchers.push(watcher.on('error', () => watcher.close()));
  };
  try {
    const absolute = resolve(path);
    add(absolute);
    const target = existsSync(absolute) ? realpathSync.native(absolute) : absolute;
    if (target !== absolute) add(target);
  } catch {
    // The poll sees the change, and tries again.
  }
  return watchers;
}
