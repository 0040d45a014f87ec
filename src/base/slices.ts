import { setImmediate as nextTurn } from 'node:timers/promises';
import pLimit from 'p-limit';

const SLICE_MS = 2;
// One slice a turn of the event loop, however many jobs are under way.
const oneAtATime = pLimit(1);

/** Calls `step` for each position below `count`, and lets other requests run in between. */
export async function inSlices(count: number, step: (at: number) => void, signal?: AbortSignal): Promise<void> {
  let at = 0;
  const slice = async (): Promise<void> => {
    await nextTurn(undefined, { signal });
    const until = performance.now() + SLICE_MS;
    do step(at++);
    while (at < count && performance.now() < until);
  };
  while (at < count) await oneAtATime(slice);
}
