import { randomUUID } from 'node:crypto';
import { renameSync, rmdirSync, truncateSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { attempt } from '../../../../base/system-errors.js';
import { moveFolder, OPEN_FILES_BLOCK } from '../../../../base/system/files.js';
import { makeFolder, namesIn, removeTree, statOf, type StoreFolder } from '../folder.js';
import { Segment } from './segment.js';

const EPOCH = /^\d+-[\da-f]{8}$/;
const YOUNG_MS = 1000;

export const newEpoch = (): string => `${Date.now()}-${randomUUID().slice(0, 8)}`;

export const isYoung = (epoch: string): boolean => Math.abs(Date.now() - parseInt(epoch)) < YOUNG_MS;

/**
 * A log's folder, which holds one folder of segments, named by the epoch. So a process that is behind the times can
 * neither add to a later epoch nor remove it by mistake.
 */
export class Epochs {
  readonly #path: string;

  constructor(
    private readonly store: StoreFolder,
    name: string,
  ) {
    this.#path = join(store.path, name);
  }

  folderOf(epoch: string): string {
    return join(this.#path, epoch);
  }

  /** The numbers of an epoch's segments, in rising order. */
  segmentsOf(epoch: string): number[] {
    const names = namesIn(this.folderOf(epoch)).filter((name) => /^\d+$/.test(name));
    return names.map(Number).sort((a, b) => a - b);
  }

  /** Begins an epoch if there is none. Of several processes that try at once, all but one fail. */
  current(): string {
    const names = namesIn(this.#path);
    const [found, ...others] = names.filter((name) => EPOCH.test(name));
    if (found && others.length === 0) return found;
    for (const name of names) this.remove(name);
    const epoch = newEpoch();
    this.store.withTemporary((temporary) => {
      makeFolder(join(temporary, epoch));
      Segment.create(join(temporary, epoch), epoch, 0);
      // None of these three touches a folder that has something in it.
      if (statOf(this.#path)) attempt(() => (statOf(this.#path)?.isFile() ? unlinkSync : rmdirSync)(this.#path));
      moveFolder(temporary, this.#path);
    });
    return epoch;
  }

  /** Removes an epoch, or one of its segments. */
  remove(epoch: string, index?: number): void {
    const folder = this.folderOf(epoch);
    // A segment that is open elsewhere may keep its name when it is deleted, but it can be moved.
    for (const each of OPEN_FILES_BLOCK ? (index === undefined ? this.segmentsOf(epoch) : [index]) : []) {
      attempt(() =>
        this.store.withTemporary((aside) => {
          renameSync(join(folder, `${each}`), aside);
          removeTree(aside);
        }),
      );
    }
    removeTree(join(folder, `${index ?? ''}`));
  }

  /** Ends whichever epoch there is, as far as permissions allow. Returns whether there was one that ended. */
  endAny(): boolean {
    let ended = false;
    attempt(() => {
      for (const epoch of namesIn(this.#path)) {
        const newest = this.segmentsOf(epoch).slice(-2);
        for (const index of newest) attempt(() => truncateSync(join(this.folderOf(epoch), `${index}`)));
        ended = attempt(() => this.remove(epoch)) || ended;
      }
    });
    return ended;
  }
}
