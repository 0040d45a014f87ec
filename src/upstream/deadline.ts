import { Cancellation } from '../protocol/cancellation.js';

/** Ends an upstream request when its client cancels it, or when the upstream has been silent about it for too long. */
export class Deadline extends Cancellation {
  #timer: NodeJS.Timeout | undefined;
  #paused = 0;

  constructor(ms: number | undefined, expired: () => Error) {
    super();
    if (ms === undefined) return;
    this.#timer = setTimeout(() => {
      if (this.#paused === 0) this.cancel(expired());
    }, ms);
  }

  extend(): void {
    this.#timer?.refresh();
  }

  /** The time that a client takes to answer a question is not the upstream's. */
  async pauseFor<T>(answer: Promise<T>): Promise<T> {
    this.#paused++;
    try {
      return await answer;
    } finally {
      this.#paused--;
      this.extend();
    }
  }

  clear(): void {
    clearTimeout(this.#timer);
    // `refresh` would start a timer again that had fired before it was cleared.
    this.#timer = undefined;
  }
}
