import type { FetchLike } from '@modelcontextprotocol/client';
import { excerpt } from '../../protocol/errors.js';
import { isObject } from '../../protocol/json/json.js';
import { fetchFn } from './issuer.js';

/** An answer that is given up on may hold the only valid refresh token. */
const REFRESH_TIMEOUT_MS = 120_000;

// Beside the codes of RFC 6749 and OpenID Connect, these are GitHub's, Slack's and Auth0's.
const codes = (list: string): Set<string> => new Set(list.split(/\s+/));
const GRANT_FAULTS =
  codes(`invalid_grant invalid_token expired_token interaction_required login_required consent_required
  bad_refresh_token invalid_refresh_token token_revoked token_expired account_inactive`);
const CLIENT_FAULTS = codes(`invalid_client unauthorized_client invalid_scope invalid_target
  incorrect_client_credentials invalid_client_id bad_client_secret`);
const PASSING = codes(`server_error temporarily_unavailable slow_down too_many_requests
  internal_error fatal_error service_unavailable request_timeout ratelimited rate_limited accesslimited`);

/** A token endpoint's refusal that asking again is not expected to change. */
export class TokenRefusal extends Error {
  constructor(
    /** `unknown` if its code does not tell. Such a refusal asks for a login, but costs no stored token. */
    readonly blames: 'grant' | 'client' | 'unknown',
    message: string,
  ) {
    super(excerpt(message, 300));
  }
}

/** Throws a `TokenRefusal`, which needs the status that the SDK's errors lack. Other failures are left to the SDK. */
export const fetchTokens: FetchLike = async (url, init) => {
  const refreshes = init?.body instanceof URLSearchParams && init.body.has('refresh_token');
  const response = await fetchFn(url, {
    ...init,
    ...(refreshes && { signal: AbortSignal.timeout(REFRESH_TIMEOUT_MS) }),
  });
  const body: unknown = await response
    .clone()
    .json()
    .catch(() => undefined);
  const refusal = refusalIn(response, isObject(body) ? body : {});
  if (!refusal) return response;
  await response.body?.cancel();
  throw refusal;
};

function refusalIn({ ok, status, headers }: Response, body: Record<string, unknown>): TokenRefusal | undefined {
  const { error, error_description: description, message, access_token: token } = body;
  const code = typeof error === 'string' ? error.toLowerCase() : '';
  if ((ok && token) || PASSING.has(code) || status === 408) return undefined;
  const reason = [code || `HTTP ${status}`, description ?? message]
    .filter((part) => typeof part === 'string')
    .join(': ');
  if (GRANT_FAULTS.has(code)) return new TokenRefusal('grant', reason);
  if (CLIENT_FAULTS.has(code)) return new TokenRefusal('client', reason);
  // A web page, or a 403 without a code, is from a firewall or gateway. GitHub and Slack refuse with a 200.
  const isPage = headers.get('content-type')?.includes('html') && Object.keys(body).length === 0;
  const refused = [400, 401, 422].includes(status) ? !isPage : code !== '' && (ok || status === 403);
  return refused ? new TokenRefusal('unknown', reason) : undefined;
}
