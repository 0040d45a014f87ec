import nock from 'nock';
import { readFileSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, beforeEach, expect, it, vi } from 'vitest';
import type { HttpEndpoint, OAuthConfig } from '../../../src/config/types.js';
import { createFederation } from '../../../src/index.js';
import { loginFingerprint } from '../../../src/upstream/oauth/fingerprint.js';
import { logIn } from '../../../src/upstream/oauth/login.js';
import { LoginFile } from '../../../src/upstream/oauth/store.js';
import { onCleanup, tempDir } from '../../support/index.js';
import { browse, MACHINE, startProtected, startProvider, type TestProvider } from './provider.js';

const CLIENT_CREDENTIALS = { grant: 'client_credentials', ...MACHINE } as const;
let provider: TestProvider;
beforeAll(async () => void (provider = await startProvider()));
beforeEach(() => void vi.stubEnv('MCP_FEDERATE_HOME', tempDir()));
afterAll(() => nock.restore());

/** Until `nock.cleanAll`, answers the requests for one path in the server's place. */
function intercept(origin: string, method: 'get' | 'post', path: string) {
  onCleanup(() => nock.cleanAll());
  return nock(origin, { allowUnmocked: true }).persist()[method](path);
}

async function setUp(oauth?: OAuthConfig) {
  const wiki = await startProtected(provider, 'modern');
  const entry = { id: '["wiki"]', hasTwin: false };
  const endpoint: HttpEndpoint = { type: 'http', url: wiki.url, headers: {}, oauth, entry };
  const federation = createFederation({ mcpServers: { wiki: { url: wiki.url, oauth } } }, { logLevel: 'silent' });
  onCleanup(() => federation.close());
  return {
    wiki,
    endpoint,
    file: new LoginFile(endpoint),
    state: () => federation.status().upstreams[0]!.state,
    login: () => logIn(endpoint, (url) => void browse(url).then(fetch)),
    who: () =>
      federation.readResource('mcp://wiki/me://').then(
        ({ contents }: any) => contents[0].text,
        (error: Error) => error.message,
      ),
  };
}

it.each<[string, (token: nock.Interceptor) => unknown]>([
  ['a 503 that blames the grant', (token) => token.reply(503, { error: 'invalid_grant' })],
  ['a 429', (token) => token.reply(429)],
  ['a cut connection', (token) => token.replyWithError(new Error('socket hang up'))],
  ["a firewall's page", (token) => token.reply(403, '<html>Blocked</html>')],
  ["a gateway's 403", (token) => token.reply(403, { message: 'Forbidden' })],
  ["a load balancer's 400", (token) => token.reply(400, '<html>Bad</html>', { 'content-type': 'text/html' })],
  ['a 404 during a deployment', (token) => token.reply(404, { error: 'not_found' })],
  ['temporarily_unavailable', (token) => token.reply(400, { error: 'temporarily_unavailable' })],
  ["Slack's internal_error", (token) => token.reply(200, { ok: false, error: 'internal_error' })],
  ['an answer without a token', (token) => token.reply(200, {})],
])('keeps its tokens through %s', async (_, fault) => {
  const { wiki, login, who, file, state } = await setUp();
  await login();
  expect(await who()).toBe('ada');
  const stored = readFileSync(file.path, 'utf8');
  fault(intercept(provider.url, 'post', '/token'));
  wiki.expire();
  expect(await who()).toContain('could not get an OAuth token');
  expect(state()).not.toBe('needs-login');
  expect(readFileSync(file.path, 'utf8')).toBe(stored);
  nock.cleanAll();
  await expect.poll(who).toBe('ada');
});

it('goes on with a token that is about to expire while the issuer is down', async () => {
  const { login, who, file } = await setUp();
  const first = await login();
  await file.write({ ...first, tokens: { ...first.tokens!, renewAt: 0 } });
  const asked = intercept(provider.url, 'post', '/token').reply(500);
  expect([await who(), asked.isDone()]).toEqual(['ada', true]);
});

