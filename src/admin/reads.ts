import type { UpstreamStatus } from './status.js';

/** The reads that the cache answered, and all reads: the two sides of the hit ratio. */
export function readsIn(upstreams: UpstreamStatus[]): { spared: number; all: number } {
  let [spared, fetched] = [0, 0];
  for (const { cache } of upstreams) {
    spared += cache.hits + cache.shared + cache.stale;
    const fetches = Object.values(cache.notCached).reduce((sum, count) => sum + count, cache.misses);
    // A proxy of an earlier release reports no `refreshes`.
    fetched += Math.max(0, fetches - (cache.refreshes ?? 0));
  }
  return { spared, all: spared + fetched };
}
