import type { CacheCounters } from '../cache/entries/counters.js';
import type { BypassReason } from '../cache/policy.js';
import type { Counts } from '../federation/servers/upstream.js';

const CUMULATIVE = ['hits', 'misses', 'shared', 'stale', 'refreshes', 'evictions', 'invalidations', 'savedMs'] as const;

/** A server's counts since the process began, as its request counts are: with those of the entries that edits replaced. */
export function totals(present: Counts, replaced: readonly Counts[]): { restarts: number; cache: CacheCounters } {
  const cache: CacheCounters = structuredClone(present.cache);
  let { restarts } = present.incidents;
  for (const earlier of replaced.filter(({ name }) => name === present.name)) {
    restarts += earlier.incidents.restarts;
    for (const key of CUMULATIVE) cache[key] += earlier.cache[key];
    for (const [reason, reads] of Object.entries(earlier.cache.notCached)) {
      cache.notCached[reason as BypassReason] += reads;
    }
  }
  return { restarts, cache };
}
