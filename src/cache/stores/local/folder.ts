import { randomUUID } from 'node:crypto';
import { existsSync, lstatSync, readdirSync, rmSync, type Stats, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isRunning } from '../../../base/processes.js';
import { attempt } from '../../../base/system-errors.js';
import { makePrivateFolder } from '../../../base/system/private-files.js';

export const FILE_MODE = 0o600;
/** A temporary file this old is a leftover, even if some process has its writer's id. */
const LEFTOVER_MS = 600_000;

export const statOf = (path: string): Stats | undefined => statSync(path, { throwIfNoEntry: false });

export const removeTree = (path: string): void => rmSync(path, { recursive: true, force: true });

/** The names in a folder, which may be missing. */
export function namesIn(folder: string): string[] {
  return statOf(folder)?.isDirectory() ? readdirSync(folder) : [];
}

/** The system lets root ignore the mode, but what was made read-only is meant to be so. */
export function requireWritable(path: string, stats = statOf(path)): void {
  if (stats && !(stats.mode & 0o200)) throw Object.assign(new Error(`${path} is read-only`), { code: 'EACCES' });
}

export function makeFolder(path: string): void {
  const stats = statOf(path);
  if (stats?.isDirectory()) return requireWritable(path, stats);
  makeFolder(dirname(path));
  makePrivateFolder(path);
}

/** The store's folder, which is made when something is first written. */
export class StoreFolder {
  readonly path: string;
  readonly #temporary: string;

  constructor(home: string) {
    // The version is in the name, so that releases with different formats never read each other's.
    this.path = join(home, 'store-v1');
    this.#temporary = join(this.path, 'tmp');
  }

  get exists(): boolean {
    return existsSync(this.path);
  }

  /** Lends `work` an unused path, to build something there and rename it. */
  withTemporary(work: (path: string) => void): void {
    makeFolder(this.path);
    this.makeSubfolder(this.#temporary);
    const path = join(this.#temporary, `${process.pid}-${randomUUID()}`);
    try {
      work(path);
    } catch (error) {
      attempt(() => removeTree(path));
      throw error;
    }
  }

  /** Replaces any file that is in the way. */
  makeSubfolder(path: string): void {
    if (dirname(path) !== this.path) this.makeSubfolder(dirname(path));
    const stats = statOf(path);
    if (stats?.isDirectory()) return requireWritable(path, stats);
    if (stats) rmSync(path, { force: true });
    makeFolder(path);
  }

  /** Removes what killed processes were writing. */
  removeLeftovers(): void {
    for (const name of namesIn(this.#temporary)) {
      const path = join(this.#temporary, name);
      attempt(() => {
        const old = Math.abs(Date.now() - lstatSync(path).ctimeMs) > LEFTOVER_MS;
        if (old || !isRunning(parseInt(name))) removeTree(path);
      });
    }
  }
}
