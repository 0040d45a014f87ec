import type { Dispatcher } from '../../federation/pipeline/dispatcher.js';
import type { CallerLogins } from '../../upstream/oauth/callers/logins.js';
import { excerpt } from '../../protocol/errors.js';
import type { LoginSummary } from '../../upstream/oauth/callers/stored.js';

/** Who is logged in where. */
export interface ListedLogin extends LoginSummary {
  server: string;
}

export type LoginKeeper = Pick<CallerLogins, 'name' | 'stored'>;

export function keepersIn({ registry }: Dispatcher): LoginKeeper[] {
  return registry.pools.flatMap(({ upstream: { callerLogins } }) => (callerLogins?.byLink ? callerLogins : []));
}

export async function listLogins(keepers: LoginKeeper[]): Promise<ListedLogin[]> {
  const lists = keepers.map(async (keeper) => {
    const summaries = await (await keeper.stored()).list();
    return summaries.map((summary) => ({ server: keeper.name, ...summary }));
  });
  return (await Promise.all(lists)).flat();
}

/** Resolves to the number of logins that were ended. */
export async function revokeLogins(keepers: LoginKeeper[], server: string, caller: string): Promise<number> {
  const keeper = keepers.find(({ name }) => name === server);
  if (!keeper) throw new Error(`"${excerpt(server)}" is not a server with "perCaller"`);
  return (await keeper.stored()).revoke(caller);
}
