import { within } from '../base/waiting.js';
import { methodOf } from '../protocol/methods.js';
import { needsInput } from '../protocol/results.js';
import { type Answer, encodeAnswer, toBytes } from './entries/answer.js';
import type { EntryIndex } from './entries/entry-index.js';
import { Entry, type Provenance } from './entries/entry.js';
import type { CallerWrites } from './invalidation/caller-writes.js';
import type { Writes } from './invalidation/writes.js';
import { stillUnchanged } from './named-files.js';
import type { FetchOutcome, PendingFetch } from './pending-fetch.js';
import {
  type BypassReason,
  carriesInput,
  discardTime,
  freshness,
  isFinalAnswer,
  type Lifetime,
  promisedPart,
  type RuleFinder,
} from './policy.js';
import type { Predictor } from './predictor.js';
import type { CacheRequest, Subscription } from './request.js';
import type { Replication } from './stores/replication.js';
import type { SharedSlot } from './stores/shared-slot.js';

// A server that is slow to subscribe must not make its reads slow too.
const SUBSCRIBE_WAIT_MS = 1000;

export interface LoaderOptions {
  index: EntryIndex;
  writes: Writes;
  callerWrites: CallerWrites;
  predictor: Predictor;
  replication: Replication | undefined;
  ruleFor: RuleFinder;
}

interface Cacheable {
  answer: Answer;
  lifetime: Lifetime;
}

/** Fetches one answer, from the shared store or the server, and stores it unless it was invalidated meanwhile. */
export class Loader {
  constructor(private readonly options: LoaderOptions) {}

  /** Why nothing fetched from now on could be stored, whatever the answer. */
  bypassReason(request: CacheRequest): BypassReason | undefined {
    const { writes, callerWrites, replication } = this.options;
    if (replication?.outage) return replication.outage;
    if (request.files?.doubt) return request.files.doubt;
    const elsewhere = replication?.writing(request) || callerWrites.hides(request, callerWrites.now());
    return elsewhere || writes.affects(request) ? 'write-in-progress' : undefined;
  }

  /** An answer from the shared store, for a server that is not running and need not be started for it. */
  async loadStored(request: CacheRequest): Promise<FetchOutcome | undefined> {
    const { index, predictor, replication } = this.options;
    if (!predictor.worthWaiting(request) || this.bypassReason(request)) return undefined;
    const logPosition = index.log.position;
    const found = await (await replication?.slotFor(request))?.find();
    if (!found) return undefined;
    const { answer, lifetime, requested } = found;
    const entries = entriesOf(request, found, { origin: request.origin, requested, subscription: undefined });
    // What another process has subscribed to is looked up each time, since that process may end.
    if (found.subscriber === undefined) this.#store(entries, { request, logPosition, requested });
    return { kind: 'shareable', answer, ttlMs: lifetime.sharedUntil - Date.now(), requested, status: 'hit' };
  }

