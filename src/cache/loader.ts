import type { JsonObject } from '../protocol/json.js';
import { needsInput } from '../protocol/results.js';
import { within } from '../protocol/waiting.js';
import type { Watch } from '../upstream/watches.js';
import { Advice } from './advice.js';
import { encodeAnswer, toBytes } from './answer.js';
import type { Flight, Landing, Read } from './flight.js';
import type { Forecast } from './forecast.js';
import { carriesInput, freshness, type Refusal } from './policy.js';
import type { Replication } from './redis/replication.js';
import type { Claim, SharedEntry } from './redis/shared-entries.js';
import { Entry, type Shelf } from './shelf.js';
import type { Writes } from './writes.js';

// A server that is slow to subscribe must not make its reads slow too.
const SUBSCRIBE_WAIT_MS = 1000;

export interface LoaderSetting {
  shelf: Shelf;
  writes: Writes;
  forecast: Forecast;
  replication: Replication | undefined;
  qualify: (uri: string) => string;
  now: () => number;
}

/** Fetches one answer, from another replica or the upstream, and stores it if all that has happened meanwhile allows. */
export class Loader {
  readonly advice = new Advice();
  /** Counts the times that the upstream asked for input without our knowing for which request. */
  blindQuestions = 0;

  constructor(private readonly setting: LoaderSetting) {}

  /** Why nothing read from now on could be stored, whatever the answer. */
  obstacle(read: Read): Refusal | undefined {
    const { writes, replication } = this.setting;
    if (replication && !replication.link.up) return 'redis-unreachable';
    return writes.blocks(read) ? 'write-in-progress' : undefined;
  }

  async load(flight: Flight): Promise<Landing> {
    const { read } = flight;
    const { shelf, forecast, replication, now } = this.setting;
    const obstacle = this.obstacle(read);
    const stamp = replication?.journal.stamp;
    const shared = obstacle ? undefined : replication?.entriesOf(read.origin);
    let watch = !obstacle && forecast.worthSubscribing(read) ? hold(read) : undefined;
    let claim: Claim | undefined;
    try {
      if (watch) await within(SUBSCRIBE_WAIT_MS, watch.accepted);
      if (shared && forecast.worthWaiting(read)) claim = await shared.claim(read, flight.call.cancellation);
      const loaded = claim?.found ?? (await this.#ask(flight));
      if ('kind' in loaded) return loaded;
      forecast.shareable(read);
      // The forecast did not expect an answer worth keeping, so the subscription comes late.
      if (!watch && !obstacle) {
        watch = hold(read);
        if (watch) await within(SUBSCRIBE_WAIT_MS, watch.accepted);
      }
      const { answer, lifetime } = loaded;
      const key = answer.isPublic ? read.publicKey : read.privateKey;
      const unshare = watch && shared && (() => shared.delete(key));
      const entry = new Entry(shelf, key, answer, lifetime, read.keepOnWrite, { origin: read.origin, watch, unshare });
      const refusal = obstacle ?? this.#store(entry, flight);
      if (refusal) shelf.counters.notCached[refusal]++;
      else if (stamp && !claim?.found) await shared?.store(key, loaded, stamp);
      const ttlMs = refusal && refusal !== 'too-large' ? 0 : lifetime.sharedUntil - now();
      const fetched = refusal ? 'bypass' : 'miss';
      return { kind: 'shareable', answer, ttlMs, status: claim?.found ? 'hit' : fetched };
    } finally {
      claim?.release();
      if (watch) read.origin.watches.releaseSoon(watch);
    }
  }

  /** Resolves to what may be stored or, if the policy refuses the answer, to the flight's final `Landing`. */
  async #ask(flight: Flight): Promise<SharedEntry | Landing> {
    const { read } = flight;
    const { origin, uri, params, rule } = read;
    const questions = this.blindQuestions;
    const startedAt = performance.now();
    let result: JsonObject;
    try {
      result = await origin.request('resources/read', params, flight.call);
    } catch (error) {
      if (!flight.call.cancellation.reason) this.#refuse(read, 'error');
      throw error;
    }
    if (needsInput(result)) {
      this.#refuse(read, 'needed-input');
      return { kind: 'input-required', result };
    }
    const answer = encodeAnswer(uri, result, performance.now() - startedAt, this.setting.qualify);
    const neededInput = flight.neededInput || carriesInput(params) || questions !== this.blindQuestions;
    const verdict = freshness(rule, result, neededInput, this.setting.now());
    if (verdict.store) return { answer: { ...answer, members: toBytes(answer.members) }, lifetime: verdict.lifetime };
    this.#refuse(read, verdict.reason);
    const unruled = verdict.reason === 'no-promise' || verdict.reason === 'upstream-ttl';
    if (unruled) this.advice.observe(uri, answer.members, answer.upstreamMs);
    return { kind: 'own', answer };
  }

  #store(entry: Entry, flight: Flight): Refusal | undefined {
    const { shelf } = this.setting;
    if (shelf.log.ended(entry, flight.departure)) return 'invalidated-in-flight';
    if (!shelf.store.fits(entry.size)) return 'too-large';
    shelf.add(entry);
    return undefined;
  }

  #refuse(read: Read, reason: Refusal): void {
    this.setting.shelf.counters.notCached[reason]++;
    this.setting.forecast.unshareable(read);
  }
}

function hold({ origin, uri }: Read): Watch | undefined {
  return origin.greeting?.subscribable ? origin.watches.hold(uri) : undefined;
}
