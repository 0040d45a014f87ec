import { hash } from 'node:crypto';
import { canonicalPath } from '../base/paths.js';
import { ConfigError } from '../config/errors.js';
import { ANCESTRY_VARIABLE } from '../upstream/transports/environment.js';

/** A client's config usually lists the proxy too. Served as it is, each proxy would start the next, without end. */
export function refuseOwnDescendant(configPath: string): void {
  const own = hash('sha256', canonicalPath(configPath)).slice(0, 16);
  const above = process.env[ANCESTRY_VARIABLE]?.split(',') ?? [];
  if (above.includes(own)) {
    throw new ConfigError(
      `${configPath} starts the proxy on itself, in a loop. Remove that entry, or set "disabled": true`,
    );
  }
  process.env[ANCESTRY_VARIABLE] = [...above, own].join(',');
}