  async load(fetch: PendingFetch): Promise<FetchOutcome> {
    const { request } = fetch;
    const { origin } = request;
    const { index, predictor, replication } = this.options;
    let bypass = this.bypassReason(request);
    const slot =
      replication && !bypass && predictor.worthWaiting(request) ? await replication.slotFor(request) : undefined;
    const subscribe = (): Subscription | undefined =>
      request.kind === 'resources' ? origin.subscribe(request.target) : undefined;
    let subscription = !bypass && predictor.worthSubscribing(request) ? subscribe() : undefined;
    let releaseClaim: (() => void) | undefined;
    try {
      if (subscription) bypass = await established(subscription);
      // A process stores its answer before it releases its claim, so a lookup after the claim cannot miss it.
      if (slot) releaseClaim = await slot.claim(fetch.call.cancellation);
      const found = slot ? await slot.find() : undefined;
      const loaded = found ?? (await this.#askServer(fetch));
      if ('kind' in loaded) return loaded;
      predictor.shareable(request);
      // The predictor did not expect the server to promise a lifetime, so the subscription comes late.
      if (!subscription && !bypass) {
        subscription = subscribe();
        if (subscription) bypass = await established(subscription);
      }
      const { answer, lifetime } = loaded;
      const requested = found?.requested ?? fetch.requested;
      const entries = entriesOf(request, loaded, { origin, requested, subscription }, slot);
      const subscriber = found?.subscriber;
      if (subscriber === undefined) bypass ??= this.#store(entries, fetch);
      // Without a subscription of its own, this process looks such an answer up each time.
      else if (slot && subscription?.state === 'active') {
        bypass ??= this.#store(entries, fetch);
        if (!bypass) void this.#keepIf(slot.takeOverFrom(subscriber), entries);
      }
      if (bypass) index.counters.notCached[bypass]++;
      // Meanwhile the connection may have been given a state of its own, other roots or another era.
      else if (slot && !found && (await slot.isStillRight())) {
        // An entry that has left the memory has lost its subscription.
        await Promise.all(entries.filter((entry) => index.holds(entry)).map((entry) => slot.put(entry)));
      }
      const ttlMs = bypass && bypass !== 'too-large' ? 0 : lifetime.sharedUntil - Date.now();
      return { kind: 'shareable', answer, ttlMs, requested, status: found ? 'hit' : bypass ? 'bypass' : 'miss' };
    } finally {
      releaseClaim?.();
      if (subscription) origin.unsubscribe(subscription);
    }
  }

  /** Resolves to what may be stored or, if the policy refuses the answer, to the final outcome. */
  async #askServer(fetch: PendingFetch): Promise<Cacheable | FetchOutcome> {
    const { request, call } = fetch;
    const { origin, rule } = request;
    const questions = origin.unattributedQuestions;
    const startedAt = performance.now();
    let fetched;
    try {
      fetched = await request.fetch(call);
    } catch (error) {
      if (!call.cancellation.reason) this.#countBypass(request, 'error');
      throw error;
    }
    const { result, uris } = fetched;
    if (!isFinalAnswer(result)) {
      this.#countBypass(request, needsInput(result) ? 'needed-input' : 'error');
      return { kind: 'interim', result, uris };
    }
    const hinted = methodOf(call.method).cacheHints === true;
    const answer = encodeAnswer(result, hinted, [...request.uris, ...uris], performance.now() - startedAt);
    const neededInput = fetch.neededInput || carriesInput(call.params) || questions !== origin.unattributedQuestions;
    const verdict = freshness(rule, result, hinted, neededInput, Date.now());
    if (verdict.store) return { answer: { ...answer, members: toBytes(answer.members) }, lifetime: verdict.lifetime };
    this.#countBypass(request, verdict.reason);
    return { kind: 'unshareable', answer };
  }

  #store(
    entries: Entry[],
    { request, logPosition, requested }: Pick<PendingFetch, 'request' | 'logPosition' | 'requested'>,
  ): BypassReason | undefined {
    const { index, writes, ruleFor } = this.options;
    // The rules may have been reloaded before the fetch began, while the request waited for its server to start.
    if (request.rule !== ruleFor(request)) return 'invalidated-in-flight';
    const present = index.find(request.privateKey, request.publicKey)?.provenance.requested;
    const overtaken = present !== undefined && present.position > requested.position;
    if (overtaken || entries.some((entry) => index.log.invalidated(entry, logPosition))) return 'invalidated-in-flight';
    if (!stillUnchanged(request.files)) return 'invalidated-in-flight';
    // Only the answer tells which resources it links to.
    if (entries.some((entry) => writes.affects(entry))) return 'write-in-progress';
    if (!entries.every((entry) => index.fits(entry))) return 'too-large';
    // A lookup would find an older private entry before a new public one.
    index.delete(request.privateKey);
    for (const entry of entries) index.add(entry);
    return undefined;
  }

  async #keepIf(verdict: Promise<boolean>, entries: Entry[]): Promise<void> {
    if (!(await verdict)) for (const entry of entries) this.options.index.remove(entry);
  }

  #countBypass(request: CacheRequest, reason: BypassReason): void {
    const { index, predictor } = this.options;
    index.counters.notCached[reason]++;
    predictor.unshareable(request);
  }
}

/** An update made before the subscription is in place would never be reported. */
async function established(subscription: Subscription): Promise<BypassReason | undefined> {
  if (subscription.state === 'pending') await within(SUBSCRIBE_WAIT_MS, subscription.accepted);
  return subscription.state === 'pending' ? 'subscription-pending' : undefined;
}

function entriesOf(
  request: CacheRequest,
  loaded: Cacheable,
  provenance: Omit<Provenance, 'unshare'>,
  slot?: SharedSlot,
): Entry[] {
  return placements(request, loaded).map(([key, lifetime]) => {
    const unshare = provenance.subscription && slot?.deleter(key);
    return new Entry(key, loaded.answer, lifetime, request, { ...provenance, unshare });
  });
}

/** A public answer is everybody's for the server's own `ttlMs`. What a rule adds to that is its caller's alone. */
function placements(request: CacheRequest, { answer, lifetime }: Cacheable): [key: string, lifetime: Lifetime][] {
  const own: [string, Lifetime] = [request.privateKey, lifetime];
  if (!answer.isPublic || lifetime.sharedUntil <= lifetime.receivedAt) return [own];
  const shared: [string, Lifetime] = [request.publicKey, promisedPart(lifetime)];
  return discardTime(lifetime) > lifetime.sharedUntil ? [shared, own] : [shared];
}
