import type { Listener } from '../../../protocol/call.js';
import type { Topic } from '../../../protocol/vocabulary.js';

const BATCH_MS = 25;
/** While servers are still arriving, a notification waits this long for the next arrival, and `MAX_DELAY_MS` in all. */
const ARRIVAL_MS = 1000;
const MAX_DELAY_MS = 5000;

/** Sends `list_changed`, once for changes that come together: each makes a client fetch every server's list. */
export class ListChanges {
  readonly #pending = new Map<Listener, Set<Topic>>();
  #since = 0;
  #latest = 0;

  constructor(private readonly serversArriving: () => boolean) {}

  add(listener: Listener, topic: Topic): void {
    if (!listener.topics.includes(topic)) return;
    this.#latest = Date.now();
    if (this.#since === 0) {
      this.#since = this.#latest;
      this.#flushSoon();
    }
    this.#pending.set(listener, (this.#pending.get(listener) ?? new Set<Topic>()).add(topic));
  }

  drop(listener: Listener): void {
    this.#pending.delete(listener);
  }

  #flushSoon(): void {
    setTimeout(() => this.#flush(), BATCH_MS).unref();
  }

  #flush(): void {
    const [quietMs, delayMs] = [Date.now() - this.#latest, Date.now() - this.#since];
    if (delayMs >= 0 && delayMs < MAX_DELAY_MS && quietMs < ARRIVAL_MS && this.serversArriving()) {
      return this.#flushSoon();
    }
    const pending = [...this.#pending];
    this.#pending.clear();
    this.#since = 0;
    for (const [listener, topics] of pending) {
      for (const topic of topics) listener.notify(`notifications/${topic}/list_changed`, {});
    }
  }
}
