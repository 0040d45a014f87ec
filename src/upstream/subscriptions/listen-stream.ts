import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Notify } from '../../protocol/call.js';
import { asObject, type JsonObject } from '../../protocol/json/json.js';
import { metaWithout } from '../../protocol/meta.js';
import { Meta } from '../../protocol/vocabulary.js';
import { ignore } from '../../base/waiting.js';
import type { ServerSession } from '../rpc/server-session.js';
import { Deadline } from '../rpc/deadline.js';
import { Handover } from './handover.js';
import { isRefusal, pauseAfter, waitAskedBy } from '../retrying.js';

const ACKNOWLEDGE_MS = 10_000;

/**
 * One `subscriptions/listen` stream. Its filter is fixed, so a change opens the next stream
 * before it closes the last, and changes made meanwhile go out together.
 */
export class ListenStream {
  readonly #handover: Handover;
  /** Cancelling it closes the current stream. */
  #open: Deadline | undefined;
  #running: Promise<unknown> = Promise.resolve();
  #queued: Promise<JsonObject> | undefined;
  #retry: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(
    private readonly session: ServerSession,
    /** The filter wanted now; none when there is nothing to listen to. */
    private readonly filter: () => JsonObject | undefined,
    /** Called with the filter that the upstream has acknowledged, or with none once it has ended the stream. */
    private readonly onFilter: (filter: JsonObject | undefined) => void,
    notify: Notify,
  ) {
    this.#handover = new Handover(notify);
  }

  /** Resolves to the filter that the upstream acknowledged. */
  renew(): Promise<JsonObject> {
    if (!this.#queued) {
      this.#queued = this.#running
        .then(() => nextTurn())
        .then(() => {
          this.#queued = undefined;
          return this.#replace();
        });
      this.#running = this.#queued.catch(ignore);
    }
    return this.#queued;
  }

  /** Renews until the upstream has acknowledged or refused it. A later call takes over from an earlier one. */
  ensure(refused: () => void = ignore, failures = 0): void {
    this.renew().catch((error: unknown) => {
      if (isRefusal(error)) refused();
      else this.retryLater(refused, failures, waitAskedBy(error));
    });
  }

  retryLater(refused: () => void, failures: number, asked = 0): void {
    clearTimeout(this.#retry);
    if (this.#closed) return;
    this.#retry = setTimeout(() => this.ensure(refused, failures + 1), pauseAfter(failures, asked)).unref();
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#retry);
    this.#handover.close();
    this.#open?.cancel();
  }

  async #replace(): Promise<JsonObject> {
    const filter = this.#closed ? undefined : this.filter();
    const { peer } = this.session;
    const previous = this.#open;
    let acknowledged: JsonObject = {};
    if (filter) acknowledged = await this.#listen(filter);
    else this.#open = undefined;
    if (previous && filter && peer.streamPerRequest) this.#handover.retire(previous);
    else previous?.cancel();
    if (this.#closed) this.close();
    return acknowledged;
  }

  #listen(notifications: JsonObject): Promise<JsonObject> {
    const { peer } = this.session;
    const deadline = new Deadline(ACKNOWLEDGE_MS, () => peer.failure('timeout', 'a subscription was not acknowledged'));
    return new Promise((resolve, reject) => {
      const stream: Notify = (method, params) => {
        if (method !== 'notifications/subscriptions/acknowledged') {
          const _meta = metaWithout(params, Meta.subscriptionId);
          return this.#handover.receive(deadline, method, { ...params, _meta });
        }
        deadline.clear();
        this.#open = deadline;
        const acknowledged = asObject(params.notifications) ?? {};
        if (!this.#closed) this.onFilter(acknowledged);
        resolve(acknowledged);
      };
      const ended = (outcome: unknown): void => {
        deadline.clear();
        reject(outcome instanceof Error ? outcome : peer.failure('lost', 'a subscription ended unacknowledged'));
        if (this.#open !== deadline || this.#closed) return;
        this.#open = undefined;
        this.onFilter(undefined);
      };
      this.session.request('subscriptions/listen', { notifications }, { deadline, stream }).then(ended, ended);
    });
  }
}
