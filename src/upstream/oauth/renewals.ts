// The renewals that this process has under way. It loads nothing, so that starting and closing can ask it.
import type { Login } from './store.js';

export const renewals = {
  underWay: new Map<string, Promise<Login | undefined>>(),
  /** Node's arguments for a process that refreshes one login. Unset in the library, whose host may not be Node. */
  command: undefined as string[] | undefined,
};

export async function renewalsEnded(): Promise<void> {
  await Promise.allSettled(renewals.underWay.values());
}
