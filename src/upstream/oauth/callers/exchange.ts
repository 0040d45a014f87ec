import { ClientCredentialsProvider, fetchToken } from '@modelcontextprotocol/client';
import type { HttpEndpoint } from '../../../config/types.js';
import { toTokens } from '../issuer.js';
import { fetchTokens } from '../refusal.js';
import type { Tokens } from '../store.js';

const ACCESS_TOKEN = 'urn:ietf:params:oauth:token-type:access_token';

/** Trades a caller's JWT for a token that is meant for the server (RFC 8693). */
export async function exchangeToken({ oauth }: HttpEndpoint, jwt: string): Promise<Tokens> {
  const { clientId = '', clientSecret = '', tokenUrl = '', audience = '', scopes } = oauth ?? {};
  const { origin: issuer } = new URL(tokenUrl);
  const provider = new ClientCredentialsProvider({ clientId, clientSecret, expectedIssuer: issuer });
  provider.prepareTokenRequest = () =>
    new URLSearchParams({
      grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
      subject_token: jwt,
      subject_token_type: ACCESS_TOKEN,
      requested_token_type: ACCESS_TOKEN,
      audience,
      ...(scopes?.length && { scope: scopes.join(' ') }),
    });
  const metadata = { issuer, token_endpoint: tokenUrl, authorization_endpoint: '', response_types_supported: [] };
  const issued = await fetchToken(provider, issuer, { metadata, fetchFn: fetchTokens });
  if (issued.access_token === jwt) throw new Error("the issuer gave back the caller's own token");
  // A refresh token would let the proxy act for a caller whose JWT has expired.
  return toTokens({ ...issued, refresh_token: undefined });
}