it.each<[number, object | string, 'dropped' | 'kept']>([
  [400, { error: 'invalid_grant' }, 'dropped'],
  [403, { error: 'invalid_grant', error_description: null }, 'dropped'],
  [200, { error: 'bad_refresh_token' }, 'dropped'],
  [200, { ok: false, error: 'invalid_refresh_token' }, 'dropped'],
  [400, { error: 'interaction_required' }, 'dropped'],
  [403, { error: 'unauthorized_client' }, 'dropped'],
  [400, { error: 'invalid_request' }, 'kept'],
  [200, { error: 'invalid_code' }, 'kept'],
  [400, { message: 'Invalid refresh token' }, 'kept'],
  [401, '', 'kept'],
])('needs a login once the issuer answers %i %j, with its tokens %s', async (status, body, tokens) => {
  const { wiki, login, who, state, file } = await setUp();
  await login();
  await who();
  let asked = 0;
  intercept(provider.url, 'post', '/token').reply(() => (asked++, [status, body]));
  wiki.expire();
  for (let round = 0; round < 2; round++) expect(await who()).toContain('Run: mcp-federate login wiki');
  await expect.poll(state).toBe('needs-login');
  expect([file.read()!.tokens ? 'kept' : 'dropped', asked]).toEqual([tokens, 1]);
});

it('does not refresh for every request to an upstream that refuses all tokens', async () => {
  const { wiki, login, who } = await setUp();
  await login();
  await who();
  const before = provider.grants.length;
  wiki.refuses = () => true;
  for (let round = 0; round < 3; round++) {
    expect(await who()).toContain('refuses even a new token. Run: mcp-federate login');
  }
  expect(provider.grants.slice(before)).toEqual(['refresh_token']);
});

it('names a scope that the token lacks, after those that it has', async () => {
  const { wiki, login, who } = await setUp();
  await login();
  wiki.lacking = 'pages:write';
  expect(await who()).toContain('Add the scopes docs pages:write to "oauth.scopes"');
});

it('has one fingerprint for each login, across refreshes', async () => {
  const { wiki, login, who, endpoint } = await setUp();
  expect(loginFingerprint(endpoint)).toBe('');
  const { id } = await login();
  await who();
  wiki.expire();
  await who();
  expect([wiki.tokens.size, loginFingerprint(endpoint)]).toEqual([2, id]);
  await login();
  expect([id, '']).not.toContain(loginFingerprint(endpoint));
});

it('says so when the client secret is wrong', async () => {
  const { who } = await setUp({ ...CLIENT_CREDENTIALS, clientSecret: 'a-mistyped-secret' });
  expect(await who()).toMatch(/refused the client \(invalid_client.*Check "oauth"/);
});

it('shows a client secret to no other issuer than its first', async () => {
  const { wiki, who } = await setUp(CLIENT_CREDENTIALS);
  expect(await who()).toBe('machine');
  const other = await startProvider();
  wiki.issuer = other.url;
  wiki.expire();
  expect(await who()).toContain(`the client secret belongs to ${provider.url}`);
  expect(other.grants).toEqual([]);
});

it.each([
  [{ authorization_endpoint: 'file:///tmp/program' }, 'not a web page'],
  [{ issuer: 'https://other.example' }, /issuer mismatch/i],
  [{ registration_endpoint: undefined }, 'Set "oauth.clientId"'],
])('opens nothing for an issuer with %o', async (change, reason) => {
  const { endpoint } = await setUp();
  const metadata = (await (await fetch(`${provider.url}/.well-known/openid-configuration`)).json()) as object;
  intercept(provider.url, 'get', '/.well-known/oauth-authorization-server').reply(200, { ...metadata, ...change });
  await expect(logIn(endpoint, () => expect.unreachable())).rejects.toThrow(reason);
});

it('refuses to get a token for another server than the one that asks', async () => {
  const { wiki, login } = await setUp();
  intercept(new URL(wiki.url).origin, 'get', '/metadata').reply(200, {
    resource: 'https://other.example/mcp',
    authorization_servers: [provider.url],
  });
  await expect(login()).rejects.toThrow('describes another server');
});

it.each(['{"version":2,"login":{}}', '{"version":1,"login":{"tokens":{"access":"cut off'])(
  'names a stored login that reads %s',
  async (text) => {
    const { login, who, file } = await setUp();
    await login();
    writeFileSync(file.path, text);
    expect(await who()).toContain(`${file.path} is damaged or from a newer version`);
  },
);
