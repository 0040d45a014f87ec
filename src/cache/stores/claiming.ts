// What claims have in common, in every store.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Awaitable } from '../../base/middleware.js';

/** A claim lapses this long after its last renewal, as when its holder is suspended or gone. */
export const CLAIM_MS = 3000;
export const RENEWAL_MS = CLAIM_MS / 3;
/** A holder may keep renewing while its server never answers, so nobody waits for longer than this. */
const MAX_WAIT_MS = 5000;
const MAX_PAUSE_MS = 20;

/** Waits for as long as `held` says so, within the bound. */
export async function waitWhile(held: () => Awaitable<boolean>): Promise<void> {
  const until = performance.now() + MAX_WAIT_MS;
  for (let pause = 1; performance.now() < until && (await held()); pause = Math.min(2 * pause, MAX_PAUSE_MS)) {
    await sleep(pause);
  }
}
