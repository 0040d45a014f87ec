import type { Awaitable } from '../base/middleware.js';
import { TransientMap } from '../base/transient-map.js';
import { ignore } from '../base/waiting.js';
import { detachedCall } from '../protocol/call.js';
import { Cancelled } from '../protocol/errors.js';
import { type Answer, type CacheStatus, resultOf } from './entries/answer.js';
import type { Entry } from './entries/entry.js';
import { Loader, type LoaderOptions } from './loader.js';
import { sameFiles, stillUnchanged } from './named-files.js';
import { isOutage } from './outage.js';
import { type FetchOutcome, PendingFetch } from './pending-fetch.js';
import { age, carriesInput } from './policy.js';
import type { CacheRequest, Fetched } from './request.js';

/** Answers a request from an entry, from another client's pending fetch, or with a fetch of its own. */
export class ReadThrough {
  readonly #pending = new TransientMap<string, PendingFetch>();
  readonly #loader: Loader;

  constructor(private readonly options: LoaderOptions) {
    this.#loader = new Loader(options);
  }

  serve(request: CacheRequest): Awaitable<Fetched> {
    const { index, callerWrites } = this.options;
    const { call, privateKey, publicKey } = request;
    const entry = carriesInput(call.params) ? undefined : index.find(privateKey, publicKey);
    if (!entry || callerWrites.hides(request, entry.provenance.requested)) return this.#fetch(request);
    if (!sameFiles(entry.files, request.files)) {
      index.outdate(entry);
      return this.#fetch(request);
    }
    const { answer, lifetime } = entry;
    const now = Date.now();
    const state = age(lifetime, now);
    if (state === 'fresh') {
      if (!request.prefetch) this.#countSaving('hits', answer);
      return respond(request, answer, 'hit', lifetime.sharedUntil - now);
    }
    if (state !== 'revalidate') return this.#replaceOrServeStale(entry, request);
    this.#revalidate(entry, request);
    this.#countSaving('stale', answer);
    return respond(request, answer, 'stale');
  }

  async #fetch(request: CacheRequest): Promise<Fetched> {
    const { index, callerWrites, predictor, replication } = this.options;
    const { call, origin, privateKey } = request;
    const stored = replication && !origin.running && origin.handshake && (await this.#loader.loadStored(request));
    if (stored) return this.#respondCounting(request, stored);
    // What is worth waiting for and subscribing to depends on the handshake.
    const starting = origin.wake();
    if (starting) await call.cancellation.race(starting);
    const { log } = index;
    const coalescing = predictor.worthWaiting(request) && !this.#loader.bypassReason(request);
    const pending = coalescing ? this.#pending.get(privateKey) : undefined;
    const outdated =
      pending &&
      (log.invalidated(pending.request, pending.logPosition) ||
        callerWrites.hides(request, pending.requested) ||
        !sameFiles(pending.request.files, request.files));
    if (!pending?.joinable || outdated) return this.#startFetch(request, coalescing);

    const joinedAt = log.position;
    const outcome = await pending.join(call, pending.sharedOutcome);
    // Only now is it known which resources the answer holds and, if it is from the shared store, how old it is.
    const usable =
      outcome?.kind === 'shareable' &&
      !log.invalidated({ ...pending.request, uris: outcome.answer.uris }, pending.logPosition, joinedAt) &&
      (outcome.requested === pending.requested || !callerWrites.hides(request, outcome.requested));
    if (!usable) return this.#startFetch(request, false);
    this.#countSaving('shared', outcome.answer);
    return respondWith(request, outcome);
  }

  async #startFetch(request: CacheRequest, joinable: boolean): Promise<Fetched> {
    const { index, callerWrites } = this.options;
    const { call, privateKey } = request;
    const fetch = new PendingFetch(request, index.log.position, callerWrites.now(), (self) => this.#loader.load(self));
    if (joinable) {
      this.#pending.set(privateKey, fetch);
      void fetch.sharedOutcome.then(() => {
        if (this.#pending.get(privateKey) === fetch) this.#pending.delete(privateKey);
      });
    }
    return this.#respondCounting(request, await fetch.join(call, fetch.outcome));
  }

  #respondCounting(request: CacheRequest, outcome: FetchOutcome): Fetched {
    if (outcome.kind === 'shareable' && outcome.status === 'miss') this.options.index.counters.misses++;
    if (outcome.kind === 'shareable' && outcome.status === 'hit') this.#countSaving('hits', outcome.answer);
    return respondWith(request, outcome);
  }

  /** Fetches anew what `entry` holds. The entry outlives the attempt only if the server is failing. */
  async #replace(entry: Entry, request: CacheRequest): Promise<Fetched> {
    const { index } = this.options;
    try {
      const fetched = await this.#fetch(request);
      index.remove(entry);
      return fetched;
    } catch (error) {
      if (!(error instanceof Cancelled) && !isOutage(error)) index.remove(entry);
      throw error;
    }
  }

  #replaceOrServeStale(entry: Entry, request: CacheRequest): Promise<Fetched> {
    const { index } = this.options;
    return this.#replace(entry, request).catch((error: unknown) => {
      if (!isOutage(error) || !index.holds(entry) || age(entry.lifetime, Date.now()) === 'dead') throw error;
      if (!stillUnchanged(entry.files)) throw error;
      index.counters.stale++;
      index.counters.refreshes++;
      return respond(request, entry.answer, 'stale');
    });
  }

  #revalidate(entry: Entry, request: CacheRequest): void {
    if (entry.revalidating) return;
    entry.revalidating = true;
    const { method, params, client } = request.call;
    // The client's era chooses the connection, and its name and capabilities may shape the answer.
    const call = { ...detachedCall(method, params), client };
    void this.#replace(entry, { ...request, call })
      .catch(ignore)
      .then(() => {
        entry.revalidating = false;
        this.options.index.counters.refreshes++;
      });
  }

  #countSaving(counter: 'hits' | 'shared' | 'stale', { upstreamMs }: Answer): void {
    const { counters } = this.options.index;
    counters[counter]++;
    counters.savedMs += upstreamMs;
  }
}

function respond({ call }: CacheRequest, answer: Answer, status: CacheStatus, ttlMs = 0): Fetched {
  call.route.cache = status;
  return { result: resultOf(answer, status, ttlMs), uris: answer.uris };
}

function respondWith(request: CacheRequest, outcome: FetchOutcome): Fetched {
  if (outcome.kind === 'interim') return outcome;
  if (outcome.kind === 'unshareable') return respond(request, outcome.answer, 'bypass');
  return respond(request, outcome.answer, outcome.status, outcome.ttlMs);
}
