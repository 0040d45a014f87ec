import {
  accessSync,
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  fstatSync,
  fsyncSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  type Stats,
  statSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { isRunning } from '../../base/processes.js';
import { attempt, codeOf } from '../../base/system-errors.js';
import { retryWhileInUse } from '../../base/system/files.js';
import { ConfigError } from '../../config/errors.js';

const CAUSES: Record<string, string> = {
  ENOSPC: 'the disk is full',
  EDQUOT: 'the disk quota is used up',
  EROFS: 'it is on a read-only file system',
  EACCES: 'permission is denied',
  EPERM: 'permission is denied',
  EBUSY: 'it is a mount point or in use',
  EISDIR: 'it is a folder',
  ENOTDIR: 'a part of its path is not a folder',
  ELOOP: 'its links form a loop',
};

export const causeOf = (error: unknown): string => CAUSES[codeOf(error)] ?? (error as Error).message;

/** Undefined if there is no such file. */
export function readBytes(file: string): Buffer | undefined {
  try {
    return readFileSync(file);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw new ConfigError(`${file} cannot be read: ${causeOf(error)}.`);
  }
}

export const isSameBytes = (a: Buffer | undefined, b: Buffer | undefined): boolean => (a && b ? a.equals(b) : a === b);

export function assertUnchanged(file: string, expected: Buffer | undefined): void {
  if (isSameBytes(readBytes(file), expected)) return;
  throw new ConfigError(`${file} has changed since it was read. Run the command again.`);
}

/** A clause such as "it is read-only". Modes count for root too, since they say what the user wants. */
export function whyNotWritable(file: string): string | undefined {
  try {
    const nearest = missingFolders(file).at(-1);
    const existing = lstatSync(file, { throwIfNoEntry: false }) ? file : dirname(nearest ?? file);
    const stats = statSync(existing, { throwIfNoEntry: false });
    if (!stats) return `${existing === file ? 'it' : existing} is a link to something that does not exist`;
    if (existing === file && !stats.isFile()) return 'it is not a regular file';
    if (existing === file && !mayWrite(file)) return 'it is read-only';
    // Only root can give the file that replaces it the same owner.
    if (existing === file && ![0, stats.uid].includes(process.getuid?.() ?? 0)) return 'it belongs to another user';
    const folder = existing === file ? dirname(realpathSync(file)) : existing;
    return mayWrite(folder) ? undefined : `the folder ${folder} is read-only`;
  } catch (error) {
    return causeOf(error);
  }
}

const mayWrite = (path: string): boolean =>
  (statSync(path).mode & 0o222) !== 0 && attempt(() => accessSync(path, constants.W_OK));

export function assertWritable(file: string): void {
  const why = whyNotWritable(file);
  if (why) throw new ConfigError(`${file} cannot be written: ${why}.`);
}

/** The folders that writing `file` would make, innermost first. */
export function missingFolders(file: string): string[] {
  const folder = dirname(file);
  return folder === file || lstatSync(folder, { throwIfNoEntry: false }) ? [] : [folder, ...missingFolders(folder)];
}

/**
 * Replaces the file, or the target of its link, in one step, and keeps its mode and owner. Only the user can read a new one.
 * Refuses unless it still holds `expected`, or is missing if that is undefined.
 */
export function writeAtomically(file: string, bytes: Buffer, expected: Buffer | undefined): void {
  assertWritable(file);
  removeTemporaries(file);
  const target = targetOf(file);
  const temporary = join(dirname(target), `${temporaryPrefix(target)}${process.pid}.tmp`);
  try {
    mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
    writeNew(temporary, bytes, statSync(target, { throwIfNoEntry: false }));
    // As late as can be, since a running client takes no lock that could be waited for.
    retryWhileInUse(() => {
      assertUnchanged(file, expected);
      renameSync(temporary, target);
    });
  } catch (error) {
    attempt(() => unlinkSync(temporary));
    throw error instanceof ConfigError ? error : new ConfigError(`${file} cannot be written: ${causeOf(error)}.`);
  }
  syncFolder(dirname(target));
}

/** Writes a file that does not exist through to the disk, with the mode and owner of `like`. */
export function writeNew(file: string, bytes: Buffer, like?: Stats): void {
  const descriptor = openSync(file, 'wx', 0o600);
  try {
    writeFileSync(descriptor, bytes);
    if (like) {
      const { uid, gid } = fstatSync(descriptor);
      if (uid !== like.uid || gid !== like.gid) fchownSync(descriptor, like.uid, like.gid);
      fchmodSync(descriptor, like.mode & 0o7777);
    }
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Keeps renames in order across a power cut. Windows cannot open a folder. */
export function syncFolder(folder: string): void {
  attempt(() => {
    const descriptor = openSync(folder, 'r');
    attempt(() => fsyncSync(descriptor));
    closeSync(descriptor);
  });
}

/** Deletes what killed writers left beside the file, which may hold its secrets. */
export function removeTemporaries(file: string): void {
  attempt(() => {
    const target = targetOf(file);
    const prefix = temporaryPrefix(target);
    for (const name of readdirSync(dirname(target))) {
      const pid = name.startsWith(prefix) ? Number(/^(\d+)\.tmp$/.exec(name.slice(prefix.length))?.[1]) : 0;
      if (pid && (pid === process.pid || !isRunning(pid))) unlinkSync(join(dirname(target), name));
    }
  });
}

export const targetOf = (file: string): string =>
  statSync(file, { throwIfNoEntry: false }) ? realpathSync(file) : file;

const temporaryPrefix = (target: string): string => `.${basename(target)}.mcp-federate-`;
