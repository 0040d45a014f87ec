import type { Endpoint, HttpEndpoint } from '../../../config/types.js';
import type { Tokens } from '../store.js';

type CallersEndpoint = HttpEndpoint & Required<Pick<HttpEndpoint, 'oauth'>>;

/** Whether each caller reaches the server with a token of its own, from its login or in exchange for its JWT. */
export function actsAsCaller(endpoint: Endpoint): endpoint is CallersEndpoint {
  return 'url' in endpoint && (endpoint.oauth?.perCaller === true || endpoint.oauth?.grant === 'token_exchange');
}

export function storesCallerLogins(endpoint: Endpoint): endpoint is CallersEndpoint {
  return actsAsCaller(endpoint) && endpoint.oauth?.grant !== 'token_exchange';
}

/** Where the connections of one caller get their tokens. */
export interface TokenSource {
  /** Resolves to a token other than `stale`, or to nothing once the login has ended. */
  tokens(stale: string | undefined): Promise<Tokens | undefined>;
  /** What the caller can do about a token that the server refuses. */
  remedy: string;
}
