import { randomUUID } from 'node:crypto';
import {
  assertSecureTokenEndpoint,
  buildDiscoveryUrls,
  computeScopeUnion,
  exchangeAuthorization,
  registerClient,
  RegistrationRejectedError,
  selectClientAuthMethod,
  startAuthorization,
  validateAuthorizationResponseIssuer,
  validateClientMetadataUrl,
} from '@modelcontextprotocol/client';
import { isGuid, TENANT_PLACEHOLDER, tenantOf } from '../../base/entra.js';
import type { HttpEndpoint } from '../../config/types.js';
import { excerpt } from '../../protocol/errors.js';
import { PRODUCT } from '../../protocol/vocabulary.js';
import { signedByKey } from './client-key.js';
import { discoverIssuer, usesEntra } from './discovery.js';
import { usesNoBrowser } from './fingerprint.js';
import { clientOf, fetchFn, reach, reasonOf, requireSameIssuer, toTokens } from './issuer.js';
import { type Callback, listenForCallback, LOOPBACK_URI } from './callback.js';
import { logInAsClient } from './renewal.js';
import { type IssuerInfo, type Login, LoginError, LoginFile } from './store.js';

/** Logs in and stores the tokens. `visit` takes the user to the issuer's page. A failure leaves an earlier login in place. */
export async function logIn(endpoint: HttpEndpoint, visit: (url: URL) => void): Promise<Login> {
  const file = new LoginFile(endpoint);
  const previous = file.read();
  const challenge = await challengeOf(endpoint);
  let login: Login;
  if (usesNoBrowser(endpoint.oauth)) login = await logInAsClient(endpoint, previous, challenge);
  else {
    const discovered = await discoverIssuer(endpoint, challenge);
    requireSameIssuer(endpoint, previous, discovered);
    if (!discovered.metadata && !challenge) throw new Error('it asks for no login, and names no authorization server');
    const callback = await listenForCallback(endpoint.oauth);
    login = await authorize(endpoint, discovered, callback, visit).finally(() => callback.close());
  }
  await file.locked(() => file.write({ ...login, entry: endpoint.entry?.id }));
  return login;
}

/** Deletes the stored login. Resolves to what it was. */
export function logOut(endpoint: HttpEndpoint): Promise<Login | undefined> {
  const file = new LoginFile(endpoint);
  return file.locked(async () => {
    const login = file.read();
    await file.remove();
    return login;
  });
}

/** Asks the issuer to end a login too (RFC 7009), if it has a revocation endpoint. */
export async function revoke(endpoint: HttpEndpoint, login: Login): Promise<void> {
  const { metadata, tokens } = login;
  const address = tokens && (await revocationEndpoint(login.issuer));
  if (!tokens || typeof address !== 'string') return;
  // The upstream chose the metadata, and must not get at the secret that the config sends elsewhere.
  const { tokenUrl = address } = endpoint.oauth ?? {};
  if (new URL(tokenUrl).origin !== new URL(address).origin) return;
  const client = clientOf(endpoint, login);
  const method = selectClientAuthMethod(client, metadata?.token_endpoint_auth_methods_supported ?? []);
  const body = new URLSearchParams({ token: tokens.refresh ?? tokens.access });
  const headers = new Headers();
  if (method === 'client_secret_basic') {
    headers.set('authorization', `Basic ${btoa(`${client.client_id}:${client.client_secret}`)}`);
  } else body.set('client_id', client.client_id);
  if (method === 'client_secret_post') body.set('client_secret', client.client_secret ?? '');
  await signedByKey(endpoint)?.(headers, body, address, metadata);
  const response = await fetchFn(assertSecureTokenEndpoint(address), {
    method: 'POST',
    headers,
    body,
    redirect: 'error',
  });
  await response.body?.cancel();
  if (!response.ok) throw new Error(`it answered HTTP ${response.status}`);
}

/** The SDK drops this field from an OpenID provider's metadata. */
async function revocationEndpoint(issuer: string): Promise<unknown> {
  for (const { url } of buildDiscoveryUrls(issuer)) {
    const response = await fetchFn(url, { redirect: 'manual' });
    if (response.ok) return ((await response.json()) as { revocation_endpoint?: unknown }).revocation_endpoint;
    await response.body?.cancel();
  }
  return undefined;
}

