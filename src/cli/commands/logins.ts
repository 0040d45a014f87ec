// The callers' logins are read where the proxies keep them, so no proxy has to run.
import { listLogins, type LoginKeeper, revokeLogins } from '../../admin/logins/listing.js';
import { printable } from '../../base/printable.js';
import { RedisStore } from '../../cache/stores/redis/store.js';
import { loadConfig } from '../../config/load.js';
import { Log } from '../../telemetry/log.js';
import { storesCallerLogins } from '../../upstream/oauth/callers/kinds.js';
import { StoredLogins } from '../../upstream/oauth/callers/stored.js';
import { describeLogins } from '../logins-text.js';
import { print, warn } from '../output.js';

interface LoginsFlags {
  config: string;
  json?: boolean;
}

export async function loginsCommand(options: LoginsFlags): Promise<void> {
  const logins = await withKeepers(options, listLogins);
  print(options, { logins }, () => (logins.length > 0 ? describeLogins(logins) : ['No caller is logged in.']));
}

export async function logOutCaller(server: string, caller: string, options: LoginsFlags): Promise<void> {
  const ended = await withKeepers(options, (keepers) => revokeLogins(keepers, server, caller));
  console.log(printable(ended > 0 ? `Logged ${caller} out of ${server}.` : `${caller} had no login to ${server}.`));
}

async function withKeepers<T>({ config }: LoginsFlags, work: (keepers: LoginKeeper[]) => Promise<T>): Promise<T> {
  const { servers, cache, secrets, stateSecret: secret = '' } = loadConfig(config);
  const log = new Log(({ message }) => warn(message), 'warn');
  log.conceal(secrets);
  const redis = cache.redis === undefined ? undefined : new RedisStore(cache.redis, log);
  const keepers = servers.flatMap(({ name, endpoint }) =>
    storesCallerLogins(endpoint)
      ? { name, stored: async () => new StoredLogins({ name, endpoint, secret, records: redis?.records, log }) }
      : [],
  );
  return work(keepers).finally(() => redis?.close());
}
