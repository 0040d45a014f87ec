import {
  closeSync,
  constants,
  fstatSync,
  ftruncateSync,
  openSync,
  readSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { uptime } from 'node:os';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { OPEN_FILES_BLOCK } from '../../../../base/system/files.js';
import { FILE_MODE, requireWritable, statOf } from '../folder.js';

/** A position is a segment's number times this, plus an offset in bytes. */
const STRIDE = 2 ** 28;
/** A tab, eight hexadecimal digits and a line feed. */
const CHECKSUM_BYTES = 10;
/** Each read begins this far before the news, to notice a file that was cut short or rewritten. */
const OVERLAP = 8;
/** File times come from a coarse clock. */
const TICK_MS = 10;
const APPEND = constants.O_RDWR | constants.O_APPEND;

const scratch = Buffer.allocUnsafeSlow(64 * 1024);

/** Records may have been lost, so the epoch must end. */
export class Damage extends Error {}

const checksum = (body: string): string => `\t${crc32(body).toString(16).padStart(8, '0')}\n`;

/** `body` is ASCII without a line feed, so that offsets in the text are offsets in the file. */
export const lineOf = (body: string): string => body + checksum(body);

export const END_LINE = lineOf('end');
export const PROBE_LINE = lineOf('probe');

/** With the inode in it, a copy is not taken for the original, which may have grown since. */
const headerOf = (epoch: string, index: number, inode: number): string => lineOf(`segment ${epoch} ${index} ${inode}`);

/** One file of a log: checksummed lines, which any process may append. */
export class Segment {
  readonly path: string;
  /** The position of its first byte. */
  readonly start: number;
  /** How far it has been read. */
  offset = 0;
  /** Whether the end marker has been read. Nothing behind it counts. */
  ended = false;
  /** Whether the last read found part of a line: one that is being written, or never will be finished. */
  incomplete = false;
  #descriptor: number | undefined;
  readonly #inode: number;
  #lastLow = 0;
  #lastHigh = 0;

  /** Several processes may do this at once: further headers are harmless. */
  static create(folder: string, epoch: string, index: number): void {
    const fd = openSync(join(folder, `${index}`), APPEND | constants.O_CREAT, FILE_MODE);
    try {
      writeFileSync(fd, headerOf(epoch, index, fstatSync(fd).ino));
    } finally {
      closeSync(fd);
    }
  }

  constructor(
    folder: string,
    private readonly epoch: string,
    readonly index: number,
  ) {
    this.path = join(folder, `${index}`);
    this.start = index * STRIDE;
    this.#inode = fstatSync(this.#open()).ino;
  }

  get #fd(): number {
    if (this.#descriptor !== undefined) return this.#descriptor;
    const fd = this.#open();
    if (fstatSync(fd).ino === this.#inode) return fd;
    this.close();
    throw Object.assign(new Error(`${this.path} was replaced`), { code: 'ENOENT' });
  }

  /** Whether other processes find this file under its name. */
  get inPlace(): boolean {
    return statOf(this.path)?.ino === this.#inode;
  }

  /** Nothing is flushed, so the last lines before a reboot may be missing. */
  get predatesBoot(): boolean {
    return fstatSync(this.#fd).mtimeMs < performance.timeOrigin + performance.now() - uptime() * 1000;
  }

  requireWritable(): void {
    const stats = fstatSync(this.#fd);
    requireWritable(this.path, stats);
    // If its mode has changed since the last line, some process may have been unable to add one.
    if (stats.ctimeMs > stats.mtimeMs + TICK_MS) throw new Damage('its mode was changed');
  }

  /** The whole lines that are new. With none, this is one system call and allocates nothing. */
  read(): string {
    const overlap = this.offset === 0 ? 0 : OVERLAP;
    const from = this.offset - overlap;
    let bytes = scratch;
    let length = readSync(this.#fd, bytes, 0, bytes.length, from);
    if (length === bytes.length) {
      const { size } = fstatSync(this.#fd);
      if (size >= STRIDE) throw new Damage('a segment is too long');
      bytes = Buffer.allocUnsafe(Math.max(OVERLAP, size - from));
      length = readSync(this.#fd, bytes, 0, bytes.length, from);
    }
    if (length < OVERLAP) throw new Damage('a segment was truncated');
    if (overlap && (bytes.readInt32LE(0) !== this.#lastLow || bytes.readInt32LE(4) !== this.#lastHigh)) {
      throw new Damage('a segment was overwritten');
    }
    this.incomplete = false;
    if (length === overlap) return '';
    const text = this.#wholeLines(bytes.toString('latin1', overlap, length));
    this.offset += text.length;
    this.#lastLow = bytes.readInt32LE(overlap + text.length - OVERLAP);
    this.#lastHigh = bytes.readInt32LE(overlap + text.length - 4);
    return text;
  }

  append(line: string): void {
    writeFileSync(this.#fd, Buffer.from(line, 'latin1'));
  }

  /** Whoever has it open notices with their next read. */
  truncate(): void {
    // Windows does not let a file be cut through a descriptor that appends.
    if (!OPEN_FILES_BLOCK) ftruncateSync(this.#fd);
    else if (this.inPlace) truncateSync(this.path);
  }

  close(): void {
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    this.#descriptor = undefined;
  }

  #open(): number {
    this.#descriptor = openSync(this.path, APPEND);
    // Where an open file keeps its folder from being deleted, an idle or suspended process must not hold one.
    if (OPEN_FILES_BLOCK) queueMicrotask(() => this.close());
    return this.#descriptor;
  }

  #wholeLines(text: string): string {
    if (this.offset === 0 && !text.startsWith(headerOf(this.epoch, this.index, this.#inode))) {
      throw new Damage('a segment was replaced');
    }
    let at = 0;
    for (let end; !this.ended && (end = text.indexOf('\n', at) + 1) > 0; at = end) {
      const bodyEnd = end - CHECKSUM_BYTES;
      if (bodyEnd < at || crc32(text.slice(at, bodyEnd)) !== parseInt(text.slice(bodyEnd + 1, end), 16)) {
        throw new Damage('a line is garbled');
      }
      this.ended = text.startsWith(END_LINE, at);
    }
    this.incomplete = !this.ended && at < text.length;
    return text.slice(0, at);
  }
}
