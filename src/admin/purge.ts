import { glob as globMatcher } from '../base/glob.js';
import type { LabelMatcher } from '../cache/stores/local/files/file-cache.js';
import { LocalStore } from '../cache/stores/local/store.js';
import { serverLabel } from '../cache/stores/shared-store.js';
import type { Dispatcher } from '../federation/pipeline/dispatcher.js';

/** Removes the entries whose URI, prefixed or not, matches `glob`. Resolves to how many were in memory. */
export async function purge({ registry, observations }: Dispatcher, glob: string): Promise<number> {
  if (glob === '*') observations.forget();
  const counts = await Promise.all(
    registry.pools.map(({ upstream: { cache } }) => cache.invalidate({ cause: 'purge', glob })),
  );
  return counts.reduce((sum, count) => sum + count, 0);
}

/** Also deletes and counts the local store's copies. The `purge` command does that itself, once for all proxies. */
export async function purgeWithStore(dispatcher: Dispatcher, glob: string): Promise<number> {
  const stored = (await countStored(dispatcher, glob)) ?? 0;
  const inMemory = await purge(dispatcher, glob);
  await localStore(dispatcher)?.remove(entriesOf(dispatcher, glob), { documents: false });
  // Most entries are in both places.
  return Math.max(inMemory, stored);
}

/** The entries of this proxy's servers in the local store, whichever proxy put them there. Unset if it uses none. */
export async function countStored(dispatcher: Dispatcher, glob = '*'): Promise<number | undefined> {
  return localStore(dispatcher)?.countEntries(entriesOf(dispatcher, glob));
}

function localStore({ storage: { shared } }: Dispatcher): LocalStore | undefined {
  return shared instanceof LocalStore && shared.holdsEntries ? shared : undefined;
}

function entriesOf({ registry }: Dispatcher, glob: string): LabelMatcher {
  const servers = new Set(registry.pools.map(({ upstream }) => serverLabel(upstream.name)));
  const matches = globMatcher(glob);
  return (label, all) => servers.has(label) && all.some((name) => name !== label && matches(name));
}
