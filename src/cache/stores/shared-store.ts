import type { Records } from '../../base/records.js';
import type { Cancellation } from '../../protocol/cancellation.js';
import type { BypassReason } from '../policy.js';

/** A point in a journal. An answer requested after it is unaffected by all that came before. */
export interface Stamp {
  epoch: string;
  position: number;
}

export interface JournalReader<T> {
  /** Records up to `position` may have been missed. */
  restart(position: number): void;
  /** Positions rise, though not always by one. `author` is unset for this process's own records. */
  read(record: T, position: number, author: string | undefined): void;
  /** Follows a run of records that were read together. */
  caughtUp?(): void;
  /** For how many milliseconds this process's writes must keep the others from storing. */
  lease?(): number;
}

/** Records in an order that all processes agree on. */
export interface Journal<T = unknown> {
  /** How far this process has read. */
  readonly stamp: Stamp;
  /** Whether another process holds a lease, as of the last catch-up. */
  readonly leased: boolean;
  /** Resolves once every process would read the record in its next catch-up, or has restarted. */
  publish(record: T): Promise<void>;
  renewLease(): Promise<void>;
  close(): void;
}

export interface RateCount {
  consumedPoints: number;
  msBeforeNext: number;
}

/** What several proxy processes share: entries as bytes, and journals. No method fails: an outage has no result. */
export interface SharedStore {
  /** Whether records can be published and read. */
  readonly up: boolean;
  /** Set while other processes' writes would go unnoticed, so that nothing may be cached. */
  readonly outage: BypassReason | undefined;
  /** If not, only the journals are shared: `get` finds nothing, and `put` and `claim` do nothing. */
  readonly holdsEntries: boolean;
  /** Whether a journal that restarts goes on to read the records that the running leases were taken for. */
  readonly replaysHistory: boolean;
  /** Whether the other processes may run on other machines. */
  readonly spansMachines: boolean;
  /** Set if the store also keeps what must last, for replicas on other machines. */
  readonly records?: Records;
  journal<T>(name: string, reader: JournalReader<T>): Journal<T>;
  /** Reads all that was published to these journals before this call. Returns something to wait for only if it must. */
  catchUp(journals: readonly Journal[]): Promise<unknown> | undefined;
  /** Waits a few seconds at most while another process fetches `key`, or else takes the turn. Resolves to what ends the turn. */
  claim(key: string, cancellation: Cancellation): Promise<() => void>;
  /** Shows the others for `VOUCHED_MS` that the process with this heartbeat runs. */
  beat(name: string): void;
  endBeats(name: string): void;
  isBeating(name: string): Promise<boolean>;
  /** `ttlMs` is what remains, so that the processes' clocks need not agree. */
  get(key: string): Promise<{ bytes: Buffer; ttlMs: number } | undefined>;
  /** `labels` may be stored in the clear, so that the entry can be removed without its key. */
  put(key: string, bytes: Buffer, ttlMs: number, labels: string[]): Promise<void>;
  delete(key: string): void;
  /** Adds to a count that starts over `seconds` after its first addition. Only a store that spans machines has counts. */
  count?(key: string, amount: number, seconds: number): Promise<RateCount | undefined>;
  close(): Promise<void>;
}

/** Whether a process that has read up to `current` knows all that came before `stamp`. */
export function covers(current: Stamp, stamp: Stamp): boolean {
  return stamp.epoch === current.epoch && stamp.position <= current.position;
}

/** Tells a user's proxies that documents have changed. */
export interface Signal {
  /** Differs after each `raise`, by whichever process. */
  readonly stamp: string;
  raise(): void;
  /** Calls `listener` soon after that, and perhaps at other times. Returns what ends the watch. */
  watch(listener: () => void): () => void;
}

/** Small things that a user's proxies keep between runs, such as catalogs. */
export interface DocumentStore {
  readonly signal: Signal;
  readDocument(key: string): Buffer | undefined;
  hasDocument(key: string): boolean;
  deleteDocument(key: string): void;
  /** `labels` are what `purge` and `logout` find it by. */
  writeDocument(key: string, bytes: Buffer, labels: string[]): void;
  /**
   * Returns what releases the lock, or nothing if a process holds it, be it this one. A holder that is suspended or
   * gone loses it within seconds. A store that cannot be used grants every lock.
   */
  tryLock(key: string): (() => void) | undefined;
  /** Runs `work` under the lock, so that it can read a document and write it back. After a few seconds it runs without. */
  withDocumentLock(key: string, work: () => void): Promise<void>;
}

/** The label of all that is stored for one server. */
export const serverLabel = (name: string): string => `server ${name}`;
export const listsLabel = (name: string): string => `lists ${name}`;
