import type { Invalidation } from './invalidation.js';

/** A purge or a wildcard may look at every entry of its server, also at those that it does not end. */
const MAX_SCANS = 32;

/**
 * The distinct invalidations among those that were read together. Unset if ending all entries in memory is the cheaper
 * way: the backlog of a window that has been idle would otherwise cost its entries times the others' writes.
 */
export function worthApplying(backlog: Invalidation[]): Invalidation[] | undefined {
  const distinct = new Map(backlog.map((each) => [JSON.stringify(each), each]));
  const scans = [...distinct].filter(([text, { cause }]) => cause === 'purge' || text.includes('*'));
  return scans.length > MAX_SCANS ? undefined : [...distinct.values()];
}
