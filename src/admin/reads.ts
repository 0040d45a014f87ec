import type { UpstreamStatus } from './status.js';

/** The reads that needed no upstream request of their own, and all reads: the two sides of the hit ratio. */
export function readsIn(upstreams: UpstreamStatus[]): { spared: number; all: number } {
  let [spared, fetched] = [0, 0];
  for (const { cache } of upstreams) {
    spared += cache.hits + cache.shared + cache.stale;
    fetched += Object.values(cache.notCached).reduce((sum, count) => sum + count, cache.misses);
  }
  return { spared, all: spared + fetched };
}
