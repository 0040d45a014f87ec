// The renewals that this process has under way. It is apart from the SDK, which is loaded only on use.
import { ownCommand } from '../../base/own-command.js';
import { within } from '../../base/waiting.js';
import type { Login } from './store.js';

const CLOSING_WAIT_MS = 10_000;

export const renewals = new Map<string, Promise<Login | undefined>>();

/** A process of its own goes on without this one, except in a container, which ends with its first process. */
export async function renewalsEnded(): Promise<void> {
  if (renewals.size === 0) return;
  const ended = Promise.allSettled(renewals.values());
  await (ownCommand.script ? within(CLOSING_WAIT_MS, ended) : ended);
}
