import { exportJWK, generateKeyPair, jwtVerify } from 'jose';
import { once } from 'node:events';
import { createServer, request as forward, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
// @ts-expect-error It ships no types.
import Provider from 'oidc-provider';
import { type Era, onCleanup, puppet, textResource, textResult } from '../../support/index.js';

export const MACHINE = { clientId: 'machine', clientSecret: 'secret-of-the-machine' };

export async function serve(listener: RequestListener) {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A real authorization server, at which `user` consents to everything. It ends a login whose refresh token is reused. */
export async function startProvider() {
  const { publicKey, privateKey } = await generateKeyPair('RS256', { extractable: true });
  const url = await serve((request, response) => {
    void (request.url!.startsWith('/interaction/') ? consent : provider.callback())(request, response);
  });
  const state = { url, publicKey, user: 'ada', grants: [] as string[], revoked: 0 };
  const provider = new Provider(url, {
    jwks: { keys: [await exportJWK(privateKey)] },
    cookies: { keys: ['a key for cookies'] },
    scopes: ['openid', 'offline_access', 'docs'],
    clients: [
      {
        client_id: MACHINE.clientId,
        client_secret: MACHINE.clientSecret,
        grant_types: ['client_credentials'],
        response_types: [],
      },
      {
        client_id: 'desk',
        client_secret: 'secret-of-the-desk',
        application_type: 'native',
        grant_types: ['authorization_code', 'refresh_token'],
        redirect_uris: ['http://127.0.0.1/callback'],
      },
    ],
    ttl: {
      AccessToken: 3600,
      ClientCredentials: 3600,
      RefreshToken: 3600,
      Grant: 3600,
      Session: 3600,
      Interaction: 3600,
    },
    findAccount: (_: unknown, accountId: string) => ({ accountId, claims: () => ({ sub: accountId }) }),
    rotateRefreshToken: true,
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      clientCredentials: { enabled: true },
      revocation: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (_: unknown, audience: string) => ({
          audience,
          scope: 'docs',
          accessTokenFormat: 'jwt',
        }),
      },
    },
  });
  provider.on('grant.success', ({ oidc }: any) => state.grants.push(oidc.params.grant_type));
  provider.on('grant.revoked', () => state.revoked++);

  async function consent(request: unknown, response: unknown) {
    if (!state.user) return provider.interactionFinished(request, response, { error: 'access_denied' });
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId: state.user, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    grant.addResourceScope(params.resource, params.scope);
    const outcome = { login: { accountId: state.user }, consent: { grantId: await grant.save() } };
    return provider.interactionFinished(request, response, outcome);
  }
  return Object.assign(state, { oidc: provider, privateKey });
}

export type TestProvider = Awaited<ReturnType<typeof startProvider>>;

/** Follows the issuer's redirects as a browser would. Resolves to the address that it is sent back to. */
export async function browse(start: string | URL): Promise<URL> {
  const cookies = new Map<string, string>();
  let url = new URL(start);
  for (const { origin } = url; url.origin === origin;) {
    const response = await fetch(url, { redirect: 'manual', headers: { cookie: [...cookies.values()].join('; ') } });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split('=')[0]!, cookie.split(';')[0]!);
    const page = await response.text();
    if (!response.headers.has('location')) throw new Error(`The login stopped at ${url.href}: ${page}`);
    url = new URL(response.headers.get('location')!, url);
  }
  return url;
}

/** An upstream that wants the provider's tokens, and answers with the name of their subject. */
export async function startProtected(provider: TestProvider, era: Era = 'legacy', transport: 'http' | 'sse' = 'http') {
  const upstream = await puppet({
    era,
    transport,
    handlers: {
      'resources/read': ({ uri }, { headers }) => textResource(uri, headers!['x-user'] as string),
      'tools/call': (_, { headers }) => textResult(headers!['x-user'] as string),
    },
  });
  const origin = await serve(async (request, response) => {
    if (request.url === '/metadata') {
      return void response.end(JSON.stringify({ resource: state.url, authorization_servers: [state.issuer] }));
    }
    // Such servers have no route for a POST to the stream's address, and so no check of its token.
    if (transport === 'sse' && request.method === 'POST' && request.url === '/mcp') {
      return void response.writeHead(405).end();
    }
    const token = request.headers.authorization?.slice('Bearer '.length) ?? '';
    const verified = await jwtVerify(token, provider.publicKey, { audience: state.url }).catch(() => undefined);
    if (!verified || state.refuses(token)) {
      const challenge = `Bearer resource_metadata="${origin}/metadata", scope="docs"`;
      return void response.writeHead(401, { 'www-authenticate': challenge }).end();
    }
    if (state.lacking) {
      return void response
        .writeHead(403, { 'www-authenticate': `Bearer error="insufficient_scope", scope="${state.lacking}"` })
        .end();
    }
    state.tokens.add(token);
    const headers = { ...request.headers, 'x-user': verified.payload.sub };
    const target = new URL(request.url!, (upstream.entry as { url: string }).url);
    const onward = forward(target, { method: request.method, headers }, (answer) => {
      response.writeHead(answer.statusCode!, answer.headers).flushHeaders();
      answer.pipe(response);
    });
    request.pipe(onward.on('error', () => response.destroy()));
  });
  const state = {
    url: `${origin}/mcp`,
    issuer: provider.url,
    upstream,
    tokens: new Set<string>(),
    lacking: '',
    refuses: (_token: string) => false,
    /** As if every token so far had expired. */
    expire() {
      const expired = new Set(state.tokens);
      state.refuses = (token) => expired.has(token);
    },
  };
  return state;
}
