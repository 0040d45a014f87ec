import { watchFile } from '../../base/watch-file.js';
import type { Endpoint } from '../../config/types.js';
import { loginFingerprint, mayUseOAuth } from './fingerprint.js';
import { loginPaths } from './store.js';

/**
 * Calls `changed` when another process may have logged in to one of these endpoints, or out of it.
 * Returns a function that ends the watch.
 */
export function watchLogins(endpoints: readonly Endpoint[], changed: () => void): () => void {
  const watches = endpoints
    .filter(mayUseOAuth)
    .flatMap((endpoint) =>
      Object.values(loginPaths(endpoint)).map((path) => watchFile(path, changed, () => loginFingerprint(endpoint))),
    );
  return () => {
    for (const end of watches) end();
  };
}
