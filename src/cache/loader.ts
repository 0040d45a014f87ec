import { needsInput } from '../protocol/results.js';
import { ignore, within } from '../protocol/waiting.js';
import type { Watch } from '../upstream/watches.js';
import { Advice } from './advice.js';
import { type Answer, encodeAnswer, toBytes } from './answer.js';
import type { Flight, Landing, Read } from './flight.js';
import type { Forecast } from './forecast.js';
import { carriesInput, freshness, type Lifetime, type Refusal } from './policy.js';
import { Entry, type Shelf } from './shelf.js';
import type { Writes } from './writes.js';

// A server that is slow to subscribe must not make its reads slow too.
const SUBSCRIBE_WAIT_MS = 1000;

/** Fetches one answer from an upstream, and stores it if the policy and everything since its departure allow. */
export class Loader {
  readonly advice = new Advice();
  /** Counts the times that the upstream asked for input without our knowing for which request. */
  blindQuestions = 0;

  constructor(
    private readonly shelf: Shelf,
    private readonly writes: Writes,
    private readonly forecast: Forecast,
    private readonly qualify: (uri: string) => string,
    private readonly now: () => number,
  ) {}

  async load(read: Read, flight: Flight): Promise<Landing> {
    const { origin, uri, params } = read;
    const blocked = this.writes.block(read);
    const questions = this.blindQuestions;
    let watch = !blocked && this.forecast.worthSubscribing(read) ? hold(read) : undefined;
    try {
      if (watch) await settled(watch);
      const startedAt = performance.now();
      const result = await origin.request('resources/read', params, flight.call).catch((error: unknown) => {
        if (!flight.call.cancellation.reason) this.#refuse(read, 'error');
        throw error;
      });
      if (needsInput(result)) {
        this.#refuse(read, 'needed-input');
        return { kind: 'input-required', result };
      }
      const answer = encodeAnswer(uri, result, performance.now() - startedAt, this.qualify);
      const neededInput = flight.neededInput || carriesInput(params) || questions !== this.blindQuestions;
      const verdict = freshness(read.rule, result, neededInput, this.now());
      if (!verdict.store) {
        this.#refuse(read, verdict.reason);
        const unruled = verdict.reason === 'no-promise' || verdict.reason === 'upstream-ttl';
        if (unruled) this.advice.observe(uri, answer.members, answer.upstreamMs);
        return { kind: 'own', answer };
      }
      this.forecast.shareable(read);
      answer.members = toBytes(answer.members);
      if (!watch && !blocked && (watch = hold(read))) await settled(watch);
      const refusal = blocked ? 'write-in-progress' : this.#store(read, flight, answer, verdict.lifetime, watch);
      if (refusal) this.shelf.counters.notCached[refusal]++;
      const ttlMs = refusal && refusal !== 'too-large' ? 0 : verdict.lifetime.sharedUntil - this.now();
      return { kind: 'shareable', answer, stored: !refusal, ttlMs };
    } finally {
      if (watch) origin.watches.release(watch, true);
    }
  }

  #store(
    read: Read,
    flight: Flight,
    answer: Answer,
    lifetime: Lifetime,
    watch: Watch | undefined,
  ): Refusal | undefined {
    const key = answer.isPublic ? read.publicKey : read.privateKey;
    const { origin, keepOnWrite } = read;
    const entry = new Entry(this.shelf, key, answer, lifetime, keepOnWrite, { origin, watch });
    if (this.shelf.log.ended(entry, flight.departure)) return 'invalidated-in-flight';
    if (!this.shelf.store.fits(entry.size)) return 'too-large';
    if (watch) origin.watches.hold(watch.uri);
    this.shelf.add(entry);
    return undefined;
  }

  #refuse(read: Read, reason: Refusal): void {
    this.shelf.counters.notCached[reason]++;
    this.forecast.unshareable(read);
  }
}

function hold({ origin, uri }: Read): Watch | undefined {
  return origin.greeting?.subscribable ? origin.watches.hold(uri) : undefined;
}

function settled(watch: Watch): Promise<unknown> {
  return within(SUBSCRIBE_WAIT_MS, watch.accepted.catch(ignore));
}
