// What `purge` and `logout` delete from the local store, whether or not a proxy runs.
import { glob } from '../base/glob.js';
import { homeFolder } from '../base/home.js';
import type { Invalidation } from '../cache/invalidation/invalidation.js';
import { LocalStore } from '../cache/stores/local/store.js';
import { listsLabel, serverLabel } from '../cache/stores/shared-store.js';
import { Log } from '../telemetry/log.js';
import { warn } from './output.js';

/** Resolves to the number of entries deleted. With `*`, the saved catalogs and observations go too. */
export function purgeStored(pattern: string): Promise<number> {
  const matches = glob(pattern);
  const namesServer = (label: string): boolean => label.startsWith(serverLabel(''));
  return withStore(async (store) => {
    await store.broadcast({ cause: 'purge', glob: pattern } satisfies Invalidation);
    const entries = await store.remove((label) => !namesServer(label) && matches(label), { documents: false });
    return entries + (pattern === '*' ? await store.remove(namesServer, { documents: true }) : 0);
  });
}

/** Deletes a server's entries and saved catalogs, and the observations that it is part of. */
export async function forgetServer(name: string): Promise<void> {
  await withStore((store) => store.remove((label) => label === serverLabel(name), { documents: true }));
}

export async function endSavedLists(name: string): Promise<void> {
  await withStore(async (store) => {
    await store.remove((label) => label === listsLabel(name), { documents: true });
    store.signal.raise();
  });
}

/** The store only logs its failures, since a proxy serves without it. For a command they mean that data is left. */
export async function withStore<T>(work: (store: LocalStore) => Promise<T>): Promise<T> {
  const log = new Log(({ message }) => {
    warn(message);
    process.exitCode = 1;
  }, 'warn');
  const store = new LocalStore({ home: homeFolder(), log, maxBytes: 0 });
  return work(store).finally(() => store.close());
}
