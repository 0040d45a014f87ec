import {
  type AuthorizationServerMetadata,
  checkResourceAllowed,
  discoverAuthorizationServerMetadata,
  discoverOAuthProtectedResourceMetadata,
  extractWWWAuthenticateParams,
  type OAuthProtectedResourceMetadata,
} from '@modelcontextprotocol/client';
import { isAliasOf, isEntra, isEntraV2 } from '../../base/entra.js';
import type { HttpEndpoint, OAuthConfig } from '../../config/types.js';
import { excerpt } from '../../protocol/errors.js';
import { usesNoBrowser } from './fingerprint.js';
import { fetchFn } from './issuer.js';
import { type IssuerInfo, LoginError } from './store.js';

type Settings = Partial<OAuthConfig>;

/** Finds the upstream's authorization server. `challenge` is the `WWW-Authenticate` of its 401. */
export async function discoverIssuer({ url, oauth }: HttpEndpoint, challenge = ''): Promise<IssuerInfo> {
  const settings: Settings = oauth ?? {};
  const asked = extractWWWAuthenticateParams(new Response(null, { headers: { 'www-authenticate': challenge } }));
  const unlessConfigured = (error: unknown): undefined => {
    if (!namesAllEndpoints(settings)) throw error;
  };
  const described = await describeResource(url, asked.resourceMetadataUrl).catch(unlessConfigured);
  const { resource, scopes_supported: offered, authorization_servers: named } = described ?? {};
  // Otherwise one server could obtain a token meant for another.
  if (resource !== undefined && !checkResourceAllowed({ requestedResource: url, configuredResource: resource })) {
    throw new Error(`its OAuth metadata describes another server, ${excerpt(resource)}`);
  }
  const address = settings.issuer ?? named?.[0] ?? new URL('/', url).href;
  const published = await describeIssuer(address, settings).catch(unlessConfigured);
  const found = withEndpoints(published ?? { issuer: address }, settings);
  const scope = (settings.scopes?.join(' ') ?? asked.scope ?? offered?.join(' ')) || undefined;
  // At Entra ID 2.0 a scope in full names its API, and a `resource` that is spelt differently fails the login.
  const namedByScope = scope?.includes('/') && [found.issuer, found.metadata?.token_endpoint ?? ''].some(isEntraV2);
  // Entra ID knows only registered names, so it is sent none that the server has not given.
  const usual = namedByScope ? undefined : (resource ?? (usesEntra(found) ? undefined : url.replace(/[?#].*/s, '')));
  return { ...found, resource: (settings.resource ?? usual) || undefined, scope };
}

export function usesEntra({ issuer, metadata }: IssuerInfo): boolean {
  return isEntra(issuer) || isEntra(metadata?.token_endpoint ?? '');
}

function namesAllEndpoints(settings: Settings): boolean {
  return settings.tokenUrl !== undefined && (settings.authorizationUrl !== undefined || usesNoBrowser(settings));
}

/** Resolves to nothing for a server that publishes no metadata, and rejects if it does not answer. */
function describeResource(url: string, resourceMetadataUrl?: URL): Promise<OAuthProtectedResourceMetadata | undefined> {
  return discoverOAuthProtectedResourceMetadata(url, { resourceMetadataUrl }, fetchFn).catch((error: unknown) => {
    if (error instanceof TypeError) throw error;
    return undefined;
  });
}

async function describeIssuer(address: string, { authServerMetadataUrl: place }: Settings): Promise<IssuerInfo> {
  let asked = '';
  const metadata = await discoverAuthorizationServerMetadata(address, {
    fetchFn: (url, init) => fetchFn((asked = place ?? String(url)), init),
    skipIssuerValidation: true,
  });
  if (!metadata && place) throw new Error(`there is no metadata at ${place}. Check "oauth.authServerMetadataUrl"`);
  if (!metadata) return { issuer: address };
  if (place || sameAddress(address, metadata.issuer)) return { issuer: metadata.issuer, metadata };
  if (isAliasOf(address, metadata.issuer)) return { issuer: address, metadata };
  throw new LoginError(
    `issuer mismatch: the metadata of ${excerpt(address)} is that of ${excerpt(metadata.issuer)}`,
    `If you trust that issuer, set "oauth.authServerMetadataUrl" to ${JSON.stringify(asked)}`,
  );
}

/** Puts the configured endpoints into the metadata, where the SDK looks for them. */
function withEndpoints(found: IssuerInfo, settings: Settings): IssuerInfo {
  const { authorizationUrl, tokenUrl, registrationUrl } = settings;
  if (!authorizationUrl && !tokenUrl && !registrationUrl) return found;
  const origin = URL.parse(tokenUrl ?? '')?.origin;
  const unrelated = namesAllEndpoints(settings) && URL.parse(found.metadata?.token_endpoint ?? '')?.origin !== origin;
  const published = unrelated ? undefined : found.metadata;
  const issuer = unrelated ? (settings.issuer ?? origin ?? '') : found.issuer;
  const base = published ?? defaultMetadata(issuer);
  const metadata = {
    ...base,
    authorization_endpoint: authorizationUrl ?? base.authorization_endpoint,
    token_endpoint: tokenUrl ?? base.token_endpoint,
    registration_endpoint: registrationUrl ?? base.registration_endpoint,
  };
  const page = (address = ''): string => address.replace(/\?.*/, '');
  const described = page(metadata.authorization_endpoint) === page(published?.authorization_endpoint);
  // Where the upstream's metadata says where the code goes, the `iss` check is what stops a mix-up of issuers.
  const undescribed = !described && !settings.issuer && (tokenUrl !== undefined || !published);
  return { issuer, metadata, ...(undescribed && { undescribed }) };
}

/** The endpoints of an issuer without metadata, by protocol 2025-03-26. */
function defaultMetadata(issuer: string): AuthorizationServerMetadata {
  const at = (path: string): string => new URL(path, issuer).href;
  return {
    issuer,
    authorization_endpoint: at('/authorize'),
    token_endpoint: at('/token'),
    registration_endpoint: at('/register'),
    response_types_supported: ['code'],
  };
}

/** Apart from a final slash, which Auth0 and Google have in one place and not the other. */
function sameAddress(one: string, other: string): boolean {
  const bare = (address: string): string => address.replace(/\/$/, '');
  return bare(one) === bare(other);
}
