import { Code, RpcError } from '../protocol/errors.js';
import { ignore } from '../protocol/waiting.js';
import type { Connection } from './connection.js';
import type { Lanes } from './lanes.js';
import type { Feed } from './watches.js';

/** Legacy subscriptions: one request per URI. */
export class SubscribeFeed implements Feed {
  readonly #underWay = new Map<string, Promise<unknown>>();
  #usable: boolean;

  constructor(
    private readonly connection: Connection,
    private readonly lanes: Lanes,
  ) {
    this.#usable = connection.subscribable;
  }

  async add(uri: string): Promise<boolean> {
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
    this.#send('resources/unsubscribe', uri).catch(ignore);
  }

  close(): void {
    this.#usable = false;
  }

  /** Requests about one URI go one at a time: over HTTP an unsubscribe could otherwise undo a later subscribe. */
  async #send(method: string, uri: string): Promise<void> {
    if (!this.#usable) return;
    const run = (): Promise<unknown> =>
      this.lanes.run(method, undefined, (deadline) => this.connection.request(method, { uri }, { deadline }));
    const sent = this.#underWay.get(uri)?.then(run, run) ?? run();
    this.#underWay.set(uri, sent);
    try {
      await sent;
    } finally {
      if (this.#underWay.get(uri) === sent) this.#underWay.delete(uri);
    }
  }
}
