import { generateKeyPair, UnsecuredJWT } from 'jose';
import { beforeAll, describe, expect, it } from 'vitest';
import {
  connect,
  connectRaw,
  gate,
  type HttpProxy,
  openHttp,
  puppet,
  type Puppet,
  rawHttp,
  startHttpProxy,
  textResult,
  tool,
} from '../../support/index.js';
import { AUDIENCE, bearer, knock, listen, reload, startIssuer } from './setup.js';

let issuer: Awaited<ReturnType<typeof startIssuer>>;
beforeAll(async () => void (issuer = await startIssuer()));
const as = async (claims = {}) => bearer(await issuer.sign({ scope: 'docs', ...claims }));
const METADATA = 'https://mcp.example/.well-known/oauth-protected-resource/mcp';

describe('with scopes', () => {
  let proxy: HttpProxy;
  let docs: Puppet;

  beforeAll(async () => {
    const handlers = { 'tools/list': () => ({ tools: [tool('search')] }) };
    docs = await puppet({ era: 'modern', handlers });
    const scopes = { docs: { servers: ['docs'] }, wiki: { servers: ['wiki'] }, ops: { servers: [], admin: true } };
    proxy = await startHttpProxy({
      mcpServers: { docs: docs.entry, wiki: (await puppet({ era: 'modern', handlers })).entry },
      resourceTools: false,
      jwt: { issuer: issuer.url, audience: AUDIENCE, scopes },
    });
  });

  it.each([
    [{ scope: 'openid docs' }, ['docs__search']],
    [{ scope: 'wiki docs' }, ['docs__search', 'wiki__search']],
    [{ scope: undefined, scp: ['wiki'] }, ['wiki__search']],
  ])('grants %j its servers', async (claims, names) => {
    const client = await connect(proxy, { headers: await as(claims) });
    expect((await client.request('tools/list')).tools.map(({ name }: any) => name)).toEqual(names);
  });

  it.each<[string, () => string | Promise<string>]>([
    ['an expired token', () => issuer.sign({ exp: Date.now() / 1000 - 1 })],
    ['one that never expires', () => issuer.sign({ exp: undefined })],
    ['one not yet valid', () => issuer.sign({ nbf: Date.now() / 1000 + 600 })],
    ['an unsigned one', () => new UnsecuredJWT(issuer.claims()).encode()],
    ['one for another audience', () => issuer.sign({ aud: 'https://other.example/mcp' })],
    ['one of another issuer', () => issuer.sign({ iss: 'https://other.example' })],
    ['one without a subject', () => issuer.sign({ sub: undefined })],
    ['one signed with another key', async () => issuer.sign({}, (await generateKeyPair('ES256')).privateKey)],
    ['one signed with a shared secret', () => issuer.sign({}, new Uint8Array(32), 'HS256')],
    ['nonsense', () => 'a.b.c'],
  ])('refuses %s', async (_, token) => {
    const { status, headers } = await knock(proxy, bearer(await token()));
    expect([status, headers['www-authenticate']]).toEqual([401, expect.stringContaining('error="invalid_token"')]);
  });

  it('says which scopes would do', async () => {
    const { status, headers } = await knock(proxy, await as({ scope: 'openid constructor' }));
    expect(status).toBe(403);
    expect(headers['www-authenticate']).toMatch(/error="insufficient_scope".*scope="docs wiki"/);
  });

  it('tells anybody where to log in', async () => {
    expect((await knock(proxy)).headers['www-authenticate']).toContain(`resource_metadata="${METADATA}"`);
    const { pathname, host } = new URL(METADATA);
    const { json } = await rawHttp(new URL(pathname, proxy.url), { method: 'GET', headers: { host } });
    expect(json).toMatchObject({
      resource: AUDIENCE,
      authorization_servers: [issuer.url],
      scopes_supported: ['docs', 'wiki'],
    });
  });

  it('shows the status to an admin scope only', async () => {
    const status = async (scope: string) =>
      (await fetch(new URL('/api/status', proxy.url), { headers: await as({ scope }) })).status;
    expect([await status('docs'), await status('ops')]).toEqual([403, 200]);
  });

  it("ends streams at a token's expiry, and keeps its calls and its session", async () => {
    const refreshed = await as();
    const session = await connectRaw(proxy, { headers: refreshed });
    const { open, opened } = gate();
    docs.handlers['tools/call'] = () => opened.then(() => textResult('done'));
    const expiring = await as({ exp: Date.now() / 1000 + 3 });
    const call = session.request('tools/call', { name: 'docs__search' }, { headers: expiring });
    const streams = await Promise.all([
      openHttp(proxy.url, { method: 'GET', headers: { ...session.headers, ...expiring } }),
      listen(proxy, expiring),
    ]);
    expect(streams.map(({ status }) => status)).toEqual([200, 200]);
    await Promise.all(streams.map(({ body }) => body));
    await expect.poll(async () => (await knock(proxy, expiring)).status).toBe(401);
    open();
    expect((await call).json.result).toMatchObject(textResult('done'));
    const ping = async (headers: Record<string, string>) => (await session.request('ping', {}, { headers })).status;
    expect(await ping(await as({ scope: 'docs email' }))).toBe(200);
    expect([await ping(await as({ sub: 'bob' })), await ping(await as({ scope: 'wiki' }))]).toEqual([404, 404]);
  });
});

it('answers 503 while the issuer cannot be reached, and recovers', async () => {
  const own = await startIssuer();
  const proxy = await startHttpProxy({ mcpServers: {}, jwt: { issuer: own.url, audience: AUDIENCE } });
  const headers = bearer(await own.sign());
  own.down = true;
  const refused = await knock(proxy, headers);
  expect([refused.status, refused.headers['www-authenticate']]).toEqual([503, undefined]);
  own.down = false;
  expect((await knock(proxy, headers)).status).toBe(200);
  expect((await fetch(new URL('/api/status', proxy.url), { headers })).status).toBe(403);
});

it('ends the sessions of a scope that a reload changes, and no others', async () => {
  const config = (wiki: object) => ({
    mcpServers: {},
    jwt: { issuer: issuer.url, audience: AUDIENCE, jwksUri: `${issuer.url}/keys`, scopes: { docs: {}, wiki } },
  });
  const proxy = await startHttpProxy(config({}));
  const sessions = await Promise.all(
    ['docs', 'wiki'].map(async (scope) => connectRaw(proxy, { headers: await as({ scope }) })),
  );
  const stream = await listen(proxy, await as({ scope: 'wiki' }));
  await reload(proxy, config({ deny: { tools: ['*'] } }));
  await stream.body;
  expect(await Promise.all(sessions.map(async (session) => (await session.request('ping')).status))).toEqual([
    200, 404,
  ]);
});
