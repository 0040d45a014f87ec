import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { vi } from 'vitest';
import {
  type HttpProxy,
  modernHeaders,
  modernMeta,
  onCleanup,
  openHttp,
  rawHttp,
  writeConfig,
} from '../../support/index.js';

export const AUDIENCE = 'https://mcp.example/mcp';
export const bearer = (token: string) => ({ authorization: `Bearer ${token}` });

function modernRequest(method: string, params: object, headers: object) {
  const body = { jsonrpc: '2.0', id: 1, method, params: { ...params, _meta: modernMeta() } };
  return { body, headers: { ...modernHeaders(method, params), ...headers } };
}

export const knock = ({ url }: { url: string }, headers = {}) => rawHttp(url, modernRequest('tools/list', {}, headers));

export const listen = ({ url }: { url: string }, headers: object, notifications: object = { toolsListChanged: true }) =>
  openHttp(url, modernRequest('subscriptions/listen', { notifications }, headers));

export async function reload(proxy: HttpProxy, config: object) {
  const reloads = () => proxy.stderr().split(/config was (?:not )?reloaded/).length;
  const before = reloads();
  writeConfig(config, proxy.configPath);
  await vi.waitUntil(() => reloads() > before, 20_000);
}

/** Publishes one key, and signs whatever it is asked to. */
export async function startIssuer() {
  const { publicKey, privateKey } = await generateKeyPair('ES256');
  const keys = [{ ...(await exportJWK(publicKey)), kid: 'one' }];
  const server = createServer(({ url }, response) => {
    const pages: Record<string, object> = {
      '/.well-known/oauth-authorization-server/realm': { issuer: issuer.url, jwks_uri: `${issuer.url}/keys` },
      '/realm/keys': { keys },
    };
    response.writeHead(issuer.down ? 500 : pages[url!] ? 200 : 404).end(JSON.stringify(pages[url!] ?? {}));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => server.close().closeAllConnections());
  const issuer = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/realm`,
    down: false,
    claims: (more = {}) => ({ iss: issuer.url, aud: AUDIENCE, sub: 'ada', exp: Date.now() / 1000 + 3600, ...more }),
    sign: (more = {}, key: typeof privateKey | Uint8Array = privateKey, alg = 'ES256'): Promise<string> =>
      new SignJWT(issuer.claims(more)).setProtectedHeader({ alg, kid: 'one' }).sign(key),
  };
  return issuer;
}
