import type { Endpoint } from '../../config/types.js';
import type { TokenSource } from '../oauth/callers/kinds.js';
import type { LoginOptions } from '../oauth/credentials.js';
import { mayUseOAuth } from '../oauth/fingerprint.js';
import { connectInProcess } from './in-process.js';
import { spawnStdio } from './stdio.js';
import type { OpenTransport } from './transport.js';

/** Picks the transport for an endpoint. The HTTP stack is loaded only when a config has a URL. */
export async function transportFor(
  endpoint: Endpoint,
  sse: boolean,
  login: LoginOptions & { callerTokens?: TokenSource },
): Promise<OpenTransport> {
  if (endpoint.type === 'unusable') throw new Error(endpoint.reason);
  if (endpoint.type === 'stdio') return (host) => spawnStdio(endpoint, host);
  if (endpoint.type === 'in-process') return (host) => connectInProcess(endpoint, host);
  const { HttpClient } = await import('./http/client.js');
  const { OAuthCredentials } = await import('../oauth/credentials.js');
  const source = endpoint.headers.authorization === undefined ? login.callerTokens : undefined;
  const callers = source && (await import('../oauth/callers/credentials.js'));
  const HttpTransport =
    sse || endpoint.type === 'sse'
      ? (await import('./http/sse.js')).HttpSseTransport
      : (await import('./http/streamable.js')).StreamableHttpTransport;
  return (host) => {
    const credentials = mayUseOAuth(endpoint)
      ? new OAuthCredentials(endpoint, login, host)
      : source && callers && new callers.CallerCredentials(source, host);
    return new HttpTransport(new URL(endpoint.url), new HttpClient(endpoint.headers, credentials, host), host, sse);
  };
}
