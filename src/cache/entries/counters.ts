import { type BypassReason, BYPASS_REASONS } from '../policy.js';

export interface CacheCounters {
  hits: number;
  misses: number;
  /** Reads answered by another read's upstream request. */
  shared: number;
  stale: number;
  /** Attempts to replace an entry for a read that was answered `stale`. Each is in another counter too. */
  refreshes: number;
  evictions: number;
  /** Entries removed before they expired. */
  invalidations: number;
  /** Upstream answers that were not stored, by reason. */
  notCached: Record<BypassReason, number>;
  /** The upstream time that hits, shared reads and stale answers would have taken. */
  savedMs: number;
  entries: number;
  bytes: number;
}

export function newCounters(): CacheCounters {
  const notCached = Object.fromEntries(BYPASS_REASONS.map((reason) => [reason, 0])) as Record<BypassReason, number>;
  return {
    hits: 0,
    misses: 0,
    shared: 0,
    stale: 0,
    refreshes: 0,
    evictions: 0,
    invalidations: 0,
    notCached,
    savedMs: 0,
    entries: 0,
    bytes: 0,
  };
}
