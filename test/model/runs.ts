import fc from 'fast-check';
import { expect } from 'vitest';

/** `MODEL_RUNS=10` plays ten times as many schedules, and `MODEL_SEED` other ones. */
const FACTOR = Number(process.env.MODEL_RUNS ?? 1);
const SEED = Number(process.env.MODEL_SEED ?? 20_260_728);

export const TIMEOUT = 600_000 * FACTOR;

/** Fails with the shortest schedule that it can find for which `play` returns a fault. */
export function check<Schedule>(
  schedules: fc.Arbitrary<Schedule>,
  runs: number,
  play: (schedule: Schedule) => Promise<string[]>,
) {
  return fc.assert(
    fc.asyncProperty(schedules, async (schedule) => {
      expect(await play(schedule)).toEqual([]);
    }),
    { numRuns: runs * FACTOR, seed: SEED, interruptAfterTimeLimit: TIMEOUT / 2, markInterruptAsFailure: true },
  );
}

/** The situations that the schedules reached too seldom to prove anything about them. */
export const seldom = (counts: Record<string, number>) => Object.entries(counts).filter(([, count]) => count < 3);
