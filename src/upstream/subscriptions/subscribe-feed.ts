import pLimit, { type LimitFunction } from 'p-limit';
import { Code, RpcError } from '../../protocol/errors.js';
import { offersSubscriptions } from '../../protocol/handshake.js';
import type { ServerSession } from '../rpc/server-session.js';
import type { Bulkheads } from '../queues/bulkheads.js';
import { retryInBackground } from '../retrying.js';
import type { Feed } from './watches.js';

// Unsubscribes share a server's queue with subscribes, which reads wait for. Their backlog is therefore kept out of it.
const UNSUBSCRIBES_AT_ONCE = 4;
const backlogs = new WeakMap<Bulkheads, LimitFunction>();

/** Legacy subscriptions: one request per URI. */
export class SubscribeFeed implements Feed {
  readonly #inFlight = new Map<string, Promise<unknown>>();
  /** The unsubscribes that are still due. A subscribe withdraws its URI's. */
  readonly #removals = new Map<string, symbol>();
  readonly #backlog: LimitFunction;
  #usable: boolean;

  constructor(
    private readonly session: ServerSession,
    private readonly bulkheads: Bulkheads,
  ) {
    this.#usable = offersSubscriptions(session);
    this.#backlog = backlogs.get(bulkheads) ?? pLimit(UNSUBSCRIBES_AT_ONCE);
    backlogs.set(bulkheads, this.#backlog);
  }

  async add(uri: string): Promise<boolean> {
    this.#removals.delete(uri);
    try {
      await this.#send('resources/subscribe', uri);
    } catch (error) {
      // Declaring the capability without a handler is common.
      if (!(error instanceof RpcError) || error.code !== Code.methodNotFound) throw error;
      this.#usable = false;
    }
    return this.#usable;
  }

  remove(uri: string): void {
    const removal = Symbol(uri);
    const isDue = (): boolean => this.#removals.get(uri) === removal;
    this.#removals.set(uri, removal);
    void retryInBackground(
      () => this.#backlog(async () => isDue() && this.#send('resources/unsubscribe', uri)),
      () => isDue() && this.#removals.delete(uri),
    );
  }

  close(): void {
    this.#usable = false;
  }

  /** Requests about one URI go one at a time: over HTTP an unsubscribe could otherwise undo a later subscribe. */
  async #send(method: string, uri: string): Promise<void> {
    if (!this.#usable) return;
    const run = (): Promise<unknown> =>
      this.bulkheads.run(method, undefined, (deadline) => this.session.request(method, { uri }, { deadline }));
    const sent = this.#inFlight.get(uri)?.then(run, run) ?? run();
    this.#inFlight.set(uri, sent);
    await sent.finally(() => this.#inFlight.get(uri) === sent && this.#inFlight.delete(uri));
  }
}
