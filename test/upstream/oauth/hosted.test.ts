import { jwtVerify } from 'jose';
import { generateKeyPairSync, hash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { beforeEach, expect, it, vi } from 'vitest';
import { loadConfig } from '../../../src/config/load.js';
import type { HttpEndpoint } from '../../../src/config/types.js';
import { createFederation } from '../../../src/index.js';
import { logIn, revoke } from '../../../src/upstream/oauth/login.js';
import { renew } from '../../../src/upstream/oauth/renewal.js';
import { stepUpRemedy } from '../../../src/upstream/oauth/step-up.js';
import { onCleanup, tempDir, writeConfig } from '../../support/index.js';
import { freePort } from '../../support/unruly.js';
import { browse, serve, startProtected, startProvider } from './provider.js';

const TENANT = '11111111-2222-3333-4444-555555555555';
const SCOPE = 'api://app/read';
beforeEach(() => void vi.stubEnv('MCP_FEDERATE_HOME', tempDir()));

/** An upstream and, on the same port, the issuer at the path `named`. Without one, neither publishes metadata. */
async function startHosted(named?: string, metadata = (_origin: string): object => ({}), extra = {}) {
  const posts: Record<string, string>[] = [];
  const origin: string = await serve(async (request, response) => {
    const path = request.url!;
    const body = await text(request);
    const pages: Record<string, object | undefined> = {
      '/.well-known/oauth-protected-resource/mcp':
        named === undefined
          ? undefined
          : { resource: `${origin}/mcp`, authorization_servers: [origin + named], scopes_supported: [SCOPE] },
      [`${named}/.well-known/openid-configuration`]: {
        issuer: origin + named,
        authorization_endpoint: `${origin}/authorize`,
        token_endpoint: `${origin}/token`,
        jwks_uri: `${origin}/keys`,
        response_types_supported: ['code'],
        subject_types_supported: ['pairwise'],
        id_token_signing_alg_values_supported: ['RS256'],
        scopes_supported: ['openid', 'offline_access'],
        ...metadata(origin),
      },
    };
    if (path === '/mcp') return void response.writeHead(401, { 'www-authenticate': 'Bearer' }).end();
    if (request.method === 'GET') {
      return void response.writeHead(pages[path] ? 200 : 404).end(JSON.stringify(pages[path]));
    }
    posts.push({ path, ...Object.fromEntries(new URLSearchParams(body)) });
    if (path === '/closed') return void response.writeHead(403).end('Forbidden');
    const tokens = { access_token: `t${posts.length}`, token_type: 'Bearer', refresh_token: 'r', scope: 'read,user' };
    response.end(
      JSON.stringify({
        ...(path.endsWith('/register') ? { ...JSON.parse(body), client_id: 'registered' } : tokens),
        ...extra,
      }),
    );
  });
  /** Plays the browser, and is sent back at once. Resolves to the login, and the page that was to be opened. */
  async function login(oauth: object, iss?: string, answer: object = { code: 'c' }) {
    const { servers } = loadConfig(writeConfig({ mcpServers: { a: { url: `${origin}/mcp`, oauth } } }));
    const endpoint = servers[0]!.endpoint as HttpEndpoint;
    let page = new URL('about:blank');
    const stored = await logIn(endpoint, (url) => {
      page = url;
      const back = new URL(url.searchParams.get('redirect_uri')!);
      back.search = String(
        new URLSearchParams({ ...answer, state: url.searchParams.get('state')!, ...(iss && { iss }) }),
      );
      void fetch(back);
    });
    return { endpoint, stored, page: page.origin + page.pathname, asked: Object.fromEntries(page.searchParams) };
  }
  return { origin, posts, login };
}

it.each([
  ['organizations', '{tenantid}'],
  ['contoso.example', TENANT],
  [TENANT, TENANT],
])("logs in at Entra ID's /%s, with no forced consent and its scopes in full", async (named, own) => {
  const { origin, posts, login } = await startHosted(`/${named}/v2.0`, (at) => ({ issuer: `${at}/${own}/v2.0` }));
  const { asked, endpoint, stored } = await login({ clientId: 'app' }, `${origin}/${TENANT}/v2.0`);
  expect([asked.scope, asked.prompt, asked.resource]).toEqual([`${SCOPE} offline_access`, undefined, undefined]);
  await renew(endpoint, stored.tokens!.access);
  expect(posts[1]).toMatchObject({ grant_type: 'refresh_token', scope: asked.scope });
  expect(stepUpRemedy(stored, 'Bearer error="insufficient_scope", scope=write')).toContain(
    ` ${SCOPE} api://app/write `,
  );
  expect(stepUpRemedy(stored, 'Bearer error="insufficient_scope", scope="read"')).toBe('Have its issuer grant read');
  await expect(login({ clientId: 'app' }, `https://other.example/${TENANT}/v2.0`)).rejects.toThrow(/issuer mismatch/i);
});

it.each<[string, (origin: string) => string]>([
  ['/organizations/v2.0', () => 'https://other.example/{tenantid}/v2.0'],
  [`/${TENANT}/v2.0`, (origin) => `${origin}/${TENANT.replaceAll('1', '9')}/v2.0`],
  ['/realms/one', (origin) => `${origin}/realms/two`],
])('takes no other issuer for %s', async (named, issuer) => {
  const { login } = await startHosted(named, (origin) => ({ issuer: issuer(origin) }));
  await expect(login({ clientId: 'app' })).rejects.toThrow(/issuer mismatch/i);
});

it("follows OpenID Connect elsewhere, and overlooks an issuer's final slash", async () => {
  const { origin, login } = await startHosted('', (at) => ({ issuer: `${at}/` }));
  expect((await login({ clientId: 'app' })).asked).toMatchObject({ prompt: 'consent', resource: `${origin}/mcp` });
  const google = { clientId: 'app', authorizationUrl: 'https://accounts.google.com/o/oauth2/v2/auth' };
  expect((await login({ ...google, offlineAccess: false })).asked).toMatchObject({
    access_type: 'offline',
    prompt: 'consent',
  });
});

it.each([undefined, '/realm'])('uses configured endpoints as written, with metadata at %s', async (named) => {
  const upstream = await startHosted(named, (origin) => ({ revocation_endpoint: `${origin}/revoke` }));
  const { origin, posts } = await startHosted();
  const urls = {
    authorizationUrl: `${origin}/idp/login?tenant=a`,
    tokenUrl: `${origin}/idp/token?p=b`,
    registration_endpoint: `${origin}/idp/register`,
  };
  const { page, asked, endpoint, stored } = await upstream.login(urls, `${origin}/idp`);
  expect([page, asked.tenant, asked.client_id]).toEqual([`${origin}/idp/login`, 'a', 'registered']);
  expect(stored.scope).toBe(named ? SCOPE : 'read user');
  await renew(endpoint, stored.tokens!.access);
  await revoke(endpoint, stored);
  await upstream.login({ grant: 'client_credentials', clientId: 'app', clientSecret: 'its-secret', ...urls });
  expect(posts.map(({ path }) => path)).toEqual(['/idp/register', ...Array(3).fill('/idp/token?p=b')]);
  expect(upstream.posts).toEqual([]);
});

it('names the setting for metadata of another issuer, and logs in with it', async () => {
  const { origin, login } = await startHosted('/tenant', (at) => ({ issuer: at }));
  const authServerMetadataUrl = `${origin}/tenant/.well-known/openid-configuration`;
  await expect(login({ clientId: 'app' })).rejects.toThrow(
    `"oauth.authServerMetadataUrl" to "${authServerMetadataUrl}"`,
  );
  expect((await login({ clientId: 'app', authServerMetadataUrl })).stored.issuer).toBe(origin);
});

it('names the settings for an issuer that refuses to register', async () => {
  const { login } = await startHosted('/realm', (at) => ({ registration_endpoint: `${at}/closed` }));
  await expect(login({})).rejects.toThrow(/HTTP 403.*"oauth.clientId"/);
});

it('names the setting for a refused offline_access or resource, and then asks for neither', async () => {
  const { login } = await startHosted('/realm');
  const refused = (error: string) => login({ clientId: 'app' }, undefined, { error });
  await expect(refused('invalid_scope')).rejects.toThrow('"oauth.offlineAccess" to false');
  await expect(refused('invalid_target')).rejects.toThrow('"oauth.resource"');
  const { asked } = await login({ clientId: 'app', offlineAccess: false, resource: false });
  expect([asked.scope, asked.resource]).toEqual([SCOPE, undefined]);
});

it('takes null and "" for an absent field', async () => {
  const blanks = { id_token: null, scope: null, client_secret: null, client_uri: '', expires_in: null };
  const metadata = (at: string) => ({ registration_endpoint: `${at}/register`, service_documentation: null });
  const { login } = await startHosted('/realm', metadata, blanks);
  const { endpoint, stored } = await login({});
  expect((await renew(endpoint, stored.tokens!.access))!.tokens).toEqual({ access: 't3', refresh: 'r' });
});

it("shows no error of another issuer's", async () => {
  const { login } = await startHosted('/realm');
  const answer = { error: 'access_denied', error_description: 'foreign words' };
  await expect(login({ clientId: 'app' }, 'https://other.example', answer)).rejects.toThrow(
    /^Issuer mismatch(?!.*foreign)/,
  );
});

it('sends a resource without metadata too, and a configured resource and audience instead', async () => {
  const { origin, login, posts } = await startHosted();
  expect([(await login({})).asked.resource, posts.at(-1)!.resource]).toEqual(Array(2).fill(`${origin}/mcp`));
  const wanted = { resource: 'api://wanted', audience: 'wanted' };
  expect((await login(wanted)).asked).toMatchObject(wanted);
  await login({ grant: 'client_credentials', clientId: 'app', clientSecret: 'its-secret', ...wanted });
  expect(posts.at(-1)).toMatchObject(wanted);
});

it.each(['authorization_code', 'client_credentials'])('signs with a private key for %s', async (grant) => {
  const { origin, login, posts } = await startHosted('/realm');
  for (const keys of [
    generateKeyPairSync('ec', { namedCurve: 'P-384' }),
    generateKeyPairSync('rsa', { modulusLength: 2048 }),
  ]) {
    const privateKey = keys.privateKey.export({ type: 'pkcs8', format: 'pem' });
    const { endpoint, stored } = await login({ grant, clientId: 'app', privateKey });
    await renew(endpoint, stored.tokens!.access);
    expect(posts).toHaveLength(2);
    for (const { client_assertion: assertion } of posts.splice(0)) {
      expect((await jwtVerify(assertion!, keys.publicKey)).payload).toMatchObject({
        sub: 'app',
        aud: `${origin}/realm`,
      });
    }
  }
  await expect(login({ grant, clientId: 'app', privateKey: 'not a key' })).rejects.toThrow(
    '"oauth.privateKey" cannot sign',
  );
});

it('presents the assertion that its file holds at the time', async () => {
  const { login, posts } = await startHosted('/realm');
  const assertionFile = join(tempDir(), 'jwt');
  const oauth = { grant: 'jwt_bearer', clientId: 'app', assertionFile };
  await expect(login(oauth)).rejects.toThrow('"oauth.assertionFile"');
  writeFileSync(assertionFile, 'first\n');
  const { endpoint, stored } = await login(oauth);
  writeFileSync(assertionFile, 'second\n');
  await renew(endpoint, stored.tokens!.access);
  expect(posts.map(({ assertion }) => assertion)).toEqual(['first', 'second']);
});

it("sends no code from a configured login page to another issuer's token endpoint", async () => {
  const { login, posts } = await startHosted('/realm');
  const oauth = { clientId: 'app', authorizationUrl: 'https://id.example/login' };
  await expect(login(oauth, 'https://id.example')).rejects.toThrow(/issuer mismatch/i);
  expect(posts).toEqual([]);
});

it('takes the issuer, or the place of its metadata, from the config', async () => {
  const [{ login }, { origin }] = await Promise.all([startHosted('/realm'), startHosted('/own')]);
  for (const oauth of [
    { issuer: `${origin}/own` },
    { authServerMetadataUrl: `${origin}/own/.well-known/openid-configuration` },
  ]) {
    expect((await login({ clientId: 'app', ...oauth })).page).toBe(`${origin}/authorize`);
  }
});

it('uses a redirect URI as written', async () => {
  const { login, posts } = await startHosted('/realm');
  const port = await freePort();
  for (const [oauth, sent] of [
    [{ redirectUri: `http://localhost:${port}/oauth/callback` }, `http://localhost:${port}/oauth/callback`],
    [{ callback_url: `http://127.0.0.1:${port}` }, `http://127.0.0.1:${port}`],
    [{ redirectUri: `127.0.0.1:${port}` }, `http://127.0.0.1:${port}`],
    [{ redirectUri: 'http://127.0.0.1/back', callbackPort: port }, `http://127.0.0.1:${port}/back`],
  ] as const) {
    const { asked } = await login({ clientId: 'app', ...oauth });
    expect([asked.redirect_uri, posts.at(-1)!.redirect_uri]).toEqual([sent, sent]);
  }
  await expect(login({ redirectUri: 'editor://callback' })).rejects.toThrow('set "oauth.callbackPort"');
});

it("gives Codex's file-wide callback to the clients that have none of their own", () => {
  const entry = (oauth?: object) => ({ url: 'https://a.example/mcp', oauth });
  const file = {
    mcp_oauth_callback_port: 5555,
    mcp_oauth_callback_url: 'https://box.example/back',
    mcp_servers: { a: entry({ client_id: 'app' }), b: entry({ callback_port: 7777 }), c: entry() },
  };
  const grant = 'authorization_code';
  expect(loadConfig(writeConfig(file)).servers.map(({ endpoint }) => (endpoint as HttpEndpoint).oauth)).toEqual([
    { grant, clientId: 'app', callbackPort: 5555, redirectUri: 'https://box.example/back/QsFvO_04dGpl' },
    { grant, callbackPort: 7777 },
    undefined,
  ]);
});

it.each([true, false])('uses a client ID metadata document if the issuer takes one: %s', async (supported) => {
  const clientMetadataUrl = 'https://app.example/client.json';
  const { login, posts } = await startHosted('/realm', (origin) => ({
    client_id_metadata_document_supported: supported,
    registration_endpoint: `${origin}/register`,
  }));
  const { asked, endpoint, stored } = await login({ clientMetadataUrl });
  await renew(endpoint, stored.tokens!.access);
  const id = supported ? clientMetadataUrl : 'registered';
  expect([asked.client_id, posts.at(-1)!.client_id]).toEqual([id, id]);
  await expect(login({ clientMetadataUrl: 'http://app.example/client.json' })).rejects.toThrow('HTTPS');
});

it('uses and refreshes a login that 0.1.0 stored, also with settings that it ignored', async () => {
  const provider = await startProvider();
  const wiki = await startProtected(provider, 'modern');
  const client = { clientId: 'desk', clientSecret: 'secret-of-the-desk', scopes: ['offline_access', 'docs'] };
  const oauth = { ...client, redirectUri: 'http://127.0.0.1/callback', tokenUrl: `${provider.url}/token` };
  const endpoint = {
    type: 'http',
    url: wiki.url,
    headers: {},
    oauth: { grant: 'authorization_code', ...client },
  } as const;
  const { access, refresh } = (await logIn(endpoint, (url) => void browse(url).then(fetch))).tokens!;

  const home = tempDir();
  vi.stubEnv('MCP_FEDERATE_HOME', home);
  mkdirSync(join(home, 'oauth'));
  const name = hash('sha256', `["${wiki.url}","authorization_code","desk",["docs","offline_access"]]`).slice(0, 32);
  writeFileSync(
    join(home, 'oauth', `${name}.json`),
    `{"version":1,"login":{"issuer":"${provider.url}","metadata":{"issuer":"${provider.url}",
    "authorization_endpoint":"${provider.url}/auth","token_endpoint":"${provider.url}/token","response_types_supported":["code"]},
    "resource":"${wiki.url}","scope":"offline_access docs","id":"7b0e1f0c-54b5-4a0e-9d53-0c1f5a3c9e11",
    "tokens":{"access":"${access}","refresh":"${refresh}","expiresAt":4102444800000,"renewAt":4102444740000}}}`,
  );
  const federation = createFederation({ mcpServers: { wiki: { url: wiki.url, oauth } } }, { logLevel: 'silent' });
  onCleanup(() => federation.close());
  for (const grants of [['authorization_code'], ['authorization_code', 'refresh_token']]) {
    expect((await federation.readResource('mcp://wiki/me://')).contents).toMatchObject([{ text: 'ada' }]);
    expect(provider.grants).toEqual(grants);
    wiki.expire();
  }
});
