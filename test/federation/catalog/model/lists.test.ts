// Windows and `check` on one store, while their server is upgraded, adds tools late, fails or hangs.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { ModelClock } from '../../../model/clock.js';
import { check, seldom, TIMEOUT } from '../../../model/runs.js';
import { schedules } from './schedules.js';
import { World } from './world.js';

const SITUATIONS = [
  'saved by nothing',
  'saved by folder',
  'saved by client',
  'saved by roots',
  'saved upgrade',
  'saved shorter list',
  'saved late tool',
  'saved tools beside a shorter list',
  'call waited for a late tool',
  'open window caught up',
  'empty list',
  'borrowed',
  'started since lists have differed',
  'unasked start',
  'tried again',
  'no second wait',
  'check',
];

it('shows nobody a list that any process has seen outdated', { timeout: TIMEOUT }, async () => {
  const clock = new ModelClock();
  const counts = Object.fromEntries(SITUATIONS.map((situation) => [situation, 0]));
  await check(fc.noBias(schedules), 70, (schedule) =>
    new World(schedule, clock, (situation) => counts[situation]!++).play(),
  );
  expect(seldom(counts)).toEqual([]);
});
