import { LRUCache } from 'lru-cache';
import type { CacheRequest } from '../request.js';
import { covers, type Journal, type SharedStore, type Stamp } from '../stores/shared-store.js';
import { Writes } from './writes.js';

export const CALLERS_JOURNAL = 'callers';
const MAX_CALLERS = 10_000;

/** When an answer was requested: in the order of all callers' writes, and by the clock. */
export interface RequestTime {
  position: number;
  at: number;
}

/** A write of `caller` has begun or ended. Until `until`, or 0, one may still take effect. */
export interface WriteRecord {
  caller: string;
  until: number;
}

interface Writer {
  /** The caller's writes through this process. */
  writes: Writes;
  /** The position just after the caller's latest record. */
  position: number;
  /** When its latest write began or ended of those that are not in the journal, by the clock. */
  overheardAt: number;
  /** The `until` of each process's latest record, where that is not 0. */
  leases: Map<string | undefined, number>;
}

/**
 * Lets a caller read its own writes through whichever server, since two servers often share a folder or a database:
 * an answer requested before its latest write ended is not served to it. Other callers are not affected.
 */
export class CallerWrites {
  /** Rises with every write. */
  position = 0;
  /** What is unknown, or no longer remembered, counts as everybody's write up to here. */
  #floor = 0;
  readonly #writers = new LRUCache<string, Writer>({
    maxSize: MAX_CALLERS,
    sizeCalculation: () => 1,
    dispose: ({ position }) => (this.#floor = Math.max(this.#floor, position)),
  });
  readonly journal: Journal<WriteRecord> | undefined;
  /** What to add to a position in the journal, whose positions start over with each epoch. */
  #offset = 0;

  constructor(store: SharedStore | undefined) {
    this.journal = store?.journal<WriteRecord>(CALLERS_JOURNAL, {
      restart: (position) => {
        this.#offset = (this.#floor = ++this.position) - position;
        // The store is still opening its journal.
        queueMicrotask(() => this.#declareLeases(store));
      },
      read: (record, position, author) => this.#read(record, this.#offset + position, author),
    });
  }

  now(): RequestTime {
    return { position: this.position, at: Date.now() };
  }

  /** The position of another process's `stamp`. */
  positionOf(stamp: Stamp | undefined): number {
    const known = stamp && this.journal && covers(this.journal.stamp, stamp);
    return known ? Math.min(this.position, this.#offset + stamp.position) : -1;
  }

  of(caller: string): Writes {
    return this.#writer(caller).writes;
  }

  /** Whether an answer may be older than a write of the caller that asks for it. */
  hides(
    { call: { client }, keepOnWrite }: Pick<CacheRequest, 'call' | 'keepOnWrite'>,
    { position, at }: RequestTime,
  ): boolean {
    if (keepOnWrite) return false;
    if (position < this.#floor) return true;
    const writer = this.#writers.peek(client.caller.id);
    if (!writer) return false;
    if (position < writer.position || at <= writer.overheardAt || writer.writes.running) return true;
    for (const until of writer.leases.values()) if (at < until) return true;
    return false;
  }

  written(caller: string): Promise<void> | undefined {
    const { lease } = this.of(caller);
    const record = { caller, until: lease && Date.now() + lease };
    if (this.journal) return this.journal.publish(record);
    this.#read(record, this.position + 1, undefined);
    return undefined;
  }

  /** Takes a record that a proxy on this machine published at the time `at`, though not to this journal. */
  overheard({ caller, until }: WriteRecord, author: string, at: number): void {
    const writer = this.#writer(caller);
    writer.overheardAt = Math.max(writer.overheardAt, at);
    setLease(writer, author, until);
  }

  /** A new epoch knows nothing of the writes that may still take effect. */
  #declareLeases(store: SharedStore): void {
    for (const [caller, { writes }] of [...this.#writers]) if (writes.lease > 0 && store.up) void this.written(caller);
  }

  #read({ caller, until }: WriteRecord, position: number, author: string | undefined): void {
    const writer = this.#writer(caller);
    writer.position = this.position = position;
    setLease(writer, author, until);
  }

  #writer(caller: string): Writer {
    let writer = this.#writers.get(caller);
    if (!writer) {
      const written = (): Promise<void> | undefined => this.written(caller);
      writer = { writes: new Writes(written, this.journal && written), position: 0, overheardAt: 0, leases: new Map() };
      this.#writers.set(caller, writer);
    }
    return writer;
  }
}

function setLease({ leases }: Writer, author: string | undefined, until: number): void {
  leases.set(author, until);
  for (const [holder, end] of leases) if (end <= Date.now()) leases.delete(holder);
}
