import type { Diagnostics } from '../checks/diagnostics.js';
import type { ServerEntry } from '../dialects/entry.js';
import type { Config } from '../types.js';

const SHORTEST_SECRET = 16;
const EXCHANGE_KEYS = ['clientId', 'clientSecret', 'tokenUrl', 'audience'] as const;

/** Checks that a server which each caller uses as itself has all that this takes. */
export function checkCallerLogins(
  { servers, auth, stateSecret = '' }: Pick<Config, 'servers' | 'auth' | 'stateSecret'>,
  entries: ServerEntry[],
  diagnostics: Diagnostics,
): void {
  for (const { name, endpoint } of servers) {
    const entry = entries.find((each) => each.name === name);
    if (!entry || !('url' in endpoint) || !endpoint.oauth) continue;
    const { oauth, headers } = endpoint;
    const error = (problem: string): void => diagnostics.error(entry.locate(['oauth']), problem);
    if (oauth.grant === 'token_exchange') {
      const missing = EXCHANGE_KEYS.filter((key) => !oauth[key]).map((key) => `"${key}"`);
      if (missing.length > 0) error(`the token_exchange grant needs ${missing.join(', ')}.`);
      if (!auth?.jwt) error('the token_exchange grant trades a caller\'s JWT. Add "jwt" to the config.');
    } else if (oauth.perCaller) {
      if (oauth.grant !== 'authorization_code') error(`"perCaller" does not go with the ${oauth.grant} grant.`);
      if (!auth) error('"perCaller" needs callers that can be told apart. Add "clients" or "jwt" to the config.');
      if (stateSecret.length < SHORTEST_SECRET) {
        error(`"perCaller" encrypts logins. Add a "stateSecret" of at least ${SHORTEST_SECRET} random characters.`);
      }
      if (oauth.redirectUri && !/^https?:\/\/[^?#]+\/login\/callback$/.test(oauth.redirectUri)) {
        error('with "perCaller", "redirectUri" is the proxy\'s address followed by /login/callback.');
      }
    } else continue;
    if (headers.authorization !== undefined) {
      error("has each caller act as itself, but the server's Authorization header would be sent for all. Remove it.");
    }
  }
}
