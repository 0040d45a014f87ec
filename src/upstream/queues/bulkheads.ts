import type { Limits, ServerConfig } from '../../config/types.js';
import type { Call } from '../../protocol/call.js';
import { OPERATOR } from '../../protocol/caller.js';
import { methodOf } from '../../protocol/methods.js';
import { Deadline } from '../rpc/deadline.js';
import { UpstreamFailure } from '../../protocol/failure.js';
import { Queue } from './queue.js';

const DEFAULT_TIMEOUT_MS = 60_000;
const BACKGROUND_SLOTS = 16;

/** Keeps a channel from being stopped as idle while a request needs it. */
interface UseCount {
  retain(): void;
  release(): void;
}

/**
 * Bounds the requests to one server. Tool calls, other client requests, subscriptions and the proxy's lists
 * queue apart, so that none can starve another.
 */
export class Bulkheads {
  readonly #tools = new Queue();
  readonly #reads = new Queue();
  readonly #lists = new Queue();
  readonly #subscriptions = new Queue();
  /** Their number is bounded where clients open them. */
  readonly #streams = new Queue();

  constructor(
    private server: ServerConfig,
    private readonly limits: Limits,
  ) {
    this.#streams.resize(Infinity);
    this.reconfigure(server);
  }

  get active(): number {
    return this.#tools.active + this.#reads.active;
  }

  get queued(): number {
    return this.#tools.queued + this.#reads.queued;
  }

  /** Takes over `concurrency` at once, and `requestTimeout` for the requests that follow. */
  reconfigure(server: ServerConfig): void {
    this.server = server;
    for (const queue of [this.#tools, this.#reads]) queue.resize(server.concurrency);
    const background = Math.min(server.concurrency, BACKGROUND_SLOTS);
    for (const queue of [this.#lists, this.#subscriptions]) queue.resize(background);
  }

  /** The timeout covers the wait in the queue too, and `channel` counts as in use throughout. */
  run<T>(
    method: string,
    call: Call | undefined,
    task: (deadline: Deadline) => Promise<T>,
    channel?: UseCount,
  ): Promise<T> {
    const { name, requestTimeout } = this.server;
    const queue = this.#queueFor(method, call);
    const caller = call?.client.caller ?? OPERATOR;
    if (call && !queue.hasRoom(caller, this.limits.queue)) {
      const problem = `${queue.queued} requests are already waiting (limits.queue)`;
      return Promise.reject(new UpstreamFailure('overloaded', name, problem, { remedy: 'Try again later' }));
    }
    const byDefault = queue === this.#tools ? undefined : DEFAULT_TIMEOUT_MS;
    const timeout = queue === this.#streams ? undefined : (requestTimeout ?? byDefault);
    const deadline = new Deadline(
      timeout,
      () => new UpstreamFailure('timeout', name, `no answer to ${method} within ${timeout} ms (requestTimeout)`),
    );
    const cancel = (reason: Error): void => deadline.cancel(reason);
    const finish = (): void => {
      channel?.release();
      deadline.clear();
      call?.cancellation.off(cancel);
    };
    channel?.retain();
    call?.cancellation.on(cancel);
    // A task that was cancelled in the queue is skipped when its turn comes.
    const start = (): Promise<T> => (deadline.reason ? Promise.reject(deadline.reason) : task(deadline));
    const outcome = deadline.race(queue.run(caller, start));
    outcome.then(finish, finish);
    return outcome;
  }

  #queueFor(method: string, call: Call | undefined): Queue {
    const { queue } = methodOf(method);
    if (queue === 'streams') return this.#streams;
    if (call) return queue === 'tools' ? this.#tools : this.#reads;
    return queue === 'subscriptions' ? this.#subscriptions : this.#lists;
  }
}