/** A server's 401 may be the only place that names its metadata and its scopes. */
export async function challengeOf(endpoint: HttpEndpoint): Promise<string> {
  const { type, url, headers } = endpoint;
  const response = await reach(url, {
    redirect: 'manual',
    headers: { ...headers, accept: 'application/json, text/event-stream', 'content-type': 'application/json' },
    ...(type !== 'sse' && { method: 'POST', body: '{"jsonrpc":"2.0","id":1,"method":"ping"}' }),
  });
  await response.body?.cancel();
  const challenge = response.headers.get('www-authenticate') ?? (response.status === 401 ? 'Bearer' : '');
  return !challenge && !response.ok && type !== 'sse' ? challengeOf({ ...endpoint, type: 'sse' }) : challenge;
}

async function authorize(
  endpoint: HttpEndpoint,
  discovered: IssuerInfo,
  callback: Callback,
  visit: (url: URL) => void,
): Promise<Login> {
  const { page, authorization } = await beginAuthorization(endpoint, discovered, callback);
  visit(page);
  return finishAuthorization(endpoint, authorization, await callback.answer());
}

/** What must be kept while the browser is at the issuer. */
export interface Authorization {
  discovered: IssuerInfo;
  /** As it was asked for. */
  scope: string | undefined;
  registration: Login['registration'];
  codeVerifier: string;
  redirectUri: string;
}

export async function beginAuthorization(
  endpoint: HttpEndpoint,
  discovered: IssuerInfo,
  callback: Pick<Callback, 'url' | 'state'>,
): Promise<{ page: URL; authorization: Authorization }> {
  const { issuer, metadata, resource } = discovered;
  const scope = endpoint.oauth?.offlineAccess === false ? discovered.scope : withOfflineAccess(discovered);
  const registration = await identifyClient(endpoint, { ...discovered, scope }, callback.url);
  const shared = { metadata, resource, clientInformation: clientOf(endpoint, { registration }) };
  const request = { ...shared, scope, state: callback.state, redirectUrl: callback.url };
  // OpenID Connect wants `prompt=consent` with `offline_access`. Entra ID needs none, and then refuses all who may not consent.
  const skipOfflineAccessConsentPrompt =
    usesEntra(discovered) || /[?&]prompt=/.test(metadata?.authorization_endpoint ?? '');
  const { authorizationUrl, codeVerifier } = await startAuthorization(issuer, {
    ...request,
    skipOfflineAccessConsentPrompt,
  });
  // Google has this in place of the scope `offline_access`, and gives a web client a refresh token only with consent.
  const google = authorizationUrl.host === 'accounts.google.com' && { access_type: 'offline', prompt: 'consent' };
  for (const [name, value] of Object.entries({ ...google, audience: endpoint.oauth?.audience })) {
    if (value && !authorizationUrl.searchParams.has(name)) authorizationUrl.searchParams.set(name, value);
  }
  // The system would hand any other scheme to whatever program claims it.
  if (!/^https?:$/.test(authorizationUrl.protocol)) {
    throw new Error(`its login page is not a web page, but a ${excerpt(authorizationUrl.protocol)} address`);
  }
  return {
    page: authorizationUrl,
    authorization: { discovered, scope, registration, codeVerifier, redirectUri: callback.url },
  };
}

/** `answer` is the query that the issuer sent the browser back with. */
export async function finishAuthorization(
  endpoint: HttpEndpoint,
  { discovered, scope, registration, codeVerifier, redirectUri }: Authorization,
  answer: URLSearchParams,
): Promise<Login> {
  const { issuer, metadata, resource } = discovered;
  const shared = { metadata, resource, clientInformation: clientOf(endpoint, { registration }) };
  const iss = issuerIn(answer, discovered);
  // Not even an error is believed of another issuer: RFC 9207, section 2.4.
  const issParameterSupported = metadata?.authorization_response_iss_parameter_supported === true;
  validateAuthorizationResponseIssuer({ iss, expectedIssuer: metadata?.issuer, issParameterSupported });
  const authorizationCode = answer.get('code');
  if (!authorizationCode) {
    const reason = answer.get('error_description') ?? answer.get('error') ?? 'no reason given';
    const remedy = remedyFor(answer.get('error'), scope !== discovered.scope);
    throw new Error(`the login was refused: ${excerpt(reason, 300)}${remedy ? `. ${remedy}` : ''}`);
  }
  const proof = { authorizationCode, codeVerifier, iss, redirectUri };
  const tokens = await exchangeAuthorization(issuer, {
    ...shared,
    ...proof,
    addClientAuthentication: signedByKey(endpoint),
    fetchFn,
  });
  // If nothing was asked for, a later login for more scopes must name those that the issuer gave by default.
  const held = discovered.scope ?? tokens.scope?.replaceAll(',', ' ');
  return { ...discovered, scope: held, id: randomUUID(), registration, tokens: toTokens(tokens) };
}

