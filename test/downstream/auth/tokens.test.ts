import { beforeAll, describe, expect, it } from 'vitest';
import {
  connect,
  connectRaw,
  ERAS,
  gate,
  type HttpProxy,
  openHttp,
  puppet,
  type Puppet,
  rawHttp,
  runCli,
  startHttpProxy,
  startStdioProxy,
  textResource,
  writeConfig,
} from '../../support/index.js';
import { bearer, knock, listen, reload } from './setup.js';

const clients = { ops: { token: 'token-of-ops', admin: true }, ci: { token: 'token-of-ci' } };
const [OPS, CI] = [bearer(clients.ops.token), bearer(clients.ci.token)];
const ORIGIN = 'https://app.example';
const notes = (options = {}) =>
  puppet({ handlers: { 'resources/read': ({ uri }) => textResource(uri, 'the contents') }, ...options });

describe('static tokens', () => {
  let upstream: Puppet;
  let proxy: HttpProxy;
  const page = (path: string, headers = {}) => rawHttp(new URL(path, proxy.url), { method: 'GET', headers });
  const audited = (...words: string[]) =>
    expect
      .poll(() =>
        proxy
          .stderr()
          .split('\n')
          .some((line) => ['audit', ...words].every((word) => line.includes(word))),
      )
      .toBe(true);

  beforeAll(async () => {
    upstream = await notes({ transport: 'http' });
    const http = { allowedOrigins: [ORIGIN], allowedHosts: ['mcp.example'] };
    proxy = await startHttpProxy({ mcpServers: { notes: upstream.entry }, clients, http });
  });

  it.each(ERAS)('lets a %s client in, and keeps its token from the upstream', async (era) => {
    const client = await connect(proxy, { era, headers: CI });
    expect(await client.readText('mcp://notes/note://1')).toBe('the contents');
    expect(JSON.stringify(upstream.received)).not.toContain(clients.ci.token);
  });

  it.each([
    [undefined, 'Bearer realm="mcp-federate"'],
    ['Basic token-of-ci', 'Bearer realm="mcp-federate"'],
    ['Bearer token-of-c', 'Bearer realm="mcp-federate", error="invalid_token"'],
    ['Bearer a.b.c', 'Bearer realm="mcp-federate", error="invalid_token"'],
  ])('refuses the header %s', async (authorization, challenge) => {
    const { status, headers } = await knock(proxy, { authorization });
    expect([status, headers['www-authenticate']]).toEqual([401, challenge]);
  });

  it('keeps the status for admins, and the health check open', async () => {
    const answers = await Promise.all([{}, CI, OPS].map((headers) => page('/api/status', headers)));
    expect(answers.map(({ status }) => status)).toEqual([401, 403, 200]);
    expect((await page('/healthz')).status).toBe(200);
    expect((await page('/.well-known/oauth-protected-resource')).status).toBe(404);
  });

  it('audits requests, listens, admin actions and refusals, without contents or tokens', async () => {
    await (await connect(proxy, { headers: CI })).read('mcp://notes/note://audited');
    await listen(proxy, CI, { resourceSubscriptions: ['mcp://notes/note://watched'] });
    await rawHttp(new URL('/api/purge', proxy.url), { headers: OPS, body: {} });
    await page('/api/status?access_token=a-wrong-guess', bearer('a-wrong-guess'));
    await audited('ci', 'resources/read', 'mcp://notes/note://audited', 'ok');
    await audited('ci', 'subscriptions/listen', 'mcp://notes/note://watched');
    await audited('ops', '/api/purge');
    await audited('refused', '/api/status', '127.0.0.1', 'not one that this proxy knows');
    expect(proxy.stderr()).not.toMatch(/the contents|token-of-|a-wrong-guess/);
  });

  it('answers to addresses and listed names only', async () => {
    for (const host of ['mcp.example', '192.0.2.7:3000', '[2001:db8::1]:3000']) {
      expect((await knock(proxy, { ...CI, host })).status).toBe(200);
    }
    const { status, text } = await knock(proxy, { ...CI, host: 'other.example' });
    expect([status, text]).toEqual([403, expect.stringContaining('http.allowedHosts')]);
  });

  it('lets the pages of an allowed origin call it, and read a challenge', async () => {
    const asked = { 'access-control-request-method': 'POST', 'access-control-request-headers': 'authorization' };
    const preflight = await rawHttp(proxy.url, { method: 'OPTIONS', headers: { origin: ORIGIN, ...asked } });
    expect(preflight).toMatchObject({ status: 204, headers: { 'access-control-allow-headers': 'authorization' } });
    for (const { headers } of [
      preflight,
      await knock(proxy, { origin: ORIGIN }),
      await knock(proxy, { origin: ORIGIN, ...CI }),
    ]) {
      expect(headers['access-control-allow-origin']).toBe(ORIGIN);
      expect(headers['access-control-expose-headers']).toMatch(/mcp-session-id.*www-authenticate/);
    }
    const foreign = await knock(proxy, { origin: 'https://other.example', ...CI });
    expect([foreign.status, foreign.headers['access-control-allow-origin']]).toEqual([403, undefined]);
  });
});

