import type { Handler } from '../../base/middleware.js';
import type { Write } from '../../cache/cache.js';
import { outcomeUnknown } from '../../cache/policy.js';
import type { Fetched } from '../../cache/request.js';
import { setHook } from '../../protocol/call.js';
import { decodeResult } from '../../protocol/results.js';
import type { RoutedCall, Step } from './routed-call.js';

/** Invalidates the cache before a writing call is sent and after it has ended, and keeps it from storing in between. */
export const writeBarrier: Step = (next) => (routed) =>
  routed.writes ? write(routed, routed.writes(), next) : next(routed);

async function write(routed: RoutedCall, writes: Write[], next: Handler<RoutedCall, Fetched>): Promise<Fetched> {
  const { call, continues } = routed;
  const end = (unknown: boolean): Promise<unknown> | undefined => all(writes.map((each) => each.end(unknown)));
  const begun = all(writes.map((each) => each.begun));
  setHook(call, 'onLateAnswer', () => writes.forEach((each) => each.answeredLate()));
  if (begun) await begun;
  let fetched: Fetched;
  try {
    fetched = await next(routed);
  } catch (error) {
    await end(outcomeUnknown(error));
    throw error;
  }
  const work = continues?.(decodeResult(fetched.result));
  if (work) void work.then(end);
  else await end(false);
  return fetched;
}

/** The local store gives one promise for all that it writes together. */
function all(waits: (Promise<unknown> | undefined)[]): Promise<unknown> | undefined {
  const [first] = waits;
  return waits.every((wait) => wait === first) ? first : Promise.all(waits.filter((wait) => !!wait));
}
