import { join } from 'node:path';
import { attempt, codeOf } from '../../../../base/system-errors.js';
import { statOf } from '../folder.js';
import { type Epochs, isYoung } from './epochs.js';
import { Damage, END_LINE, PROBE_LINE, Segment } from './segment.js';

export interface LogBounds {
  segmentBytes: number;
  segments: number;
}

/** Whole lines, and the position of their first byte. */
export interface Lines {
  text: string;
  start: number;
}

/** The segment that this process was reading is gone. The epoch may well go on. */
class Displaced extends Error {}

/** Whether opening the log again can mend `error`. The codes come from processes that change the folder at once. */
export function mendedByReopening(error: unknown): boolean {
  const raced = ['ENOENT', 'ENOTEMPTY', 'EEXIST'].includes(codeOf(error));
  return raced || error instanceof Damage || error instanceof Displaced;
}

/**
 * An append-only log that many processes write without a lock, in one epoch. The system puts their appends in order.
 * A method that throws has closed the log and, if it found damage, ended the epoch.
 */
export class SegmentLog {
  readonly epoch: string;
  /** What has been read of each segment that is kept. */
  readonly history: Lines[] = [];
  /** Gets the lines that follow `history` as it was after opening. */
  listener: ((text: string, start: number) => void) | undefined;
  readonly #folder: string;
  #segment!: Segment;
  #open = false;
  /** A line of ours that has not been read back yet. */
  #awaited: string | undefined;

  constructor(
    private readonly epochs: Epochs,
    private readonly bounds: LogBounds,
  ) {
    this.epoch = epochs.current();
    this.#folder = epochs.folderOf(this.epoch);
    try {
      const indexes = epochs.segmentsOf(this.epoch);
      const newest = indexes.at(-1);
      if (newest === undefined) throw new Damage('it has no segment');
      const unbroken = indexes.find((index, at) => newest - index === indexes.length - 1 - at) ?? newest;
      this.#enter(this.#openSegment(unbroken));
      this.#readAll();
      const { index, offset, predatesBoot } = this.#segment;
      if (index < newest && offset < bounds.segmentBytes) throw new Damage('a segment was truncated');
      // A file server's clock may be so far behind that even a new epoch looks older than the boot.
      if (predatesBoot && !isYoung(this.epoch)) throw new Damage('the machine was restarted');
      this.#segment.requireWritable();
    } catch (error) {
      this.#fail(error);
    }
  }

  get position(): number {
    return this.#segment.start + this.#segment.offset;
  }

  read(): void {
    try {
      this.#readAll();
    } catch (error) {
      this.#fail(error);
    }
  }

  /** Reads, and finds what an open file does not show: that it was deleted, moved or made read-only. */
  verify(): void {
    try {
      this.#readAll();
      this.#requireInPlace();
      this.#segment.requireWritable();
    } catch (error) {
      this.#fail(error);
    }
  }

  /** On return `line` has been read back, from the file that a process starting now would open. */
  append(line: string): void {
    try {
      for (this.#awaited = line; this.#awaited;) {
        const segment = this.#segment;
        segment.append(line);
        this.#readAll();
        // In an ended segment it may have landed behind the marker.
        if (this.#awaited && segment === this.#segment) throw new Damage('a line was lost');
      }
      this.#requireInPlace();
      if (this.#segment.offset >= this.bounds.segmentBytes) this.#rotate();
    } catch (error) {
      this.#fail(error);
    }
  }

  close(): void {
    if (this.#open) this.#segment.close();
    this.#open = false;
  }

  #readAll(): void {
    for (;;) {
      const segment = this.#segment;
      const text = segment.read();
      if (text) this.#accept(text);
      if (segment.ended) this.#advance();
      // An append waits for one that is under way. So after it, the line is either whole or fails its checksum.
      else if (segment.incomplete) segment.append(PROBE_LINE);
      else return;
    }
  }

  #accept(text: string): void {
    if (this.#awaited && text.includes(this.#awaited)) this.#awaited = undefined;
    (this.history.at(-1) as Lines).text += text;
    this.listener?.(text, this.position - text.length);
  }

  /** The next segment is there before the marker is, so a missing one was deleted and is never made again. */
  #rotate(): void {
    const next = this.#segment.index + 1;
    Segment.create(this.#folder, this.epoch, next);
    this.#segment.append(END_LINE);
    const old = this.epochs.segmentsOf(this.epoch).filter((index) => index <= next - this.bounds.segments);
    for (const index of old) this.epochs.remove(this.epoch, index);
    this.#readAll();
  }

  #advance(): void {
    const ended = this.#segment;
    const found = statOf(join(this.#folder, `${ended.index + 1}`));
    // Segments are deleted oldest first. While this one is there, the next cannot have been deleted for its age.
    this.#requireInPlace();
    if (!found) throw new Damage('a segment was deleted');
    this.#enter(this.#openSegment(ended.index + 1));
  }

  #openSegment(index: number): Segment {
    if (statOf(join(this.#folder, `${index}`))?.isFile() === false) throw new Damage('a segment is no file');
    return new Segment(this.#folder, this.epoch, index);
  }

  #enter(segment: Segment): void {
    this.close();
    this.#segment = segment;
    this.#open = true;
    if (this.history.push({ text: '', start: segment.start }) > this.bounds.segments) this.history.shift();
  }

  #requireInPlace(): void {
    if (!this.#segment.inPlace) throw new Displaced('its segment is gone');
  }

  #fail(error: unknown): never {
    const damaged = error instanceof Damage;
    if (damaged && this.#open) attempt(() => this.#segment.truncate());
    this.close();
    if (damaged) this.epochs.remove(this.epoch);
    throw error;
  }
}
