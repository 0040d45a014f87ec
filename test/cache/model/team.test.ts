// Authenticated callers over HTTP: whose answers and whose state each of their clients gets.
import { expect, it } from 'vitest';
import { ModelClock } from '../../model/clock.js';
import { play } from './play.js';
import { IN_TEAMS, Reached } from './reached.js';
import { check, seldom, TIMEOUT } from '../../model/runs.js';
import { teamSchedules } from './schedules.js';

it('gives several callers on one proxy nothing that the design forbids', { timeout: TIMEOUT }, async () => {
  const clock = new ModelClock();
  const reached = new Reached(IN_TEAMS);
  await check(teamSchedules, 80, (schedule) => play(schedule, clock, reached));
  expect(seldom(reached.counts)).toEqual([]);
});
