import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { within } from '../../base/waiting.js';
import type { OAuthConfig } from '../../config/types.js';

const TIMEOUT_MINUTES = 10;
export const LOOPBACK_URI = /^(http:\/\/(localhost|127(?:\.\d+){3}|\[::1\]))(?::(\d+))?([/?].*)?$/i;

/** Where the browser comes back to at the end of a login. */
export interface Callback {
  url: string;
  state: string;
  /** The query that the issuer sent the browser back with. */
  answer(): Promise<URLSearchParams>;
  close(): void;
}

interface CallbackAddress {
  host: string;
  /** 0 for a free one. */
  port: number;
  uri: (port: number) => string;
}

export async function listenForCallback(oauth: OAuthConfig | undefined): Promise<Callback> {
  const { host, port, uri } = addressOf(oauth);
  const state = randomUUID();
  const server = createServer();
  const redirected = new Promise<URLSearchParams>((resolve) => {
    server.on('request', (request, response) => {
      const query = URL.parse(request.url ?? '', 'http://localhost')?.searchParams;
      // Any web page can make the browser call here. Only the issuer knows the state.
      const ours = query?.get('state') === state;
      response.writeHead(ours ? 200 : 400, { 'content-type': 'text/plain' });
      if (ours) response.end('You can close this page. The terminal shows the outcome.\n', () => resolve(query));
      else response.end('This is not the login that mcp-federate is waiting for.\n');
    });
  });
  await once(server.listen(port, host), 'listening').catch((error: Error) => {
    throw new Error(`${error.message}. Free the port, or set another in "oauth.callbackPort" or "oauth.redirectUri"`);
  });
  return {
    url: uri((server.address() as AddressInfo).port),
    state,
    async answer() {
      if (await within(TIMEOUT_MINUTES * 60_000, redirected)) return redirected;
      throw new Error(`the browser did not come back within ${TIMEOUT_MINUTES} minutes`);
    },
    close: () => server.close().closeAllConnections(),
  };
}

/** Issuers compare redirect URIs as text, so a configured one is never normalised. */
function addressOf({ redirectUri, callbackPort = 0 }: Partial<OAuthConfig> = {}): CallbackAddress {
  // A fixed port belongs to a client registered beforehand, and MCP clients have those registered with `localhost`.
  const written = redirectUri ?? `http://${callbackPort ? 'localhost' : '127.0.0.1'}/callback`;
  const [, origin, name, ownPort, rest = ''] = LOOPBACK_URI.exec(written) ?? [];
  if (name) {
    const host = name.toLowerCase() === 'localhost' ? '127.0.0.1' : name.replace(/[[\]]/g, '');
    // A loopback URI without a port stands for any: RFC 8252, section 7.3.
    return { host, port: Number(ownPort) || callbackPort, uri: (port) => `${origin}:${port}${rest}` };
  }
  const url = URL.parse(written);
  const port = callbackPort || (url?.protocol === 'http:' ? Number(url.port) : 0);
  if (url && port) return { host: '127.0.0.1', port, uri: () => written };
  throw new Error(
    `the browser cannot come back to ${written}. Make "oauth.redirectUri" an http://localhost address, ` +
      'or set "oauth.callbackPort" to the local port that it is forwarded to',
  );
}
