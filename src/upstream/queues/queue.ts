import type { Caller } from '../../protocol/caller.js';
import { shareOf, Quota } from '../../base/quota.js';
import { Slots } from './slots.js';

/** Slots for one kind of request, and the queue for them. */
export class Queue {
  readonly #slots = new Slots();
  /** Requests running or queued. */
  readonly #quota = new Quota();
  /** By partition: requests beyond their caller's share of the slots. Each waits for one of that caller's to end. */
  readonly #overQuota = new Map<string, { caller: Caller; waiters: (() => void)[] }>();

  get active(): number {
    return this.#slots.active;
  }

  get queued(): number {
    return this.#quota.total - this.active;
  }

  /** Requests that are running go on, also beyond a lower limit. */
  resize(concurrency: number): void {
    this.#slots.resize(concurrency);
    for (const { caller } of this.#overQuota.values()) this.#admit(caller);
  }

  hasRoom(caller: Caller, queue: number): boolean {
    return this.#quota.hasRoom(caller, this.#slots.size + queue);
  }

  run<T>(caller: Caller, task: () => Promise<T>): Promise<T> {
    this.#quota.count(caller, 1);
    const slot =
      caller.partition && this.#quota.heldBy(caller) > shareOf(caller, this.#slots.size)
        ? this.#waitForQuota(caller).then(() => this.#slots.take())
        : this.#slots.take();
    const outcome = slot.then(task);
    const release = (): void => {
      this.#slots.release();
      this.#quota.count(caller, -1);
      this.#admit(caller);
    };
    outcome.then(release, release);
    return outcome;
  }

  #waitForQuota(caller: Caller): Promise<void> {
    const waiters = this.#overQuota.get(caller.partition)?.waiters ?? [];
    this.#overQuota.set(caller.partition, { caller, waiters });
    return new Promise((resolve) => waiters.push(resolve));
  }

  #admit(caller: Caller): void {
    const waiters = this.#overQuota.get(caller.partition)?.waiters;
    if (!waiters) return;
    const admitted = this.#quota.heldBy(caller) - waiters.length;
    for (const resume of waiters.splice(0, shareOf(caller, this.#slots.size) - admitted)) resume();
    if (waiters.length === 0) this.#overQuota.delete(caller.partition);
  }
}
