import type { Call } from '../protocol/call.js';
import { Cancelled, excerpt, messageOf, RpcError } from '../protocol/errors.js';
import { type Json, stringify } from '../protocol/json/json.js';
import { byteLength, type Payload } from '../protocol/json/payload.js';
import { methodLabel, targetOf } from '../protocol/methods.js';
import { EncodedResult, type Result, toolErrorText } from '../protocol/results.js';
import { type Bin, combine, Latencies } from './latencies.js';
import type { Log } from './log.js';

/** Upper bounds of the published buckets, in milliseconds, each of two significant digits. One more takes the rest. */
export const LATENCY_BOUNDS: readonly number[] = [
  0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500, 750, 1e3, 1.2e3, 1.5e3, 2e3, 3e3, 5e3, 1e4, 3e4, 6e4,
];
const RECENT = 100;
const FAILURES_KEPT = 50;
const MAX_ERROR_LENGTH = 1000;
const MAX_DETAIL_LENGTH = 500;
/** The methods whose results a client gives to its model. */
const FOR_THE_MODEL = new Set(['tools/call', 'tasks/result', 'resources/read', 'prompts/get']);

export type Outcome = 'ok' | 'error' | 'cancelled';

/** The requests of one method to one upstream (empty for the proxy's own answers). */
export interface Series extends Record<Outcome, number> {
  upstream: string;
  method: string;
  totalMs: number;
  /** Counts by `LATENCY_BOUNDS`, not cumulative. */
  buckets: number[];
}

/** Who did what, without contents. */
export interface RequestRecord {
  at: number;
  caller: string;
  method: string;
  target: string;
  upstream: string;
  cache: string;
  outcome: Outcome;
  /** Why it failed. Empty if it did not. */
  error: string;
  ms: number;
}

interface Tally extends Record<Outcome, number> {
  latencies: Latencies;
}

/** The request counters behind the metrics, `status` and the dashboard. */
export class Activity {
  /** By upstream, then by method. */
  readonly #tallies = new Map<string, Map<string, Tally>>();
  readonly #recent: RequestRecord[] = [];
  readonly #failures: RequestRecord[] = [];
  readonly #sentBytes = new Map<string, number>();
  #count = 0;

  constructor(private readonly log: Log) {}

  /** A request has a `result`, or else it has ended with `error`. */
  record(call: Call, ms: number, result: Result | undefined, error?: unknown): RequestRecord {
    const { route } = call;
    const method = methodLabel(call.method);
    let outcome: Outcome = 'ok';
    let reason = '';
    if (!result && error instanceof Cancelled) outcome = 'cancelled';
    else if (!result) {
      [outcome, reason] = ['error', this.#reason(messageOf(error), error instanceof RpcError ? error.data : undefined)];
    } else if (!(result instanceof EncodedResult) && result.isError === true) {
      [outcome, reason] = ['error', this.#reason(toolErrorText(result), result.structuredContent)];
    }
    const tally = this.#tallyOf(route.upstream, method);
    tally[outcome]++;
    tally.latencies.add(ms);
    const record: RequestRecord = {
      at: Date.now(),
      caller: call.client.caller.name,
      method,
      target: excerpt(route.target ?? targetOf(method, call.params) ?? '', 2000),
      upstream: route.upstream,
      cache: route.cache,
      outcome,
      error: reason,
      ms,
    };
    if (outcome === 'error' && this.#failures.push(record) > FAILURES_KEPT) this.#failures.shift();
    return (this.#recent[this.#count++ % RECENT] = record);
  }

  /** `response` holds a result, and is on its way to the client. */
  sent({ method, route: { upstream } }: Call, response: Payload): void {
    if (FOR_THE_MODEL.has(method)) this.#sentBytes.set(upstream, this.sentBytes(upstream) + byteLength(response));
  }

  sentBytes(upstream: string): number {
    return this.#sentBytes.get(upstream) ?? 0;
  }

  series(): Series[] {
    return [...this.#tallies].flatMap(([upstream, byMethod]) =>
      [...byMethod].map(([method, { latencies, ...outcomes }]) => {
        const buckets = [...LATENCY_BOUNDS, Infinity].map(() => 0);
        let totalMs = 0;
        for (const [upTo, count, ms] of latencies.bins()) {
          const at = LATENCY_BOUNDS.findLastIndex((bound) => bound < upTo) + 1;
          buckets[at] = (buckets[at] ?? 0) + count;
          totalMs += ms;
        }
        return { upstream, method, ...outcomes, totalMs, buckets };
      }),
    );
  }

  /** Of the requests to one upstream, or of all. A listen stream lasts as long as its client likes, and is left out. */
  latencies(upstream?: string): Bin[] {
    const tallies = [...this.#tallies].flatMap(([name, byMethod]) =>
      (upstream ?? name) === name ? [...byMethod] : [],
    );
    return combine(
      tallies.flatMap(([method, { latencies }]) => (method === 'subscriptions/listen' ? [] : latencies.bins())),
    );
  }

  /** Newest first. */
  recent(): RequestRecord[] {
    const oldest = this.#count % RECENT;
    return [...this.#recent.slice(oldest), ...this.#recent.slice(0, oldest)].reverse();
  }

  /** The latest failures that `recent` no longer has, newest first. */
  olderFailures(): RequestRecord[] {
    return this.#failures.filter((record) => !this.#recent.includes(record)).reverse();
  }

  #reason(text: string, data: Json | undefined): string {
    const detail = data === undefined ? '' : stringify(data);
    // Blanked first: a secret that was cut in two would not be recognised.
    const shown = headAndTail(this.log.redact(text), MAX_ERROR_LENGTH);
    return text.includes(detail) ? shown : `${shown}\n${headAndTail(this.log.redact(detail), MAX_DETAIL_LENGTH)}`;
  }

  #tallyOf(upstream: string, method: string): Tally {
    let byMethod = this.#tallies.get(upstream);
    if (!byMethod) this.#tallies.set(upstream, (byMethod = new Map()));
    let tally = byMethod.get(method);
    if (!tally) byMethod.set(method, (tally = { ok: 0, error: 0, cancelled: 0, latencies: new Latencies() }));
    return tally;
  }
}

/** Python names the cause in a traceback's last line, and most other languages in its first. */
function headAndTail(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length / 2)}…${text.slice(-length / 2)}` : text;
}
