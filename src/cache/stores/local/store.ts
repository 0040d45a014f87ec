import { ignore } from '../../../base/waiting.js';
import type { Cancellation } from '../../../protocol/cancellation.js';
import type { Log } from '../../../telemetry/log.js';
import type { BypassReason } from '../../policy.js';
import { waitWhile } from '../claiming.js';
import type { DocumentStore, Journal, JournalReader, SharedStore } from '../shared-store.js';
import { Claims } from './claims.js';
import { FileCache, type LabelMatcher } from './files/file-cache.js';
import { fileKey } from './files/format.js';
import { StoreFolder } from './folder.js';
import type { LocalJournal } from './journal/journal.js';
import { Journals } from './journal/journals.js';
import { remedyFor } from './journal/link.js';
import type { Original, Overhearer } from './journal/overhearing.js';
import { FileSignal } from './signal.js';

const DOCUMENT_BYTES = 256 * 1024 * 1024;

export interface LocalStoreOptions {
  home: string;
  log: Log;
  /** The bound for entries. With 0 it holds none. */
  maxBytes: number;
}

/** What one user's processes on one machine share, as files. Nothing is opened before it is needed. */
export class LocalStore implements SharedStore, DocumentStore {
  readonly replaysHistory = true;
  readonly spansMachines = false;
  readonly signal: FileSignal;
  readonly #folder: StoreFolder;
  readonly #log: Log;
  readonly #journals: Journals;
  readonly #claims: Claims;
  readonly #entries: FileCache;
  readonly #documents: FileCache;
  #warned = false;

  constructor({ home, log, maxBytes }: LocalStoreOptions) {
    const store = (this.#folder = new StoreFolder(home));
    const failed = (error: unknown): void => this.#fileFailed(error);
    this.#log = log;
    this.signal = new FileSignal(store);
    this.#journals = new Journals(store, log);
    this.#claims = new Claims(store);
    this.#entries = new FileCache({ store, failed, name: 'entries', maxBytes, expiring: true });
    this.#documents = new FileCache({ store, failed, name: 'documents', maxBytes: DOCUMENT_BYTES, expiring: false });
  }

  get up(): boolean {
    const { link } = this.#journals;
    if (link.state !== 'shared') link.catchUp();
    return link.state === 'shared' || link.state === 'private';
  }

  get outage(): BypassReason | undefined {
    return this.up ? undefined : 'store-unusable';
  }

  get holdsEntries(): boolean {
    return this.#entries.maxBytes > 0 && this.#journals.link.state !== 'private';
  }

  /** 0 leaves the entries that are there to the other processes. */
  resize(maxBytes: number): void {
    const shrinks = maxBytes > 0 && maxBytes < this.#entries.maxBytes;
    this.#entries.maxBytes = maxBytes;
    if (shrinks) this.#entries.sweepIfDue();
  }

  journal<T>(name: string, reader: JournalReader<T>): Journal<T> {
    return this.#journals.open(name, reader);
  }

  catchUp(journals: readonly Journal[]): undefined {
    this.#journals.link.catchUp();
    for (const journal of journals) (journal as LocalJournal<unknown>).use();
  }

  /** Has `overhearer` read all that other processes publish, from the history on. */
  overhear(overhearer: Overhearer): void {
    this.#journals.overhear(overhearer);
  }

  /** Says that this process reads its journals from `original`, and publishes only copies here. */
  copyFrom(original: Original): void {
    this.#journals.original = original;
  }

  /** Publishes to every journal whose reader has `lease`, also those that are opened later. */
  broadcast(record: unknown): Promise<void> {
    return this.#journals.broadcast(record);
  }

  async claim(key: string, cancellation: Cancellation): Promise<() => void> {
    return this.up && this.holdsEntries ? this.#claims.claim(fileKey(key).name, cancellation) : ignore;
  }

  beat(name: string): void {
    this.#claims.beat(name, Date.now());
  }

  endBeats(name: string): void {
    this.#claims.beat(name, 0);
  }

  async isBeating(name: string): Promise<boolean> {
    return this.#claims.isBeating(name);
  }

  async get(key: string): ReturnType<SharedStore['get']> {
    return this.holdsEntries ? this.#entries.read(key) : undefined;
  }

  async put(key: string, bytes: Buffer, ttlMs: number, labels: string[]): Promise<void> {
    if (this.holdsEntries) await this.#entries.put(key, bytes, labels, Date.now() + ttlMs);
  }

  delete(key: string): void {
    this.#entries.delete(key);
  }

  readDocument(key: string): Buffer | undefined {
    return this.#documents.readSync(key)?.bytes;
  }

  hasDocument(key: string): boolean {
    return this.readDocument(key) !== undefined;
  }

  deleteDocument(key: string): void {
    this.#documents.delete(key);
  }

  writeDocument(key: string, bytes: Buffer, labels: string[]): void {
    this.#documents.write(key, bytes, labels);
    this.#documents.sweepIfDue();
  }

  tryLock(key: string): (() => void) | undefined {
    if (!this.up || this.#journals.link.state !== 'shared') return ignore;
    const { name } = fileKey(key);
    // Looking first keeps a process that polls from filling the log.
    return this.#claims.holderOf(name) ? undefined : this.#claims.tryClaim(name);
  }

  async withDocumentLock(key: string, work: () => void): Promise<void> {
    let release: (() => void) | undefined;
    await waitWhile(() => !(release = this.tryLock(key)));
    try {
      work();
    } finally {
      release?.();
    }
  }

  countEntries(matches: LabelMatcher): Promise<number> {
    return this.#entries.count(matches);
  }

  /** Deletes the entries, and on request the documents, that have a matching label. Resolves to how many entries. */
  async remove(matches: LabelMatcher, what: { documents: boolean }): Promise<number> {
    if (what.documents) await this.#documents.remove(matches);
    return this.#entries.remove(matches);
  }

  async close(): Promise<void> {
    this.signal.close();
    this.#claims.close();
    await Promise.all([this.#journals.close(), this.#entries.close(), this.#documents.close()]);
  }

  #fileFailed(error: unknown): void {
    const { link } = this.#journals;
    // If the journal fails too, its line says it all.
    if (link.state !== 'down') link.verify();
    if (link.state !== 'shared' || this.#warned) return;
    this.#warned = true;
    this.#log.warn(`Files in the local store ${this.#folder.path} cannot be saved or removed: ${remedyFor(error)}`);
  }
}
