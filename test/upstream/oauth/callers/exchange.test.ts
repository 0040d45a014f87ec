import { jwtVerify, SignJWT } from 'jose';
import { describe, expect, it } from 'vitest';
import { connect, runCli, startHttpProxy, writeConfig } from '../../../support/index.js';
import { startProtected, startProvider } from '../provider.js';
import { accountOf, as, bearer, enter, linkFor, STATE_SECRET, startTeam, tokenOf, usePeople } from './team.js';

const { visit } = usePeople();
const EXCHANGE = 'urn:ietf:params:oauth:grant-type:token-exchange';
type Provider = Awaited<ReturnType<typeof startProvider>>;

const sign = ({ url, privateKey }: Provider, subject: string, audience: string) =>
  new SignJWT({ jti: crypto.randomUUID() })
    .setProtectedHeader({ alg: 'RS256' })
    .setIssuer(url)
    .setSubject(subject)
    .setAudience(audience)
    .setExpirationTime('1h')
    .sign(privateKey);

async function withJwt(provider: Provider, subject: string, proxy: { url: string }) {
  const jwt = await sign(provider, subject, 'proxy');
  return { jwt, client: await connect(proxy, { headers: { authorization: `Bearer ${jwt}` } }) };
}

describe('token exchange', { timeout: 30_000 }, () => {
  async function start(wrongSecret?: string) {
    const provider = await startProvider();
    const docs = await startProtected(provider);
    const subjects: string[] = [];
    const exchange = async (context: any) => {
      const { subject_token: token, audience } = context.oidc.params;
      subjects.push(token);
      const { sub = '' } = (await jwtVerify(token, provider.publicKey, { audience: 'proxy' })).payload;
      const access_token = sub === 'echo' ? token : await sign(provider, sub, audience);
      context.status = sub === 'eve' ? 400 : 200;
      context.body =
        sub === 'eve' ? { error: 'invalid_grant' } : { access_token, token_type: 'Bearer', expires_in: 3600 };
    };
    provider.oidc.registerGrantType(EXCHANGE, exchange, ['subject_token', 'subject_token_type', 'audience']);
    const registered = await fetch(`${provider.url}/reg`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ grant_types: [EXCHANGE], response_types: [], redirect_uris: [] }),
    });
    const { client_id: clientId, client_secret: secret } = (await registered.json()) as any;
    const oauth = {
      grant: 'token_exchange',
      clientId,
      clientSecret: wrongSecret ?? secret,
      tokenUrl: `${provider.url}/token`,
      audience: docs.url,
    };
    const proxy = await startHttpProxy({
      mcpServers: { docs: { url: docs.url, oauth, cache: [{ match: '*', ttl: '1h' }] } },
      jwt: { issuer: provider.url, audience: 'proxy' },
      clients: { root: { token: tokenOf('root'), admin: true } },
    });
    const health = async () => {
      const response = await fetch(new URL('/api/status', proxy.url), { headers: bearer('root') });
      return ((await response.json()) as any).upstreams[0].health;
    };
    return { provider, docs, proxy, subjects, health };
  }

  it("gives the server each caller's exchanged token, and never the caller's own", async () => {
    const { provider, docs, proxy, subjects, health } = await start();
    const callers = [await withJwt(provider, 'ann', proxy), await withJwt(provider, 'bob', proxy)];
    for (const [at, name] of ['ann', 'bob'].entries()) {
      expect(await callers[at]!.client.readText('mcp://docs/doc://mine')).toBe(name);
      expect(await accountOf(callers[at]!.client)).toBe(name);
    }
    expect(subjects).toEqual(callers.map(({ jwt }) => jwt));

    const renewed = await withJwt(provider, 'ann', proxy);
    docs.expire();
    expect(await accountOf(renewed.client)).toBe('ann');
    expect(subjects.at(-1)).toBe(renewed.jwt);

    await expect(accountOf((await withJwt(provider, 'eve', proxy)).client)).rejects.toThrow('invalid_grant');
    await expect(accountOf(await as('root', proxy))).rejects.toThrow('a JWT');
    expect(await health()).toBe('healthy');
    await expect(accountOf((await withJwt(provider, 'echo', proxy)).client)).rejects.toThrow("caller's own token");
    expect([...docs.tokens].filter((token) => subjects.includes(token))).toEqual([]);
    expect(subjects).not.toContain(tokenOf('root'));
  });

  it('counts a wrong client secret against the server', async () => {
    const { provider, proxy, health } = await start('a mistyped secret');
    await expect(accountOf((await withJwt(provider, 'ann', proxy)).client)).rejects.toThrow('invalid_client');
    expect(await health()).toBe('failing');
  });
});

it("keeps a JWT subject's login when its token is renewed", { timeout: 30_000 }, async () => {
  const team = await startTeam();
  const proxy = await startHttpProxy({ ...team.config, jwt: { issuer: team.provider.url, audience: 'proxy' } });
  const { client } = await withJwt(team.provider, 'ann', proxy);
  await enter(client, (await visit(team, await linkFor(client), 'ann@docs')).code);
  expect(await accountOf((await withJwt(team.provider, 'ann', proxy)).client)).toBe('ann@docs');
  await expect(accountOf(await as('ann', proxy))).rejects.toThrow('needs your own login');
});

const clients = { ann: { token: tokenOf('ann') } };
const complete = { clients, stateSecret: STATE_SECRET };
it.each([
  [{ oauth: { perCaller: true } }, { clients }, 'Add a "stateSecret"'],
  [{ oauth: { perCaller: true } }, { stateSecret: STATE_SECRET }, 'Add "clients" or "jwt"'],
  [{ oauth: { perCaller: true }, headers: { Authorization: 'Bearer shared' } }, complete, 'would be sent for all'],
  [{ oauth: { perCaller: true, redirectUri: 'http://localhost/cb' } }, complete, '/login/callback'],
  [{ oauth: { grant: 'token_exchange', clientId: 'a' } }, complete, 'needs "clientSecret", "tokenUrl", "audience"'],
  [{ oauth: { grant: 'token_exchange' } }, complete, 'Add "jwt"'],
])('refuses the config %j with %j', async (entry, rest, message) => {
  const config = writeConfig({ mcpServers: { docs: { url: 'http://127.0.0.1:1/mcp', ...entry } }, ...rest });
  expect((await runCli(['check', '--config', config])).stderr).toContain(message);
});
