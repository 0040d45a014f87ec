import * as secondLine from '@modelcontextprotocol/client';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { beforeAll, expect, it } from 'vitest';
import { CLIENT_INFO, type HttpProxy, onCleanup, puppet, startHttpProxy, tool } from '../../support/index.js';
import { browse, startProvider } from '../../upstream/oauth/provider.js';
import { reload } from './setup.js';

let proxy: HttpProxy;

beforeAll(async () => {
  const docs = await puppet({ handlers: { 'tools/list': () => ({ tools: [tool('search')] }) } });
  // The audience is the proxy's own address, which is known only once it listens.
  proxy = await startHttpProxy({ mcpServers: {} });
  const jwt = { issuer: (await startProvider()).url, audience: proxy.url, scopes: { docs: {} } };
  await reload(proxy, { mcpServers: { docs: docs.entry }, jwt });
});

function inMemoryProvider(): any {
  const redirectUrl = 'http://127.0.0.1/callback';
  const kept: Record<string, unknown> = {};
  const slot = (get: string, save: string) => ({
    [get]: () => kept[get],
    [save]: (value: unknown) => void (kept[get] = value),
  });
  return {
    redirectUrl,
    clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: 'none' },
    ...slot('clientInformation', 'saveClientInformation'),
    ...slot('tokens', 'saveTokens'),
    ...slot('codeVerifier', 'saveCodeVerifier'),
    ...slot('discoveryState', 'saveDiscoveryState'),
    ...slot('page', 'redirectToAuthorization'),
  };
}

it.each<[string, () => any, any]>([
  ['1.x', () => new Client(CLIENT_INFO), StreamableHTTPClientTransport],
  [
    '2.x',
    () => new secondLine.Client(CLIENT_INFO, { versionNegotiation: { mode: 'auto' } }),
    secondLine.StreamableHTTPClientTransport,
  ],
])('lets an SDK %s client log in, knowing only the URL', async (line, newClient, Transport) => {
  const authProvider = inMemoryProvider();
  const first = new Transport(new URL(proxy.url), { authProvider });
  await expect(newClient().connect(first)).rejects.toThrow('Unauthorized');
  const { searchParams } = await browse(authProvider.page());
  await first.finishAuth(line === '1.x' ? searchParams.get('code') : searchParams);

  const client = newClient();
  onCleanup(() => client.close());
  await client.connect(new Transport(new URL(proxy.url), { authProvider }));
  expect((await client.listTools()).tools).toContainEqual(expect.objectContaining({ name: 'docs__search' }));
});
