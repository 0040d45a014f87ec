// What a server's state does not tell: whether requests to it succeed, and whether it keeps crashing.
import { Cancelled, Code, messageOf, RpcError } from '../protocol/errors.js';
import { UpstreamFailure } from '../protocol/failure.js';
import type { JsonObject } from '../protocol/json/json.js';
import { toolErrorText } from '../protocol/results.js';

/** How long a crash, or a run of failed requests that no other request has followed, counts against a server. */
export const RECENT_MS = 10 * 60_000;
const MAX_CRASHES = 100;
const FAILED_PINGS = 2;
const FAILED_REQUESTS = 3;
/** Higher, since an error in an answer is often about the request. */
const ERROR_ANSWERS = 10;
const ABOUT_THE_REQUEST: number[] = [Code.invalidParams, Code.resourceNotFound, Code.methodNotFound];

export interface Crash {
  at: number;
  reason: string;
}

/** The restarts and crashes on all connections to one server, those that have been closed included. */
export class Incidents {
  restarts = 0;
  #crashes: Crash[] = [];

  /** Oldest first. */
  get recentCrashes(): Crash[] {
    return this.#crashes.filter(({ at }) => at > Date.now() - RECENT_MS);
  }

  crashed(reason: string): void {
    this.#crashes = [...this.recentCrashes.slice(1 - MAX_CRASHES), { at: Date.now(), reason }];
  }

  restartedByOperator(): void {
    this.restarts++;
    this.#crashes = [];
  }
}

/** Failures in a row. `pings` and `requests` got no usable answer, and `errors` counts error answers too. */
export interface Run {
  of: 'pings' | 'requests' | 'errors';
  length: number;
  reason: string;
}

/** Follows the outcomes on one channel. */
export class FailureRuns {
  #pings = 0;
  #requests = 0;
  #errors = 0;
  #pingReason = '';
  #reason = '';
  #failedAt = 0;

  /** The run that is long enough to speak against the server, if there is one. */
  get current(): Run | undefined {
    const recent = this.#failedAt > Date.now() - RECENT_MS;
    const reason = this.#reason;
    if (recent && this.#requests >= FAILED_REQUESTS) return { of: 'requests', length: this.#requests, reason };
    if (this.#pings >= FAILED_PINGS) return { of: 'pings', length: this.#pings, reason: this.#pingReason };
    return recent && this.#errors >= ERROR_ANSWERS ? { of: 'errors', length: this.#errors, reason } : undefined;
  }

  reset(): void {
    this.#pings = this.#requests = this.#errors = 0;
  }

  /** A client's request has a result. */
  answered(result: JsonObject): void {
    if (result.isError === true) this.#errorAnswer(toolErrorText(result));
    else this.reset();
  }

  /** A client's request has none. */
  failed(error: unknown): void {
    if (error instanceof Cancelled || (error instanceof UpstreamFailure && error.kind === 'state-lost')) return;
    if (isServerFault(error)) {
      this.#requests++;
      this.#note(error.detail);
    } else if (error instanceof RpcError && ABOUT_THE_REQUEST.includes(error.code)) this.#pings = this.#requests = 0;
    else this.#errorAnswer(messageOf(error));
  }

  /**
   * Returns whether the ping counts as failed.
   * A server may answer pings and nothing else, so an answer ends the other runs only if pings were failing too.
   */
  pinged(error?: unknown): boolean {
    if (isServerFault(error)) {
      this.#pings++;
      this.#pingReason = error.detail;
    } else if (this.#pings > 0) this.reset();
    return this.#pings > 0;
  }

  #errorAnswer(reason: string): void {
    this.#pings = this.#requests = 0;
    this.#note(reason);
  }

  #note(reason: string): void {
    this.#errors++;
    this.#reason = reason;
    this.#failedAt = Date.now();
  }
}

/** An HTTP status below 500 is the server's verdict on one request. */
function isServerFault(error: unknown): error is UpstreamFailure {
  return error instanceof UpstreamFailure && error.kind !== 'unauthorized' && (error.status ?? 500) >= 500;
}
