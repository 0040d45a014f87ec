import { closeSync, openSync, readFileSync, readSync, utimesSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { attempt, codeOf } from '../../../../base/system-errors.js';
import { within } from '../../../../base/waiting.js';
import { replaceFile } from '../../../../base/system/files.js';
import { FILE_MODE, removeTree, statOf, type StoreFolder } from '../folder.js';
import { decodeFile, decodeHeader, encodeFile, type FileKey, fileKey, type Header, remainingMs } from './format.js';
import { forEachFile, sweep } from './sweep.js';
import { BLOCK_BYTES, Usage } from './usage.js';

/** Parts of the bound. What lies above `FULL` is for files that other processes are writing at the same moment. */
const [LARGEST_FILE, AFTER_SWEEP, SWEEP_FROM, FULL] = [0.125, 0.7, 0.8, 0.9];
const SWEEP_EVERY_MS = 3600_000;
const ROOM_WAIT_MS = 100;
const CLOSE_WAIT_MS = 1000;
/** Up to here, reading takes less time than a trip to the thread pool. */
const SMALL_FILE_BYTES = 256 * 1024;

export interface FileCacheOptions {
  store: StoreFolder;
  name: string;
  maxBytes: number;
  expiring: boolean;
  failed: (error: unknown) => void;
}

/** `all` are the labels of the file that has `label`. */
export type LabelMatcher = (label: string, all: readonly string[]) => boolean;

export interface Found {
  bytes: Buffer;
  ttlMs: number;
}

/** Encrypted files under a size bound that all processes keep together. No method fails: damage is a miss. */
export class FileCache {
  maxBytes: number;
  readonly #folder: string;
  readonly #usage: Usage;
  readonly #closing = new AbortController();
  /** The puts that wait for room. A delete or a later put of the key withdraws one. */
  readonly #waiting = new Map<string, Buffer>();
  #sweeping: Promise<void> | undefined;

  constructor(private readonly options: FileCacheOptions) {
    this.maxBytes = options.maxBytes;
    this.#folder = join(options.store.path, options.name);
    this.#usage = new Usage(options.store, join(this.#folder, 'usage'));
  }

  readSync(key: string): Found | undefined {
    const id = fileKey(key);
    try {
      return decode(id, readFileSync(this.#pathOf(id)));
    } catch {
      return undefined;
    }
  }

  async read(key: string): Promise<Found | undefined> {
    const id = fileKey(key);
    const path = this.#pathOf(id);
    try {
      const stats = statOf(path);
      return stats && decode(id, stats.size <= SMALL_FILE_BYTES ? readFileSync(path) : await readFile(path));
    } catch {
      return undefined;
    }
  }

  /** Writes at once if there is room. Otherwise it waits briefly for a sweep, and gives up if that is not enough. */
  async put(key: string, bytes: Buffer, labels: string[], expiresAt: number): Promise<void> {
    if (bytes.length > LARGEST_FILE * this.maxBytes) return this.delete(key);
    if (!this.#fits(bytes)) {
      this.delete(key);
      this.#waiting.set(key, bytes);
      await within(ROOM_WAIT_MS, Promise.resolve(this.#sweeping));
      if (this.#waiting.get(key) !== bytes) return;
      if (!this.#fits(bytes)) return this.delete(key);
    }
    this.#waiting.delete(key);
    this.write(key, bytes, labels, expiresAt);
  }

  /** If it fails, the key's former file is removed where possible. */
  write(key: string, bytes: Buffer, labels: string[], expiresAt?: number): void {
    const { store, failed } = this.options;
    const id = fileKey(key);
    const path = this.#pathOf(id);
    try {
      const file = encodeFile(id, bytes, labels, expiresAt);
      store.withTemporary((temporary) => {
        store.makeSubfolder(dirname(path));
        writeFileSync(temporary, file, { mode: FILE_MODE });
        if (expiresAt) utimesSync(temporary, new Date(), new Date(expiresAt));
        // ext4 flushes a file that is renamed over another. A document must never be missing, but an entry may.
        if (expiresAt) this.#unlink(path);
        replaceFile(temporary, path);
      });
      this.#usage.add(file.length);
    } catch (error) {
      // A folder that was deleted meanwhile is made again by the next write.
      if (codeOf(error) !== 'ENOENT') failed(error);
      if (codeOf(error) !== 'EACCES') this.delete(key);
    }
  }

  delete(key: string): void {
    this.#waiting.delete(key);
    attempt(() => this.#unlink(this.#pathOf(fileKey(key))));
  }

  /** Resolves to how many files had a label that `matches`. Those whose labels cannot be read go too. */
  async remove(matches: LabelMatcher): Promise<number> {
    let removed = 0;
    await forEachFile(this.#folder, (path) => {
      const labels = headerOf(path)?.labels;
      if (labels && !labels.some((label) => matches(label, labels))) return;
      removeTree(path);
      if (labels) removed++;
    }).catch(this.options.failed);
    return removed;
  }

  /** Resolves to how many unexpired files have a label that `matches`. */
  async count(matches: LabelMatcher): Promise<number> {
    let found = 0;
    await forEachFile(this.#folder, (path) => {
      const header = headerOf(path);
      if (header && remainingMs(header) > 0 && header.labels.some((label) => matches(label, header.labels))) found++;
    }).catch(this.options.failed);
    return found;
  }

  /** Returns the bytes in use. */
  sweepIfDue(comingBytes = 0): number {
    const { bytes, sweptAt } = this.#usage.read();
    const overdue = bytes > 0 && Math.abs(Date.now() - sweptAt) > SWEEP_EVERY_MS;
    if (overdue || bytes + comingBytes > SWEEP_FROM * this.maxBytes) {
      this.#sweeping ??= this.#sweep().finally(() => (this.#sweeping = undefined));
    }
    return bytes;
  }

  async close(): Promise<void> {
    if (this.#sweeping) await within(CLOSE_WAIT_MS, this.#sweeping);
    this.#closing.abort();
  }

  #fits({ length }: Buffer): boolean {
    return this.sweepIfDue(length) + length + BLOCK_BYTES <= FULL * this.maxBytes;
  }

  async #sweep(): Promise<void> {
    const { store, expiring, failed } = this.options;
    const { signal } = this.#closing;
    try {
      store.removeLeftovers();
      const keepBytes = AFTER_SWEEP * this.maxBytes;
      await this.#usage.recount(() => sweep(this.#folder, { expiring, keepBytes, signal }));
    } catch (error) {
      if (!signal.aborted && codeOf(error) !== 'ENOENT') failed(error);
    }
  }

  #unlink(path: string): void {
    if (statOf(path)) removeTree(path);
  }

  #pathOf({ name }: FileKey): string {
    return this.#folder + sep + name.charAt(0) + sep + name;
  }
}

function decode(id: FileKey, file: Buffer): Found | undefined {
  const { header, bytes } = decodeFile(id, file);
  const ttlMs = header.expiresAt === undefined ? Infinity : remainingMs(header);
  return ttlMs > 0 ? { bytes, ttlMs } : undefined;
}

function headerOf(path: string): Header | undefined {
  let fd;
  try {
    fd = openSync(path, 'r');
    const block = Buffer.allocUnsafe(BLOCK_BYTES);
    const start = block.subarray(0, readSync(fd, block, 0, BLOCK_BYTES, 0));
    return decodeHeader(start.includes('\n') ? start : readFileSync(fd));
  } catch {
    return undefined;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}
