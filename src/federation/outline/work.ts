import { inSlices } from '../../base/slices.js';

/** A computation that yields wherever other requests may run. */
export type Work<T> = Generator<void, T, void>;

/** How many characters a computation reads between two yields. */
export const STEP = 32_768;

export async function finish<T>(work: Work<T>): Promise<T> {
  let state = work.next();
  while (!state.done) {
    await inSlices(1024, () => {
      if (!state.done) state = work.next();
    });
  }
  return state.value;
}

/** For input that is known to be short. */
export function finishNow<T>(work: Work<T>): T {
  for (;;) {
    const state = work.next();
    if (state.done) return state.value;
  }
}
