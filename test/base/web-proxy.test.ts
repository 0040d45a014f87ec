import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, it } from 'vitest';
import { webProxyFor } from '../../src/base/web-proxy.js';
import { AUDIENCE, bearer, knock, startIssuer } from '../downstream/auth/setup.js';
import { connect, onCleanup, puppet, runCli, startHttpProxy, upstreamStatus, writeConfig } from '../support/index.js';
import { echoUri, untilStatus } from '../support/unruly.js';

it.for([
  ['http://a.test', { http_proxy: 'p:1', HTTPS_PROXY: 'http://s:1' }, 'http://p:1'],
  ['https://a.test', { http_proxy: 'p:1', https_proxy: '', HTTPS_PROXY: 'http://u:w@s:1' }, 'http://s:1'],
  ['https://a.test', { HTTP_PROXY: 'p:1', NO_PROXY: 'a.test:80,b.a.test, st' }, 'http://p:1'],
  ['http://11.0.0.1', { HTTP_PROXY: 'p:1', NO_PROXY: '10.0.0.0/8,0.1,::/0,1.1.1.1/99' }, 'http://p:1'],
  ['http://a.test', { HTTPS_PROXY: 'p:1' }, undefined],
] as const)('reaches %s with %o through %s', ([url, env, address]) => {
  expect(webProxyFor(new URL(url), env)?.address).toBe(address);
});

it.for([
  ['localhost:3', ''],
  ['127.0.0.1', ''],
  ['[::1]', ''],
  ['a.test', 'x, *'],
  ['b.a.test', 'A.test'],
  ['b.a.test', '*.a.test'],
  ['a.test', '.a.test:443'],
  ['10.1.2.3', '10.0.0.0/8'],
  ['[fd00::2]', 'fd00::2'],
  ['[fd00::2]:8', '[fd00::2]:8'],
])('reaches %s directly with no_proxy=%s', ([host, no_proxy]) => {
  expect(webProxyFor(new URL(`https://${host}`), { HTTPS_PROXY: 'p:1', no_proxy })).toBeUndefined();
});

it('reaches servers, issuers and keys through the web proxy, and never shows its password', async () => {
  const seen: string[] = [];
  const logins = new Set<unknown>();
  // Nothing listens on 127.0.0.2, so only this proxy leads there.
  const behind = (url: string) => url.replace('127.0.0.1', '127.0.0.2');
  const web = createServer((request, response) => {
    const { method, url = '', headers } = request;
    seen.push(url);
    logins.add(headers['proxy-authorization']);
    const onward = forward(url.replace('127.0.0.2', '127.0.0.1'), { method, headers }, (reply) => {
      response.writeHead(reply.statusCode!, reply.headers).flushHeaders();
      reply.on('error', () => response.destroy()).pipe(response);
    });
    request.pipe(onward.on('error', () => response.destroy()));
  }).on(
    'connect',
    ({ url }, socket) => seen.push(url!) && socket.on('error', () => {}).end('HTTP/1.1 407 Who\r\n\r\n'),
  );
  await once(web.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => web.close().closeAllConnections());
  const address = `127.0.0.1:${(web.address() as AddressInfo).port}`;
  const value = `http://ada:pass%40word-1@${address}`;
  const env = { http_proxy: value, https_proxy: value, no_proxy: '', NO_PROXY: '' };

  const start = () => puppet({ transport: 'http', handlers: { 'resources/read': echoUri } });
  const [far, near, issuer] = await Promise.all([start(), start(), startIssuer()]);
  const url = behind((far.entry as { url: string }).url);
  const mcpServers = { far: { url }, near: near.entry, tls: { url: 'https://127.0.0.2:1/mcp' } };
  const proxy = await startHttpProxy({ mcpServers }, { env });
  const client = await connect(proxy);
  for (const name of ['far', 'near']) expect(await client.readText(`mcp://${name}/x://1`)).toBe('x://1');
  await untilStatus(proxy, 'tls', { state: 'down' });
  expect((await upstreamStatus(proxy, 'tls')).lastError).toMatch(
    `through the web proxy http://${address} (Proxy response (407)`,
  );
  expect(new Set(seen)).toEqual(new Set([url, '127.0.0.2:1']));
  const login = `Basic ${btoa('ada:pass@word-1')}`;
  expect([...logins]).toEqual([login]);
  far.handlers['resources/read'] = () => Promise.reject(new Error(`${login} pass@word-1`));
  await expect(client.read('mcp://far/x://2')).rejects.toThrow(/: (Basic )?\[redacted\] \[redacted\]$/);

  await runCli(['login', 'far', '--no-browser', '--config', writeConfig({ mcpServers })], { env });
  expect(seen).toContainEqual(expect.stringContaining('/.well-known/oauth-protected-resource'));

  const jwt = { issuer: issuer.url, audience: AUDIENCE, jwksUri: behind(`${issuer.url}/keys`) };
  const guarded = await startHttpProxy({ mcpServers: {}, jwt }, { env });
  expect((await knock(guarded, bearer(await issuer.sign()))).status).toBe(200);
});
