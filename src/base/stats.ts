import { type Dirent, readdirSync, type Stats, statSync } from 'node:fs';
import { forThisTurn } from './for-this-turn.js';
import { getOrAdd } from './maps.js';
import { attempt } from './system-errors.js';

/** Servers that are set up together mostly name the same programs and folders. */
const seen = forThisTurn(() => new Map<string, Stats | null>());
const listed = forThisTurn(() => new Map<string, Dirent[]>());

export function entriesOf(folder: string): Dirent[] {
  return getOrAdd(listed(), folder, () => {
    let entries: Dirent[] = [];
    attempt(() => (entries = readdirSync(folder, { withFileTypes: true })));
    return entries;
  });
}

export function statOf(path: string): Stats | null {
  return getOrAdd(seen(), path, () => {
    try {
      return statSync(path, { throwIfNoEntry: false }) ?? null;
    } catch {
      // Most arguments are not paths, and some cannot be.
      return null;
    }
  });
}

/** A file system reuses the number of a deleted folder, so its time of birth counts too. */
export function folderId(path: string): string | undefined {
  const stats = statOf(path);
  return stats?.isDirectory() ? `${stats.dev} ${stats.ino} ${stats.birthtimeMs}` : undefined;
}

/** Package managers may give every version of a file the same modification time, but not the same change time. */
export function fileStamp(path: string): string | undefined {
  const stats = statOf(path);
  return stats?.isFile() ? `${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : undefined;
}
