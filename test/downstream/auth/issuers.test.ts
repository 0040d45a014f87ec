import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { beforeAll, expect, it } from 'vitest';
import { loadConfig } from '../../../src/config/load.js';
import { Authenticator } from '../../../src/downstream/auth/authenticator.js';
import { AuthFailure } from '../../../src/downstream/auth/callers.js';
import { resourceMetadata } from '../../../src/downstream/auth/discovery.js';
import { writeConfig } from '../../support/index.js';
import { serve } from '../../upstream/oauth/provider.js';

const guid = (digit: number) => '00000000-0000-0000-0000-000000000000'.replaceAll('0', `${digit}`);
const [OURS, PARTNER, STRANGER, APP, OTHER_APP] = [guid(1), guid(2), guid(3), guid(4), guid(5)];
const entra = (tenant: string) => `https://login.microsoftonline.com/${tenant}/v2.0`;
const { publicKey, privateKey } = await generateKeyPair('ES256');
let origin: string;

beforeAll(async () => {
  const key = await exportJWK(publicKey);
  const keys = [
    { ...key, kid: 'all', issuer: entra('{tenantid}') },
    { ...key, kid: 'stranger', issuer: entra(STRANGER) },
  ];
  origin = await serve(({ url }, response) => {
    response.end(
      JSON.stringify(url === '/keys' ? { keys } : { issuer: `${origin}/{tenantid}/v2.0`, jwks_uri: `${origin}/keys` }),
    );
  });
});

/** A grant that can be told from the others by its `name`. */
const grant = (name: string) => ({ allow: { tools: [name] } });

/** Keys always come from this test's server, whatever the issuer is called. */
function trusting(jwt: Record<string, unknown>, usual: object = {}) {
  const auth = loadConfig(
    writeConfig({ mcpServers: {}, jwt: { audience: APP, jwksUri: `${origin}/keys`, ...jwt } }),
  ).auth!;
  const authenticator = new Authenticator(auth);
  async function identify({ kid = 'all', ...claims }: Record<string, unknown>) {
    const token = new SignJWT({ iss: auth.jwt!.issuer, aud: auth.jwt!.audience, sub: 'ada', ...usual, ...claims });
    const signed = await token
      .setExpirationTime('1h')
      .setProtectedHeader({ alg: 'ES256', kid: kid as string })
      .sign(privateKey);
    return authenticator.identify(`Bearer ${signed}`);
  }
  /** Checks, for each token's claims, the names of its grants or the reason for its refusal. */
  async function admits(...rows: [Record<string, unknown>, string][]) {
    for (const [claims, expected] of rows) {
      const result = await identify(claims);
      const outcome =
        result instanceof AuthFailure
          ? result.reason
          : (result.caller.grants?.map(({ allow }) => allow.tools).join(' ') ?? 'all');
      expect([claims, outcome]).toEqual([claims, expected]);
    }
  }
  return { identify, admits, advertised: (resourceMetadata(auth.jwt!, {}) as any).scopes_supported };
}

it('takes no ID token for an access token', async () => {
  const { admits, identify } = trusting({ issuer: entra(OURS) }, { roles: ['Operator'] });
  expect(await identify({ nonce: 'n' })).toMatchObject({ message: expect.stringContaining('it is an ID token') });
  await admits([{}, 'invalid_token'], [{ azp: OTHER_APP }, 'all'], [{ appid: OTHER_APP }, 'all']);
  await trusting({ issuer: 'https://id.example' }).admits(
    [{ token_use: 'id' }, 'invalid_token'],
    [{ typ: 'ID', azp: APP }, 'invalid_token'],
    [{ nonce: 'n' }, 'invalid_token'],
    [{ at_hash: 'h' }, 'invalid_token'],
    [{ token_use: 'access' }, 'all'],
    [{ typ: 'Bearer', nonce: 'n' }, 'all'],
    [{}, 'all'],
  );
});

it("takes both versions of one Entra ID tenant's tokens, and nothing of another tenant or application", async () => {
  const { admits, advertised } = trusting({ issuer: entra(OURS), scopes: { read: grant('read') } }, { scp: 'read' });
  expect(advertised).toEqual([`api://${APP}/read`]);
  await admits(
    [{}, 'read'],
    [{ iss: `https://sts.windows.net/${OURS}/`, aud: `api://${APP}` }, 'read'],
    [{ scp: undefined, azp: OTHER_APP, roles: ['read'] }, 'read'],
    [{ iss: `https://sts.windows.net/${STRANGER}/` }, 'invalid_token'],
    [{ iss: entra(STRANGER), tid: OURS }, 'invalid_token'],
    [{ iss: undefined }, 'invalid_token'],
    [{ aud: `api://${OTHER_APP}` }, 'invalid_token'],
    [{ kid: 'stranger' }, 'invalid_token'],
  );
  const byUri = trusting({ issuer: entra(OURS), audience: `api://${APP}` });
  await byUri.admits([{ aud: APP, azp: 'client' }, 'all'], [{ aud: APP }, 'invalid_token']);
});

