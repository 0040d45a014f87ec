import { UriTree } from '../../base/uri-tree.js';
import {
  type Invalidation,
  invalidates,
  loosePath,
  type Matcher,
  pathsOf,
  type Touched,
  touches,
} from '../invalidation/invalidation.js';
import { InvalidationLog } from '../invalidation/log.js';
import type { MemoryStore } from '../stores/memory.js';
import { newCounters } from './counters.js';
import type { Entry } from './entry.js';
import { isPublicKey } from './keys.js';

let indexes = 0;

/** One upstream's entries in the memory store, indexed so that an invalidation visits only the entries that it may match. */
export class EntryIndex {
  readonly counters = newCounters();
  readonly log = new InvalidationLog();
  readonly #id = `${indexes++} `;
  readonly #byUri = new UriTree<Entry>();
  /** Results of tools and prompts. */
  readonly #byName = new Map<string, Set<Entry>>();
  readonly #byOrigin = new WeakMap<object, Set<Entry>>();
  readonly #removedOnWrite = new Set<Entry>();
  readonly #keptOnWrite = new Set<Entry>();
  readonly #subscribed = new Set<Entry>();
  #publicEntries = 0;

  constructor(
    private readonly store: MemoryStore<Entry>,
    private readonly qualify: (uri: string) => string,
    private readonly maxSubscribed: number,
  ) {}

  /** A lookup hashes the whole key, so one that cannot succeed is left out. */
  find(privateKey: string, publicKey: string): Entry | undefined {
    const own = this.counters.entries > this.#publicEntries ? this.store.get(this.#id + privateKey) : undefined;
    return own ?? (this.#publicEntries > 0 ? this.store.get(this.#id + publicKey) : undefined);
  }

  fits(entry: Entry): boolean {
    return this.store.fits(entry.size);
  }

  add(entry: Entry): void {
    const { origin, subscription } = entry.provenance;
    for (const uri of entry.uris) this.#byUri.add(loosePath(uri), entry);
    if (entry.kind !== 'resources') {
      this.#byName.set(nameOf(entry), (this.#byName.get(nameOf(entry)) ?? new Set<Entry>()).add(entry));
    }
    this.#setOf(entry).add(entry);
    this.#byOrigin.set(origin, (this.#byOrigin.get(origin) ?? new Set<Entry>()).add(entry));
    if (subscription && origin.subscribe(subscription.uri)) this.#subscribed.add(entry);
    this.#count(entry, 1);
    this.store.set(this.#id + entry.key, entry, this.#removed);
    // An entry without its subscription would miss its updates, so the oldest makes room instead.
    for (const oldest of this.#subscribed) {
      if (this.#subscribed.size <= this.maxSubscribed) break;
      this.remove(oldest);
      this.#evicted(oldest);
    }
  }

  get entries(): Entry[] {
    return [...this.#removedOnWrite, ...this.#keptOnWrite];
  }

  /** The entries that rely on a subscription. */
  get subscribed(): ReadonlySet<Entry> {
    return this.#subscribed;
  }

  entriesOf(origin: object): Iterable<Entry> {
    return this.#byOrigin.get(origin) ?? [];
  }

  holds(entry: Entry): boolean {
    return this.#setOf(entry).has(entry);
  }

  remove(entry: Entry): void {
    if (this.holds(entry)) this.delete(entry.key);
  }

  /** Removes an entry whose files have changed, and its copy in the shared store if that relied on its subscription. */
  outdate(entry: Entry): void {
    this.remove(entry);
    entry.provenance.unshare?.();
    this.counters.invalidations++;
  }

  delete(key: string): void {
    this.store.delete(this.#id + key);
  }

  /** Whether `invalidation` would remove an entry. */
  affectedBy(invalidation: Invalidation): boolean {
    return [...this.#candidates(invalidation)].some(invalidates(invalidation, this.qualify));
  }

  /** Removes the matching entries that `spare` does not accept, and returns their number. Pending fetches see the log. */
  invalidate(invalidation: Invalidation, spare?: (entry: Entry) => boolean): number {
    return this.#removeMatching(this.#candidates(invalidation), invalidates(invalidation, this.qualify), spare);
  }

  /** Invalidates all that was fetched on one connection. The log outlives connections, so it holds them weakly. */
  invalidateOrigin(origin: object, spare?: (entry: Entry) => boolean): number {
    const connection = new WeakRef(origin);
    return this.#removeMatching(this.entriesOf(origin), fetchedOn(connection), spare);
  }

  #removeMatching(candidates: Iterable<Entry>, matches: Matcher, spare?: (entry: Entry) => boolean): number {
    this.log.append(matches);
    let ended = 0;
    for (const entry of candidates) {
      if (!matches(entry) || spare?.(entry)) continue;
      this.remove(entry);
      ended++;
    }
    this.counters.invalidations += ended;
    return ended;
  }

  readonly #removed = (entry: Entry, evicted: boolean): void => {
    const { origin, subscription } = entry.provenance;
    for (const uri of entry.uris) this.#byUri.delete(loosePath(uri), entry);
    const named = entry.kind === 'resources' ? undefined : this.#byName.get(nameOf(entry));
    if (named?.delete(entry) && named.size === 0) this.#byName.delete(nameOf(entry));
    this.#setOf(entry).delete(entry);
    this.#byOrigin.get(origin)?.delete(entry);
    if (subscription && this.#subscribed.delete(entry)) origin.unsubscribe(subscription);
    this.#count(entry, -1);
    if (evicted) this.#evicted(entry);
  };

  #count(entry: Entry, change: 1 | -1): void {
    if (isPublicKey(entry.key)) this.#publicEntries += change;
    this.counters.entries += change;
    this.counters.bytes += change * entry.size;
  }

  #setOf({ keepOnWrite }: Entry): Set<Entry> {
    return keepOnWrite ? this.#keptOnWrite : this.#removedOnWrite;
  }

  #evicted({ provenance }: Entry): void {
    this.counters.evictions++;
    provenance.unshare?.();
  }

  #candidates(invalidation: Invalidation): Iterable<Entry> {
    if (invalidation.cause === 'update') return this.#byUri.relatedTo(loosePath(invalidation.uri));
    if (invalidation.cause === 'manifest') {
      return new Set(invalidation.digests.flatMap(([uri]) => [...this.#byUri.covering(loosePath(uri))]));
    }
    if (invalidation.cause !== 'write') return this.entries;
    return invalidation.touched ? this.#mayBeTouched(invalidation.touched) : this.#removedOnWrite;
  }

  #mayBeTouched(touched: Touched): Set<Entry> {
    const matches = touches({ ...touched, resources: [] });
    const groups = touched.resources.flatMap(pathsOf).map((path) => this.#byUri.relatedTo(path));
    for (const named of this.#byName.values()) {
      const [first] = named;
      if (first && matches(first)) groups.push(named);
    }
    return new Set(groups.flatMap((group) => [...group]));
  }
}

const nameOf = ({ kind, target }: Entry): string => `${kind} ${target}`;

function fetchedOn(connection: WeakRef<object>): Matcher {
  return ({ origin }) => origin === connection.deref();
}
