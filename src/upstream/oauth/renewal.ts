import { ClientCredentialsProvider, fetchToken, OAuthError, refreshAuthorization } from '@modelcontextprotocol/client';
import type { HttpEndpoint } from '../../config/types.js';
import { clientOf, discoverAuthority, fetchFn, reasonOf, requireSameIssuer, toTokens } from './authority.js';
import { type Login, LoginFile } from './store.js';

/** `rejected` is the issuer's verdict on the configured client; `failed` may pass. Neither costs a token. */
export type Renewal =
  { outcome: 'settled'; login: Login | undefined } | { outcome: 'rejected' | 'failed'; reason: string };

const CLIENT_FAULTS = new Set(['invalid_client', 'unauthorized_client', 'invalid_scope', 'invalid_target']);
const underWay = new Map<string, Promise<Renewal>>();

/**
 * Replaces the access token `spent`, unless somebody already has. Issuers take a refresh token that is used twice for
 * a stolen one and end the login, so requests share one renewal and processes take turns.
 */
export function renew(endpoint: HttpEndpoint, spent: string | undefined, challenge?: string): Promise<Renewal> {
  const file = new LoginFile(endpoint);
  const key = `${file.path} ${spent}`;
  let renewal = underWay.get(key);
  if (!renewal) {
    renewal = file
      .locked(() => renewStored(file, endpoint, spent, challenge))
      .then((login): Renewal => ({ outcome: 'settled', login }), toFailure)
      .finally(() => underWay.delete(key));
    underWay.set(key, renewal);
  }
  return renewal;
}

/** Gets a token for the configured client itself. */
export async function grantToClient(endpoint: HttpEndpoint, before?: Login, challenge?: string): Promise<Login> {
  const authority = before && challenge === undefined ? before : await discoverAuthority(endpoint, challenge);
  requireSameIssuer(endpoint, before, authority);
  const { issuer, metadata, resource, scope } = authority;
  const { clientId = '', clientSecret = '' } = endpoint.oauth ?? {};
  const provider = new ClientCredentialsProvider({ clientId, clientSecret, expectedIssuer: issuer });
  const tokens = await fetchToken(provider, issuer, { metadata, resource, scope, fetchFn });
  return { ...authority, id: '', tokens: toTokens(tokens) };
}

async function renewStored(
  file: LoginFile,
  endpoint: HttpEndpoint,
  spent: string | undefined,
  challenge: string | undefined,
): Promise<Login | undefined> {
  const stored = file.read();
  const { access = spent, renewAt = Infinity } = stored?.tokens ?? {};
  if (access !== spent && Date.now() < renewAt) return stored;
  const ownGrant = endpoint.oauth?.grant === 'client_credentials';
  const login = ownGrant
    ? await grantToClient(endpoint, stored, challenge)
    : stored && (await refresh(endpoint, stored));
  if (login) await file.write(login);
  return login;
}

/** Resolves to a login without tokens if it is over for good. */
async function refresh(endpoint: HttpEndpoint, login: Login): Promise<Login> {
  const { issuer, metadata, resource, registration } = login;
  const refreshToken = login.tokens?.refresh;
  if (refreshToken === undefined) return { ...login, tokens: undefined };
  try {
    const clientInformation = clientOf(endpoint, login);
    const tokens = await refreshAuthorization(issuer, { metadata, clientInformation, refreshToken, resource, fetchFn });
    return { ...login, tokens: toTokens(tokens) };
  } catch (error) {
    // A mistyped secret can be mended in the config. A registration that the issuer has forgotten cannot.
    const disowned = error instanceof OAuthError && error.code === 'invalid_grant';
    if (disowned || (registration && isClientFault(error))) return { ...login, tokens: undefined };
    throw error;
  }
}

function isClientFault(error: unknown): boolean {
  return error instanceof OAuthError && CLIENT_FAULTS.has(error.code);
}

function toFailure(error: unknown): Renewal {
  return { outcome: isClientFault(error) ? 'rejected' : 'failed', reason: reasonOf(error) };
}