describe('a reload', () => {
  async function openAll(proxy: HttpProxy, headers: Record<string, string>) {
    const session = await connectRaw(proxy, { headers });
    const streams = [
      await openHttp(proxy.url, { method: 'GET', headers: session.headers }),
      await listen(proxy, headers),
    ];
    return { session, streams, ended: Promise.all(streams.map(({ body }) => body)) };
  }

  it.each([
    ['removed', undefined, 401],
    ['given a new token', { token: 'another-token' }, 401],
    ['given other grants', { ...clients.ci, deny: { tools: ['*'] } }, 404],
  ])('ends all that is open of a client %s, and nothing of the others', async (_, ci, status) => {
    const upstream = await notes({ handlers: { 'resources/read': () => gate().opened } });
    const mcpServers = { notes: upstream.entry };
    const proxy = await startHttpProxy({ mcpServers, clients });
    const [changed, kept] = [await openAll(proxy, CI), await openAll(proxy, OPS)];
    const reading = changed.session.request('resources/read', { uri: 'mcp://notes/note://1' }).catch(() => 'cut');
    await expect.poll(() => upstream.requests('resources/read')).toHaveLength(1);

    await reload(proxy, { mcpServers, clients: { ...clients, ci } });
    await changed.ended;
    expect(await reading).toBe('cut');
    expect((await changed.session.request('ping')).status).toBe(status);
    expect((await kept.session.request('ping')).status).toBe(200);
    await reload(proxy, { mcpServers: {}, clients: { ...clients, ci } });
    for (const { messages } of kept.streams) {
      await expect.poll(() => JSON.stringify(messages)).toContain('tools/list_changed');
    }
  });

  it('that turns authentication on ends what was opened without it', async () => {
    const proxy = await startHttpProxy({ mcpServers: {} });
    const { session, ended } = await openAll(proxy, {});
    await reload(proxy, { mcpServers: {}, clients });
    await ended;
    expect((await session.request('ping')).status).toBe(401);
  });
});

describe('listening beyond loopback', () => {
  // The proxy does not take this spelling for loopback, yet the system binds it to 127.0.0.1.
  const args = ['--host', '127.1'];

  it('is refused without authentication', async () => {
    const { code, stderr } = await runCli(['serve', '--config', writeConfig({ mcpServers: {} }), '--port', '0'], {
      args,
    });
    expect([code, stderr]).toEqual([2, expect.stringContaining('Add "clients" or "jwt"')]);
  });

  it('keeps its authentication through a reload that removes it', async () => {
    const proxy = await startHttpProxy({ mcpServers: {}, clients }, { args });
    await reload(proxy, { mcpServers: {} });
    expect(proxy.stderr()).toContain('not reloaded');
    expect([(await knock(proxy)).status, (await knock(proxy, CI)).status]).toEqual([401, 200]);
  });
});

it('takes the client on stdio for the operator', async () => {
  const upstream = await notes();
  const mcpServers = { notes: { ...upstream.entry, isolation: 'shared' } };
  const client = await connect(startStdioProxy({ mcpServers, clients: { ci: { ...clients.ci, servers: [] } } }));
  expect(await client.readText('mcp://notes/note://1')).toBe('the contents');
  upstream.notify('notifications/message', { level: 'error', data: 'for the operator' });
  await expect.poll(() => client.notified('notifications/message')).toMatchObject([{ data: 'for the operator' }]);
});
