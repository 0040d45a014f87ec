import type { CacheRule } from '../config/types.js';
import { type Call, detachedCall } from '../protocol/call.js';
import { Cancelled } from '../protocol/errors.js';
import { asObject, type JsonObject, stringify } from '../protocol/json.js';
import { ignore } from '../protocol/waiting.js';
import { ReadResult } from './answer.js';
import { Flight, type Landing, type Origin, type Read } from './flight.js';
import { Forecast } from './forecast.js';
import { Loader } from './loader.js';
import type { MemoryStore } from './memory-store.js';
import { age, carriesInput, cutShort, isOutage, ruleFinder } from './policy.js';
import { type Entry, Shelf } from './shelf.js';
import { Writes } from './writes.js';

export interface ReadCacheSetting {
  store: MemoryStore<Entry>;
  rules: readonly CacheRule[];
  qualify: (uri: string) => string;
  maxWatched: number;
  now?: () => number;
}

export type ReadOutcome = ReadResult | JsonObject;

// These say nothing about what is read. Any other parameter might, and so is part of the key.
const INCIDENTAL_META = new Set(['progressToken', 'traceparent', 'tracestate', 'baggage']);

let instances = 0;

/** The read-through cache of one upstream server. */
export class ReadCache {
  readonly shelf: Shelf;
  readonly writes: Writes;
  readonly loader: Loader;
  readonly ruleFor: (uri: string) => CacheRule | undefined;
  readonly #flights = new Map<string, Flight>();
  readonly #forecast: Forecast;
  readonly #now: () => number;
  readonly #id = (instances++).toString(36);

  constructor({ store, rules, qualify, maxWatched, now = Date.now }: ReadCacheSetting) {
    this.#now = now;
    this.ruleFor = ruleFinder(rules);
    this.shelf = new Shelf(store, qualify, maxWatched);
    this.writes = new Writes(this.shelf, now);
    this.#forecast = new Forecast(now);
    this.loader = new Loader(this.shelf, this.writes, this.#forecast, qualify, now);
  }

  /** Reads `uri` for `call`. Private answers are shared only within `partition`. A hit returns without waiting. */
  read(origin: Origin, partition: string, uri: string, call: Call): ReadOutcome | Promise<ReadOutcome> {
    const { store, counters } = this.shelf;
    const name = `${variant(call.params)}\n${uri}`;
    const privateKey = `${this.#id}:${partition}\n${name}`;
    const publicKey = `${this.#id}\n${name}`;
    const entry = carriesInput(call.params) ? undefined : (store.get(privateKey) ?? store.get(publicKey));
    const now = this.#now();
    const state = entry && age(entry.lifetime, now);
    if (entry && state === 'fresh') {
      counters.hits++;
      counters.savedMs += entry.answer.upstreamMs;
      return new ReadResult(entry.answer, 'hit', entry.lifetime.sharedUntil - now);
    }
    const rule = this.ruleFor(uri);
    const keepOnWrite = rule?.keepOnWrite ?? false;
    const params = { ...call.params, uri };
    const read: Read = { uri, uris: [uri], params, call, origin, rule, keepOnWrite, privateKey, publicKey };
    if (!entry) return this.#fetch(read);
    if (state !== 'revalidate') return this.#replaceOrStale(entry, read);
    this.#revalidate(entry, read);
    counters.savedMs += entry.answer.upstreamMs;
    return this.#stale(entry);
  }

  /**
   * Notifications from `origin` may have been missed. Entries that relied on a subscription end.
   * With `doubtOthers` the rest are no longer fresh either, though `staleIfError` may still serve them.
   */
  gap(origin: Origin, doubtOthers: boolean): void {
    this.shelf.invalidate({ cause: 'gap' }, (entry) => {
      if (entry.provenance.origin !== origin) return true;
      if (doubtOthers) entry.lifetime = cutShort(entry.lifetime, this.#now());
      return !entry.provenance.watch;
    });
  }

  /** Ends all that `origin` supplied: it is gone for good, and its state with it. */
  retire(origin: Origin): void {
    this.shelf.invalidate({ cause: 'gap' }, (entry) => entry.provenance.origin !== origin);
  }

  async #fetch(read: Read): Promise<ReadOutcome> {
    const { call, origin, privateKey } = read;
    // What is worth waiting for and subscribing to depends on the handshake.
    const starting = origin.wake();
    if (starting) await call.cancellation.race(starting);
    const { log, counters } = this.shelf;
    const sharing = this.#forecast.worthWaiting(read) && !this.writes.block(read);
    const ahead = sharing ? this.#flights.get(privateKey) : undefined;
    if (!ahead?.joinable || log.ended(read, ahead.departure)) return this.#lead(read, sharing);

    const boarding = log.position;
    const landing = await ahead.ride(call, ahead.verdict);
    // Only now are its contents known, and one of them may have been updated before this read began.
    const usable =
      landing?.kind === 'shareable' && !log.ended({ ...read, uris: landing.answer.uris }, ahead.departure, boarding);
    if (!usable) return this.#lead(read, false);
    counters.shared++;
    counters.savedMs += landing.answer.upstreamMs;
    return outcome(landing);
  }

  async #lead(read: Read, sharing: boolean): Promise<ReadOutcome> {
    const { call, privateKey } = read;
    const flight = new Flight(call, this.shelf.log.position, (self) => this.loader.load(read, self));
    if (sharing) {
      this.#flights.set(privateKey, flight);
      void flight.verdict.then(() => this.#flights.get(privateKey) === flight && this.#flights.delete(privateKey));
    }
    const landing = await flight.ride(call, flight.landing);
    if (landing.kind === 'shareable' && landing.stored) this.shelf.counters.misses++;
    return outcome(landing);
  }

  /** Reads anew what `entry` holds. The entry outlives the attempt only if the upstream is failing. */
  async #replace(entry: Entry, read: Read): Promise<ReadOutcome> {
    try {
      const result = await this.#fetch(read);
      this.shelf.remove(entry);
      return result;
    } catch (error) {
      if (!(error instanceof Cancelled) && !isOutage(error)) this.shelf.remove(entry);
      throw error;
    }
  }

