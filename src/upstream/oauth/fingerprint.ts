import type { Endpoint, HttpEndpoint, OAuthConfig } from '../../config/types.js';
import { actsAsCaller } from './callers/kinds.js';
import { type Login, LoginFile } from './store.js';

/** An `Authorization` header, configured for the server or for a client, wins over the operator's login, and so does a caller's own token. */
export function mayUseOAuth(endpoint: Endpoint): endpoint is HttpEndpoint {
  return 'url' in endpoint && endpoint.headers.authorization === undefined && !actsAsCaller(endpoint);
}

/** Whether the config holds all that it takes to get a token. */
export function usesNoBrowser(oauth: Partial<OAuthConfig> | undefined): boolean {
  return oauth?.grant === 'client_credentials' || oauth?.grant === 'jwt_bearer';
}

export function fingerprintOf(login: Login | undefined): string {
  return login?.tokens ? login.id : '';
}

/** Tells logins apart, and is no secret: empty without one, and constant across refreshes. It reads one small file. */
export function loginFingerprint(endpoint: Endpoint): string {
  return readFingerprint(endpoint) ?? '';
}

export function loginChanged(endpoint: Endpoint, fingerprint: string): boolean {
  return (readFingerprint(endpoint) ?? fingerprint) !== fingerprint;
}

function readFingerprint(endpoint: Endpoint): string | undefined {
  try {
    return mayUseOAuth(endpoint) ? fingerprintOf(new LoginFile(endpoint).read()) : '';
  } catch {
    // Connecting reports a file that cannot be read.
    return undefined;
  }
}
