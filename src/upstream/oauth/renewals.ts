// The renewals that this process has under way. It is apart from the SDK, which is loaded only on use.
import { within } from '../../base/waiting.js';
import type { Login } from './store.js';

const CLOSING_WAIT_MS = 10_000;

export const renewals = {
  underWay: new Map<string, Promise<Login | undefined>>(),
  /** Node's arguments for a process that refreshes one login. Unset in the library, whose host may not be Node. */
  command: undefined as string[] | undefined,
};

/** A process of its own goes on without this one, except in a container, which ends with its first process. */
export async function renewalsEnded(): Promise<void> {
  if (renewals.underWay.size === 0) return;
  const ended = Promise.allSettled(renewals.underWay.values());
  await (renewals.command ? within(CLOSING_WAIT_MS, ended) : ended);
}
