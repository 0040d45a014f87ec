import {
  ClientCredentialsProvider,
  computeScopeUnion,
  fetchToken,
  refreshAuthorization,
} from '@modelcontextprotocol/client';
import type { HttpEndpoint } from '../../config/types.js';
import { assertionFor, JWT_BEARER } from './assertion.js';
import { signedByKey } from './client-key.js';
import { discoverIssuer, usesEntra } from './discovery.js';
import { usesNoBrowser } from './fingerprint.js';
import { clientOf, requireSameIssuer, toTokens } from './issuer.js';
import { fetchTokens, TokenRefusal } from './refusal.js';
import { renewInProcess } from './renewal-process.js';
import { ownCommand } from '../../base/own-command.js';
import { renewals } from './renewals.js';
import { type Login, LoginFile } from './store.js';

/**
 * Replaces the access token `stale`, unless somebody already has. Issuers take a refresh token that is used twice for
 * a stolen one and end the login, so requests share one renewal and processes take turns.
 */
export function renew(endpoint: HttpEndpoint, stale?: string, challenge?: string): Promise<Login | undefined> {
  const command = ownCommand.script && [ownCommand.script, 'refresh-login'];
  const file = new LoginFile(endpoint);
  const key = `${file.path} ${stale}`;
  const begin = async (): Promise<Login | undefined> => {
    const stored = file.read();
    if (isReplaced(stored, stale)) return stored;
    const mayRotate = command && stored?.tokens?.refresh !== undefined && !usesNoBrowser(endpoint.oauth);
    return mayRotate ? renewInProcess(command, endpoint, stale, renewHere) : renewHere(endpoint, stale, challenge);
  };
  const renewal = renewals.get(key) ?? begin().finally(() => renewals.delete(key));
  renewals.set(key, renewal);
  return renewal;
}

export function renewHere(endpoint: HttpEndpoint, stale?: string, challenge?: string): Promise<Login | undefined> {
  const file = new LoginFile(endpoint);
  return file.locked(async () => {
    const stored = file.read();
    if (isReplaced(stored, stale)) return stored;
    // A full disk must show before the refresh token is spent.
    if (stored?.tokens?.refresh) await file.write(stored);
    const login = usesNoBrowser(endpoint.oauth)
      ? await logInAsClient(endpoint, stored, challenge)
      : stored && (await refresh(endpoint, stored));
    if (login) await file.write({ ...login, entry: stored?.entry ?? endpoint.entry?.id });
    return login;
  });
}

function isReplaced(stored: Login | undefined, stale: string | undefined): boolean {
  const { access = stale, renewAt = Infinity } = stored?.tokens ?? {};
  return access !== stale && Date.now() < renewAt;
}

/** Gets a token with what the config holds: the client's own credentials, or an assertion. */
export async function logInAsClient(endpoint: HttpEndpoint, previous?: Login, challenge?: string): Promise<Login> {
  const { clientId = '', grant, audience, tokenUrl, resource: wanted } = endpoint.oauth ?? {};
  const moved =
    (tokenUrl !== undefined && tokenUrl !== previous?.metadata?.token_endpoint) ||
    (wanted !== undefined && wanted !== (previous?.resource ?? false));
  const discovered =
    previous && challenge === undefined && !moved ? previous : await discoverIssuer(endpoint, challenge);
  requireSameIssuer(endpoint, previous, discovered);
  const { issuer, metadata, resource, scope } = discovered;
  const parameters = new URLSearchParams(
    grant === 'jwt_bearer'
      ? { grant_type: JWT_BEARER, assertion: await assertionFor(endpoint, discovered) }
      : { grant_type: 'client_credentials' },
  );
  if (scope) parameters.set('scope', scope);
  if (audience) parameters.set('audience', audience);
  // The SDK's providers each fix a grant and a way to authenticate, and any pair of them may be configured.
  const provider = Object.assign(
    new ClientCredentialsProvider({ clientId, clientSecret: '', expectedIssuer: metadata?.issuer ?? issuer }),
    {
      clientInformation: () => ({ ...clientOf(endpoint, {}), issuer: metadata?.issuer ?? issuer }),
      prepareTokenRequest: () => parameters,
      addClientAuthentication: signedByKey(endpoint),
    },
  );
  const tokens = await fetchToken(provider, issuer, { metadata, resource, fetchFn: fetchTokens });
  return { ...discovered, id: '', tokens: toTokens(tokens) };
}

/** Resolves to a login without tokens if it has ended for certain. */
export async function refresh(endpoint: HttpEndpoint, login: Login): Promise<Login> {
  const { issuer, metadata, resource, registration } = login;
  const refreshToken = login.tokens?.refresh;
  if (refreshToken === undefined) return { ...login, tokens: undefined };
  // Entra ID's refresh tokens are good for many APIs, and the scope says which is meant.
  const scope = usesEntra(login) && login.scope ? computeScopeUnion(login.scope, 'offline_access') : undefined;
  try {
    const request = { metadata, clientInformation: clientOf(endpoint, login), refreshToken, resource, scope };
    const sending = { addClientAuthentication: signedByKey(endpoint), fetchFn: fetchTokens };
    return { ...login, tokens: toTokens(await refreshAuthorization(issuer, { ...request, ...sending })) };
  } catch (error) {
    // A mistyped secret can be mended in the config. A registration that the issuer has forgotten cannot.
    const blames = error instanceof TokenRefusal && error.blames;
    if (blames === 'grant' || (blames === 'client' && registration)) return { ...login, tokens: undefined };
    throw error;
  }
}
