import type { Dispatcher } from '../federation/dispatcher.js';

/** Ends the entries whose URI, prefixed or not, matches `glob`. Resolves to how many there were. */
export async function purge({ roster }: Dispatcher, glob: string): Promise<number> {
  return roster.members.reduce((sum, { cache }) => sum + cache.shelf.invalidate({ cause: 'purge', glob }), 0);
}
