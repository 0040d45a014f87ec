import type { Awaitable } from '../base/middleware.js';
import type { ServerConfig } from '../config/types.js';
import type { Call } from '../protocol/call.js';
import type { Caller } from '../protocol/caller.js';
import type { CacheCounters } from './entries/counters.js';
import { EntryIndex } from './entries/entry-index.js';
import type { Entry } from './entries/entry.js';
import { freshReads } from './entries/fresh-reads.js';
import type { CallerWrites } from './invalidation/caller-writes.js';
import { changedDigests, type Digests } from './invalidation/digests.js';
import { type Invalidation, PURGE_ALL, type Touched } from './invalidation/invalidation.js';
import { Writes } from './invalidation/writes.js';
import { cutShort, type RuleFinder, ruleFinder } from './policy.js';
import { Predictor } from './predictor.js';
import { ReadThrough } from './read-through.js';
import type { CacheRequest, Fetched, KeyPair, Names, Origin } from './request.js';
import { Heartbeat } from './stores/heartbeat.js';
import type { Neighbours } from './stores/local/neighbours.js';
import type { MemoryStore } from './stores/memory.js';
import { Replication } from './stores/replication.js';
import type { DocumentStore, SharedStore } from './stores/shared-store.js';

/** More would take up much of a shared store's journal. */
const MAX_DIGESTS_PER_RECORD = 1000;

/** What the caches of all upstreams have in common. */
export interface Storage {
  memory: MemoryStore<Entry>;
  shared: SharedStore | undefined;
  callerWrites: CallerWrites;
  /** The local store, which is also `shared` unless there is Redis. */
  local: (SharedStore & DocumentStore) | undefined;
  neighbours: Neighbours | undefined;
}

interface CacheOptions extends Storage {
  /** The server's name and address. Invalidations reach the caches of other processes that have the same. */
  address: [name: string, address: unknown];
  names: () => Names;
  /** Puts `*` in the place of secrets. */
  redact: (text: string) => string;
  /** Entries may have been invalidated. */
  invalidated: () => void;
  maxSubscriptions: number;
}

/** A writing call, from just before it is sent. With a shared store, what is returned must be awaited. */
export interface Write {
  begun: Promise<unknown> | undefined;
  /** With an `unknown` outcome it may still take effect. */
  end: (unknown: boolean) => Promise<unknown> | undefined;
  /** The server has answered after the call was given up. */
  answeredLate: () => void;
}

/** The cache of one upstream: its rules, its entries, and what invalidates them. */
export class Cache {
  ruleFor: RuleFinder;
  /** Rises whenever a write to this upstream begins or ends here. */
  writeCount = 0;
  readonly #index: EntryIndex;
  readonly #writes: Writes;
  readonly #callerWrites: CallerWrites;
  readonly #replication: Replication | undefined;
  readonly #predictor = new Predictor();
  readonly #readThrough: ReadThrough;

