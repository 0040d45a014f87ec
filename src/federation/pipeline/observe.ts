import { TransientMap } from '../../base/transient-map.js';
import { work } from '../../base/work.js';
import type { Call, CallMiddleware } from '../../protocol/call.js';
import { methodOf } from '../../protocol/methods.js';
import type { Result } from '../../protocol/results.js';
import { Activity } from '../../telemetry/activity.js';
import type { Log } from '../../telemetry/log.js';
import { traceRequest } from '../../telemetry/tracing.js';

/** Traces, counts and audits each request once, and knows which are under way. */
export class Observer {
  readonly activity: Activity;
  readonly #running = new TransientMap<number, Promise<Result>>();

  constructor(
    private readonly log: Log,
    private readonly audits: () => boolean,
  ) {
    this.activity = new Activity(log);
  }

  readonly observe: CallMiddleware = (next) => (call) => {
    if (work.hasSubscribers && methodOf(call.method).target) work.publish(undefined);
    const startedAt = performance.now();
    let result: Result | Promise<Result>;
    try {
      result = traceRequest(call, this.log, next);
    } catch (error) {
      this.#record(call, startedAt, undefined, error);
      throw error;
    }
    if (result instanceof Promise) this.#track(call, startedAt, result);
    else this.#record(call, startedAt, result);
    return result;
  };

  /** Resolves once no request is under way. */
  async drained(): Promise<void> {
    while (this.#running.size > 0) await Promise.allSettled(this.#running.values());
  }

  #track(call: Call, startedAt: number, result: Promise<Result>): void {
    const ticket = this.#running.add(result);
    const done = (answer: Result | undefined, error?: unknown): void => {
      this.#running.delete(ticket);
      this.#record(call, startedAt, answer, error);
    };
    result.then(done, (error: unknown) => done(undefined, error));
  }

  #record(call: Call, startedAt: number, result: Result | undefined, error?: unknown): void {
    const ms = performance.now() - startedAt;
    const { caller, method, target, upstream, outcome } = this.activity.record(call, ms, result, error);
    if (this.audits()) this.log.info('audit', { caller, method, target, upstream, outcome });
  }
}
