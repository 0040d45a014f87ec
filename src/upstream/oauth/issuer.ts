import {
  type FetchLike,
  type OAuthClientInformationMixed,
  OAuthError,
  type OAuthTokens,
} from '@modelcontextprotocol/client';
import { withCertificateRemedy } from '../../base/certificates.js';
import type { HttpEndpoint } from '../../config/types.js';
import { excerpt, messageOf } from '../../protocol/errors.js';
import { outboundFetch } from '../../base/outbound-fetch.js';
import { type IssuerInfo, type Login, LoginError, type Tokens } from './store.js';

const TIMEOUT_MS = 10_000;
const LONGEST_MARGIN_MS = 60_000;

/** The SDK takes a `TypeError` for "no answer". A 5xx or 429 must count as that, whatever its body says. */
export const reach: FetchLike = async (url, init) => {
  const { host } = new URL(url);
  const response = await outboundFetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS), ...init }).catch(
    (error: Error) => {
      throw new TypeError(withCertificateRemedy(`could not reach ${host} (${messageOf(error.cause ?? error)})`));
    },
  );
  if (response.status < 500 && response.status !== 429) return response;
  await response.body?.cancel();
  throw new TypeError(`${host} answered HTTP ${response.status}`);
};

/** For an issuer's JSON. Some write `null` or `""` for a field that they have no value for, which the SDK refuses. */
export const fetchFn: FetchLike = async (url, init) => {
  const response = await reach(url, init);
  if (!response.ok || !response.body) return response;
  const text = await response.text();
  try {
    const fields = Object.entries(JSON.parse(text) as object);
    return Response.json(Object.fromEntries(fields.filter(([, value]) => value !== null && value !== '')), response);
  } catch {
    return new Response(text, response);
  }
};

/** Unless the config names the issuer, the upstream does, so a client secret is sent only to the first one that it named. */
export function requireSameIssuer({ oauth }: HttpEndpoint, previous: Login | undefined, { issuer }: IssuerInfo): void {
  const configured = oauth?.tokenUrl ?? oauth?.issuer ?? oauth?.authServerMetadataUrl;
  const hasSecret = (oauth?.clientSecret ?? oauth?.assertionFile) !== undefined;
  if (!hasSecret || configured || !previous || previous.issuer === issuer) return;
  throw new LoginError(
    `it now names the issuer ${excerpt(issuer)}, and the client secret belongs to ${previous.issuer}`,
    'If the change is expected, log out of it first',
  );
}

export function clientOf(
  { oauth }: HttpEndpoint,
  { registration }: Pick<Login, 'registration'>,
): OAuthClientInformationMixed {
  return (
    registration ?? {
      client_id: oauth?.clientId ?? '',
      client_secret: oauth?.privateKey ? undefined : oauth?.clientSecret,
    }
  );
}

export function toTokens({ access_token: access, refresh_token: refresh, expires_in: seconds }: OAuthTokens): Tokens {
  if (!seconds) return { access, refresh };
  const lifetime = seconds * 1000;
  const expiresAt = Date.now() + lifetime;
  return { access, refresh, expiresAt, renewAt: expiresAt - Math.min(LONGEST_MARGIN_MS, lifetime / 10) };
}

export function reasonOf(error: unknown): string {
  const coded = error instanceof OAuthError && error.code !== error.message;
  return excerpt(coded ? `${error.code}: ${error.message}` : messageOf(error), 600);
}
