// Windows, each with its own proxy and servers: whose answers and whose state each of them gets.
import { expect, it } from 'vitest';
import { ModelClock } from '../../model/clock.js';
import { play } from './play.js';
import { IN_WINDOWS, Reached } from './reached.js';
import { check, seldom, TIMEOUT } from '../../model/runs.js';
import { windowSchedules } from './schedules.js';

it('gives two windows on one store nothing that the design forbids', { timeout: TIMEOUT }, async () => {
  const clock = new ModelClock();
  const reached = new Reached(IN_WINDOWS);
  await check(windowSchedules, 60, (schedule) => play(schedule, clock, reached));
  expect(seldom(reached.counts)).toEqual([]);
});