function remedyFor(code: string | null, addedOfflineAccess: boolean): string | undefined {
  if (code === 'invalid_target') return `Set "oauth.resource" to the issuer's name for the server, or to false`;
  if (code !== 'invalid_scope') return undefined;
  return addedOfflineAccess
    ? 'If the client may not ask for offline_access, set "oauth.offlineAccess" to false'
    : 'Check "oauth.scopes"';
}

/** The `iss` of RFC 9207, for the SDK to compare with the metadata's. A multi-tenant issuer names the user's tenant. */
function issuerIn(answer: URLSearchParams, { metadata, undescribed }: IssuerInfo): string | undefined {
  if (undescribed) return metadata?.issuer;
  const iss = answer.get('iss') ?? undefined;
  const tenant = tenantOf(iss ?? '');
  return isGuid(tenant) && metadata?.issuer.replace(TENANT_PLACEHOLDER, tenant) === iss ? metadata?.issuer : iss;
}

/** OpenID providers issue a refresh token only for this scope. Asked for alone, it would displace their default scopes. */
function withOfflineAccess(discovered: IssuerInfo): string | undefined {
  const { scope, metadata } = discovered;
  const offered = usesEntra(discovered) || metadata?.scopes_supported?.includes('offline_access');
  return scope && offered ? computeScopeUnion(scope, 'offline_access') : scope;
}

/** In the specification's order: a configured client, a client ID metadata document, dynamic registration. */
async function identifyClient(
  { oauth }: HttpEndpoint,
  discovered: IssuerInfo,
  redirectUri: string,
): Promise<Login['registration']> {
  if (oauth?.clientId) return undefined;
  validateClientMetadataUrl(oauth?.clientMetadataUrl);
  if (oauth?.clientMetadataUrl && discovered.metadata?.client_id_metadata_document_supported) {
    return { client_id: oauth.clientMetadataUrl };
  }
  return register(oauth, discovered, redirectUri);
}

function register(
  oauth: HttpEndpoint['oauth'],
  { issuer, metadata, scope }: IssuerInfo,
  redirectUri: string,
): Promise<Login['registration']> {
  if (metadata && !metadata.registration_endpoint) {
    const document = metadata.client_id_metadata_document_supported ? ' or "oauth.clientMetadataUrl",' : '';
    throw new Error(
      `${issuer} does not let clients register themselves. Set "oauth.clientId"${document} and "oauth.redirectUri"`,
    );
  }
  const isLocal = LOOPBACK_URI.test(redirectUri);
  const methods = metadata?.token_endpoint_auth_methods_supported;
  const clientMetadata = {
    client_name: PRODUCT.name,
    // A caller's browser comes back to the proxy's own address.
    application_type: oauth?.perCaller && !isLocal ? 'web' : 'native',
    redirect_uris: [redirectUri],
    grant_types: ['authorization_code', 'refresh_token'],
    response_types: ['code'],
    token_endpoint_auth_method: ['none', 'client_secret_basic', 'client_secret_post'].find(
      (method) => methods?.includes(method) ?? true,
    ),
  };
  return registerClient(issuer, { metadata, clientMetadata, scope, fetchFn }).catch((error: unknown) => {
    if (!(error instanceof RegistrationRejectedError)) throw error;
    throw new LoginError(
      excerpt(reasonOf(error), 300),
      `If ${issuer} admits only clients that it knows, register one there, and set "oauth.clientId", "oauth.clientSecret" and "oauth.redirectUri"`,
    );
  });
}
