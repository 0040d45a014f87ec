import { LRUCache } from 'lru-cache';
import { carriesInput, ruleStores } from './policy.js';
import type { CacheRequest } from './request.js';

const SKIP_MS = 60_000;
const REMEMBERED_BYTES = 1024 * 1024;

/**
 * Guesses, before a request is sent, whether its answer will be cacheable.
 * A wrong guess costs time or a subscription, never correctness.
 */
export class Predictor {
  readonly #skipUntil = new LRUCache<string, number>({
    maxSize: REMEMBERED_BYTES,
    sizeCalculation: (_, key) => 100 + key.length,
  });
  #everPromised = false;
  #lastPromised = true;

  /** Whether concurrent requests should wait for the first. */
  worthWaiting(request: CacheRequest): boolean {
    return this.#possible(request) && (this.#skipUntil.get(request.privateKey) ?? 0) <= Date.now();
  }

  /** Whether to subscribe before reading, so that no update can fall in between. */
  worthSubscribing(request: CacheRequest): boolean {
    if (request.rule) return this.#possible(request);
    return this.#lastPromised && this.worthWaiting(request);
  }

  /** False only where no entry can exist. */
  mayCache({ rule, origin }: CacheRequest): boolean {
    return rule ? ruleStores(rule) : this.#everPromised || origin.handshake?.era !== 'legacy';
  }

  shareable(request: CacheRequest): void {
    this.#skipUntil.delete(request.privateKey);
    if (!request.rule) this.#everPromised = this.#lastPromised = true;
  }

  unshareable(request: CacheRequest): void {
    if (!this.#possible(request)) return;
    this.#skipUntil.set(request.privateKey, Date.now() + SKIP_MS);
    if (!request.rule) this.#lastPromised = false;
  }

  #possible(request: CacheRequest): boolean {
    return !carriesInput(request.call.params) && this.mayCache(request);
  }
}
