// How much must have been seen before anything is advised. Every rule risks an old answer, so it must be worth that.
import type { Waste } from './types.js';

const [SLOW_MS, MIN_REPEATS, MIN_SAVED_MS] = [100, 3, 1000];

/** Counts only the slow calls. */
export function wasteOf(calls: { ms: number }[]): Waste {
  const slow = calls.filter(({ ms }) => ms >= SLOW_MS);
  return { rereads: slow.length, wastedMs: Math.round(slow.reduce((sum, { ms }) => sum + ms, 0)) };
}

export function isEnough({ rereads, wastedMs, savedMs = wastedMs }: Waste & { savedMs?: number }): boolean {
  return rereads >= MIN_REPEATS && savedMs >= MIN_SAVED_MS;
}
