import type { RateLimiterMemory } from 'rate-limiter-flexible';
import type { RateCount, SharedStore } from './shared-store.js';

/** Counts requests in fixed windows: in a store that replicas share, and else, or while that is down, in memory. */
export class RateCounts {
  #inMemory: Promise<RateLimiterMemory> | undefined;

  constructor(private readonly store: SharedStore | undefined) {}

  async add(key: string, amount: number, seconds: number): Promise<RateCount> {
    const shared = await this.store?.count?.(key, amount, seconds);
    if (shared) return shared;
    this.#inMemory ??= import('rate-limiter-flexible').then(
      ({ RateLimiterMemory }) => new RateLimiterMemory({ points: 1, duration: 1 }),
    );
    return (await this.#inMemory).penalty(key, amount, { customDuration: seconds });
  }
}
