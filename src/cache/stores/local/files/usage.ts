import { appendFileSync, closeSync, fstatSync, openSync, readSync, statSync, writeFileSync } from 'node:fs';
import { attempt } from '../../../../base/system-errors.js';
import { OPEN_FILES_BLOCK, replaceFile } from '../../../../base/system/files.js';
import { FILE_MODE, removeTree, statOf, type StoreFolder } from '../folder.js';

export const BLOCK_BYTES = 4096;
const TIME_BYTES = 16;

const blocksOf = (bytes: number): number => Math.ceil(bytes / BLOCK_BYTES);

export interface Reading {
  bytes: number;
  /** 0 if unknown, and then `bytes` may be too low. */
  sweptAt: number;
}

/**
 * How much a folder holds at most, known to all processes without a scan or a lock. It is a file with the time of the
 * last sweep and then a byte for each block, since appending is the one way to add atomically.
 */
export class Usage {
  constructor(
    private readonly store: StoreFolder,
    private readonly path: string,
  ) {}

  read(): Reading {
    const reading = { bytes: 0, sweptAt: 0 };
    attempt(() => {
      const [fd, time] = [openSync(this.path, 'r'), Buffer.alloc(TIME_BYTES)];
      attempt(() => {
        readSync(fd, time, 0, TIME_BYTES, 0);
        reading.sweptAt = Number(time.toString('latin1')) || 0;
        reading.bytes = (fstatSync(fd).size - (reading.sweptAt ? TIME_BYTES : 0)) * BLOCK_BYTES;
      });
      closeSync(fd);
    });
    return reading;
  }

  /** Call it once the file is in place: then a sweep either finds the file or sees this. */
  add(bytes: number): void {
    appendFileSync(this.path, Buffer.alloc(blocksOf(bytes)), { mode: FILE_MODE });
  }

  /** Starts over from what `count` finds, plus what is added meanwhile, unless another process has done so first. */
  async recount(count: () => Promise<number>): Promise<void> {
    if (statOf(this.path)?.isDirectory()) removeTree(this.path);
    // While the file is open, its inode is not given to another, and it shows what is added during the rename.
    // Where an open file cannot be replaced, those last additions wait for the next sweep.
    const fd = openSync(this.path, 'a', FILE_MODE);
    const before = fstatSync(fd);
    if (OPEN_FILES_BLOCK) closeSync(fd);
    try {
      const found = Buffer.alloc(TIME_BYTES + blocksOf(await count()));
      if (statOf(this.path)?.ino !== before.ino) return;
      found.write(`${Date.now()}`.padStart(TIME_BYTES, '0'));
      let carried = before.size;
      const addedMeanwhile = (): Buffer => {
        const added = Math.max(0, (OPEN_FILES_BLOCK ? statSync(this.path) : fstatSync(fd)).size - carried);
        carried += added;
        return Buffer.alloc(added);
      };
      this.store.withTemporary((temporary) => {
        writeFileSync(temporary, Buffer.concat([found, addedMeanwhile()]), { mode: FILE_MODE });
        replaceFile(temporary, this.path);
      });
      if (!OPEN_FILES_BLOCK) appendFileSync(this.path, addedMeanwhile(), { mode: FILE_MODE });
    } finally {
      if (!OPEN_FILES_BLOCK) closeSync(fd);
    }
  }
}