  constructor(
    server: ServerConfig,
    private readonly options: CacheOptions,
  ) {
    const { memory, shared, callerWrites, names, maxSubscriptions } = options;
    const qualify = (uri: string): string => names().qualifyUri(uri);
    const index = (this.#index = new EntryIndex(memory, qualify, maxSubscriptions));
    const replication = shared && this.#replicate(shared, qualify);
    const renew = replication && (() => replication.renewLease());
    const writes = (this.#writes = new Writes((touched) => this.#written(touched), renew));
    const predictor = this.#predictor;
    const ruleFor: RuleFinder = (subject) => this.ruleFor(subject);
    this.#readThrough = new ReadThrough({ index, writes, callerWrites, predictor, replication, ruleFor });
    this.#callerWrites = callerWrites;
    this.#replication = replication;
    this.ruleFor = ruleFinder(server.cache, names());
  }

  get counters(): Readonly<CacheCounters> {
    return this.#index.counters;
  }

  /** A hit is returned at once, unless the shared store's journal must be read first. */
  serve(request: CacheRequest): Awaitable<Fetched> {
    const catchingUp = this.#replication && this.#predictor.mayCache(request) && this.#replication.catchUp();
    return catchingUp ? catchingUp.then(() => this.#readThrough.serve(request)) : this.#readThrough.serve(request);
  }

  get memory(): MemoryStore<Entry> {
    return this.options.memory;
  }

  /** Applies other processes' invalidations. Returns something to wait for only if it must. */
  catchUp(): Promise<unknown> | undefined {
    return this.#replication?.catchUp();
  }

  /** The reads in memory that would be hits under `leads` as of the last `catchUp`, but for those that it `hides`. */
  freshReads(leads: KeyPair): Entry[] {
    return freshReads(this.#index.entries, leads);
  }

  /** Whether `entry` may be older than a write of `call`'s caller. */
  hides(call: Call, { keepOnWrite, provenance }: Entry): boolean {
    return this.#callerWrites.hides({ call, keepOnWrite }, provenance.requested);
  }

  /** Whether a write to this upstream is under way. */
  get writing(): boolean {
    return this.#writes.running;
  }

  /** Invalidates what is `touched`, or else all that is not kept on writes, for everyone. */
  beginWrite(touched?: Touched): Write {
    const { begun, end } = this.#writes.begin(touched);
    return { begun, end, answeredLate: () => void this.#written(touched) };
  }

  /** Invalidates the entries of all upstreams for `caller`. */
  beginCallerWrite({ id }: Caller): Write {
    const { begun, end } = this.#callerWrites.of(id).begin();
    return { begun, end, answeredLate: () => void this.#callerWrites.written(id) };
  }

  /** Invalidates this process's entries at once. Resolves to their number once no other process would serve them either. */
  async invalidate(invalidation: Invalidation): Promise<number> {
    const ended = this.#apply(invalidation);
    await this.#replication?.publish(invalidation);
    return ended;
  }

  /** Removes the files that differ from a manifest, in every process. All have been told the `former` one. */
  async checkDigests(current: Digests, former: Digests = []): Promise<void> {
    // A file may have changed and changed back between two manifests.
    const stale = this.#index.affectedBy({ cause: 'manifest', digests: current });
    const changed = changedDigests(current, former);
    const digests = stale ? [...current, ...changed] : changed;
    if (digests.length > MAX_DIGESTS_PER_RECORD) await this.invalidate({ cause: 'list-changed', kind: 'resources' });
    else if (digests.length > 0) await this.invalidate({ cause: 'manifest', digests });
  }

  /**
   * Notifications from `origin` may have been missed. Entries that relied on a subscription are removed.
   * With `expireOthers` the rest are no longer fresh either, though `staleIfError` may still serve them.
   */
  gap(origin: Origin, expireOthers: boolean): void {
    const ended = this.#index.invalidateOrigin(origin, (entry) => outlivesGap(entry, expireOthers));
    if (ended > 0 || expireOthers) void this.#replication?.publish({ cause: 'gap' });
  }

  /** The state that the answers of `origin` depended on is gone. Only `staleIfError` may still serve them. */
  expire(origin: Origin): void {
    for (const { provenance } of this.#index.entriesOf(origin)) provenance.unshare?.();
    this.#index.invalidateOrigin(origin, (entry) => outlivesGap(entry, true));
  }

  /** Removes the entries that `origin` supplied, once it is closed for good. */
  forget(origin: Origin): void {
    for (const { provenance } of this.#index.entriesOf(origin)) provenance.unshare?.();
    this.#index.invalidateOrigin(origin);
  }

  /** Purges all entries, since they were stored under the former rules and prefix. */
  reconfigure(server: ServerConfig): void {
    this.ruleFor = ruleFinder(server.cache, this.options.names());
    this.options.neighbours?.reconfigured();
    this.#index.invalidate(PURGE_ALL, withdraw);
  }

  /** Takes over the writes of the cache that a reload replaced: a call that was cut off may still take effect. */
  inheritWrites(former: Cache): void {
    this.#writes.inheritFrom(former.#writes);
  }

  close(): void {
    this.#replication?.close();
  }

  #replicate(store: SharedStore, qualify: (uri: string) => string): Replication {
    const index = this.#index;
    const heartbeat = new Heartbeat({
      store,
      needed: () => index.subscribed.size > 0,
      interrupted: () => index.subscribed.forEach((entry) => index.remove(entry)),
    });
    return new Replication({
      ...this.options,
      store,
      heartbeat,
      qualify,
      apply: (invalidation) => void this.#apply(invalidation),
      applyAndWithdraw: (invalidation) => {
        this.options.invalidated();
        index.invalidate(invalidation, withdraw);
      },
      lease: () => this.#writes.lease,
    });
  }

  #written(touched: Touched | undefined): Promise<void> | undefined {
    const invalidation: Invalidation = { cause: 'write', touched };
    this.writeCount++;
    this.#apply(invalidation);
    return this.#replication?.publish(invalidation);
  }

  #apply(invalidation: Invalidation): number {
    this.options.invalidated();
    return this.#index.invalidate(
      invalidation,
      invalidation.cause === 'gap' ? (entry) => outlivesGap(entry, true) : undefined,
    );
  }
}

function outlivesGap(entry: Entry, expire: boolean): boolean {
  if (expire) entry.lifetime = cutShort(entry.lifetime, Date.now());
  return !entry.provenance.subscription;
}

/** Spares no entry, and deletes the shared copy that must not outlive its subscription. */
function withdraw({ provenance }: Entry): boolean {
  provenance.unshare?.();
  return false;
}
