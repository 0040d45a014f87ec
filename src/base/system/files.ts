// Replacing files. Windows refuses while another process has one open, be it a window or a virus scanner.
import { existsSync, renameSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../system-errors.js';
import { WINDOWS } from './platform.js';

const RETRY_MS = 10;
/** The whole process waits this long at most. */
const BLOCKING_MS = 500;
const PATIENT_MS = 10_000;

/** Whether an open file keeps others from replacing it and, with Node 20, from deleting its folder. */
export const OPEN_FILES_BLOCK = WINDOWS;

const isInUse = (error: unknown): boolean => WINDOWS && ['EPERM', 'EACCES', 'EBUSY'].includes(codeOf(error));

/** Repeats `work` for a moment while a file that it needs is in use. */
export function retryWhileInUse(work: () => void): void {
  for (let waited = 0; ; waited += RETRY_MS) {
    try {
      return work();
    } catch (error) {
      if (!isInUse(error) || waited >= BLOCKING_MS) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_MS);
    }
  }
}

export const replaceFile = (from: string, to: string): void => retryWhileInUse(() => renameSync(from, to));

/** For contents that cannot be had again. */
export async function replaceFilePatiently(from: string, to: string): Promise<void> {
  for (let waited = 0; ; waited += RETRY_MS) {
    try {
      return await rename(from, to);
    } catch (error) {
      if (!isInUse(error) || waited >= PATIENT_MS) throw error;
      await sleep(RETRY_MS);
    }
  }
}

/** Fails with `EEXIST` or `ENOTEMPTY` if another folder has the name, where Windows itself says `EPERM`. */
export function moveFolder(from: string, to: string): void {
  retryWhileInUse(() => {
    try {
      renameSync(from, to);
    } catch (error) {
      throw isInUse(error) && existsSync(to) ? Object.assign(error as Error, { code: 'EEXIST' }) : error;
    }
  });
}