it('admits only the listed tenants of a multi-tenant issuer, and keeps their subjects apart', async () => {
  const jwt = { issuer: `${origin}/organizations/v2.0`, jwksUri: undefined };
  const of = (tid: string) => ({ iss: `${origin}/${tid}/v2.0`, tid });
  const { admits, identify } = trusting({ ...jwt, tenants: [OURS, PARTNER] }, { azp: OTHER_APP });
  await admits(
    [of(OURS), 'all'],
    [of(STRANGER), 'invalid_token'],
    [{ ...of(STRANGER), tid: OURS }, 'invalid_token'],
    [{ ...of(OURS), tid: undefined }, 'invalid_token'],
    [{ ...of(OURS), iss: jwt.issuer }, 'invalid_token'],
    [{ ...of(OURS), kid: 'stranger' }, 'invalid_token'],
  );
  const [ours, partner]: any[] = await Promise.all([identify(of(OURS)), identify(of(PARTNER))]);
  expect(ours.caller.id).not.toBe(partner.caller.id);
  expect(() => trusting(jwt)).toThrow('List the ids of those to admit in "tenants"');
  expect(() => trusting({ ...jwt, tenants: ['contoso.example'] })).toThrow('a GUID');
  expect(() => trusting({ issuer: entra(OURS), tenants: [OURS] })).toThrow('in place of a tenant');
});

it("matches a short scope with its full name, for the audience's own API only", async () => {
  const scopes = { [`api://${APP}/read`]: grant('read'), [`api://${OTHER_APP}/write`]: grant('write') };
  const { admits, advertised } = trusting({ issuer: entra(OURS), scopes }, { azp: OTHER_APP });
  expect(advertised).toEqual(Object.keys(scopes));
  await admits(
    [{ scp: 'read write' }, 'read'],
    [{ roles: ['read'] }, 'read'],
    [{ scope: 'read' }, 'insufficient_scope'],
  );
  const named = { scopes: { 'https://mcp.example/read': grant('read') } };
  await trusting({ issuer: entra(OURS), ...named }).admits([{ scp: 'read' }, 'read']);
  await trusting({ issuer: 'https://id.example', ...named }).admits([{ scp: ['read'] }, 'insufficient_scope']);
});

it('grants by role and group, and never takes a group for a scope', async () => {
  const jwt = {
    issuer: 'https://id.example',
    scopes: { admin: grant('scope') },
    roles: { editor: grant('role') },
    groups: { 'Site Reliability': grant('group') },
  };
  const { admits, advertised } = trusting(jwt);
  expect(advertised).toEqual(['admin']);
  await admits(
    [{ scope: 'admin', roles: ['editor'], groups: ['Site Reliability'] }, 'scope role group'],
    [{ realm_access: { roles: ['editor', 'admin'] } }, 'role'],
    [{ resource_access: { [APP]: { roles: ['editor'] } } }, 'role'],
    [{ permissions: ['editor'], 'cognito:groups': ['Site Reliability'] }, 'role group'],
    [{ resource_access: { [OTHER_APP]: { roles: ['editor'] } } }, 'insufficient_scope'],
    [{ groups: ['admin', 'editor', 'constructor'], scope: 'editor' }, 'insufficient_scope'],
  );
  await trusting({ ...jwt, scopes: undefined, rolesClaim: 'https://mcp.example/roles' }).admits(
    [{ 'https://mcp.example/roles': 'editor' }, 'role'],
    [{ roles: ['editor'] }, 'insufficient_scope'],
  );
});

it("takes Cognito's app client for the audience, and both of Google's names", async () => {
  const cognito = { aud: undefined, client_id: APP, token_use: 'access' };
  const { admits, identify } = trusting({ issuer: 'https://accounts.google.com' });
  expect(await identify({ aud: 'other' })).toMatchObject({
    message: expect.stringContaining('"other" is not jwt.audience'),
  });
  await admits(
    [cognito, 'all'],
    [{ ...cognito, client_id: OTHER_APP }, 'invalid_token'],
    [{ ...cognito, aud: OTHER_APP }, 'invalid_token'],
    [{ ...cognito, token_use: undefined }, 'invalid_token'],
    [{ aud: `api://${APP}` }, 'invalid_token'],
    [{ iss: 'accounts.google.com' }, 'all'],
  );
});
