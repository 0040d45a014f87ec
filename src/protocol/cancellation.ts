import { Cancelled } from './errors.js';

type CancelListener = (reason: Error) => void;

/** One per request. An `AbortController` would do, at about a quarter of the cost of a whole cache hit on Node 20. */
export class Cancellation {
  reason: Error | undefined;
  #listeners: CancelListener[] | undefined;

  cancel(reason: Error = new Cancelled('The client cancelled the request')): void {
    if (this.reason) return;
    this.reason = reason;
    const listeners = this.#listeners ?? [];
    this.#listeners = undefined;
    for (const listener of listeners) listener(reason);
  }

  /** Calls `listener` at once if already cancelled. */
  on(listener: CancelListener): void {
    if (this.reason) listener(this.reason);
    else (this.#listeners ??= []).push(listener);
  }

  off(listener: CancelListener): void {
    const index = this.#listeners?.indexOf(listener) ?? -1;
    if (index !== -1) this.#listeners?.splice(index, 1);
  }

  /** Settles like `work`, or rejects as soon as this is cancelled. */
  race<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.on(reject);
      void work.then(resolve, reject).then(() => this.off(reject));
    });
  }
}