  #replaceOrStale(entry: Entry, read: Read): Promise<ReadOutcome> {
    return this.#replace(entry, read).catch((error: unknown) => {
      if (!isOutage(error) || !this.shelf.holds(entry) || age(entry.lifetime, this.#now()) === 'dead') throw error;
      return this.#stale(entry);
    });
  }

  #revalidate(entry: Entry, read: Read): void {
    if (entry.revalidating) return;
    entry.revalidating = true;
    const call = detachedCall(read.call.method, read.params, read.call.client.caller);
    void this.#replace(entry, { ...read, call })
      .catch(ignore)
      .then(() => (entry.revalidating = false));
  }

  #stale(entry: Entry): ReadResult {
    this.shelf.counters.stale++;
    return new ReadResult(entry.answer, 'stale');
  }
}

function outcome(landing: Landing): ReadOutcome {
  if (landing.kind === 'input-required') return landing.result;
  if (landing.kind === 'own') return new ReadResult(landing.answer, 'bypass');
  return new ReadResult(landing.answer, landing.stored ? 'miss' : 'bypass', landing.ttlMs);
}

/** Whatever beside the URI may shape the answer. Almost always nothing. */
function variant(params: JsonObject): string {
  let extra: JsonObject | undefined;
  for (const key in params) {
    if (key !== 'uri' && key !== '_meta' && params[key] !== undefined) (extra ??= {})[`.${key}`] = params[key];
  }
  const meta = asObject(params._meta);
  for (const key in meta) if (!INCIDENTAL_META.has(key)) (extra ??= {})[`_${key}`] = meta[key];
  return extra ? stringify(extra) : '';
}
