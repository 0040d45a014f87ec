import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import {
  cacheStatus,
  cliCommand,
  connect,
  type Era,
  ERAS,
  expectMode,
  puppet,
  requireSystem,
  runCli,
  startHttpProxy,
  startProcess,
  tempDir,
  textResult,
  upstreamStatus,
  writeConfig,
} from '../../support/index.js';
import { untilStatus } from '../../support/unruly.js';
import { browse, MACHINE, startProtected, startProvider, type TestProvider } from './provider.js';

let provider: TestProvider;
beforeAll(async () => void (provider = await startProvider()));

async function setUp(entry: object = {}, era?: Era, more: object = {}, transport?: 'sse') {
  const wiki = await startProtected(provider, era, transport);
  const config = { mcpServers: { wiki: { url: wiki.url, cache: { ttl: '1h' }, ...entry }, ...more } };
  const env = { MCP_FEDERATE_HOME: tempDir() };
  const folder = join(env.MCP_FEDERATE_HOME, 'oauth');
  const args = ['wiki', '--config', writeConfig(config)];
  async function beginLogin(user: string) {
    provider.user = user;
    const running = startProcess(cliCommand(['login', ...args, '--no-browser'], { env }));
    const [page] = await running.waitForStderr(/http\S+(?=\n)/);
    return { running, back: await browse(page) };
  }
  return {
    wiki,
    config,
    env,
    folder,
    beginLogin,
    stored: () => join(folder, readdirSync(folder)[0]!),
    run: (command: string, added = {}) => runCli([command, ...args], { env: { ...env, ...added } }),
    serve: () => startHttpProxy(config, { env, args: ['--log-level', 'debug'] }),
    login: async (user = 'ada') => {
      const { running, back } = await beginLogin(user);
      await fetch(back);
      expect([(await running.exit).code, running.stdout()]).toEqual([
        0,
        `Logged in to wiki through ${provider.url}.\n`,
      ]);
    },
  };
}

it.each(ERAS)('follows login, another login and logout while it serves a %s upstream', async (era) => {
  const other = await puppet({ handlers: { 'tools/call': () => textResult('served') } });
  const { serve, login, run, wiki } = await setUp({}, era, { other: other.entry });
  const proxy = await serve();
  const client = await connect(proxy);
  const who = () => client.readText('mcp://wiki/me://').catch((error: Error) => error.message);
  const remedy = `Run: mcp-federate login wiki --config ${proxy.configPath}`;
  const needsLogin = { state: 'needs-login', lastError: `it needs a login. ${remedy}` };
  expect(await upstreamStatus(proxy, 'wiki')).toMatchObject(needsLogin);
  expect(await who()).toContain(remedy);
  expect(await client.call('other__any')).toMatchObject(textResult('served'));

  await login('ada');
  await expect.poll(who).toBe('ada');
  await expect.poll(async () => cacheStatus(await client.read('mcp://wiki/me://'))).toBe('hit');
  await expect.poll(() => client.notified('notifications/tools/list_changed')).not.toEqual([]);
  await login('bob');
  await expect.poll(who).toBe('bob');
  const sessionsOf = (user: string) =>
    wiki.upstream.received.flatMap(({ headers }) => (headers!['x-user'] === user && headers!['mcp-session-id']) || []);
  expect(sessionsOf('bob').length > 0).toBe(era === 'legacy');
  expect(sessionsOf('bob').filter((session) => sessionsOf('ada').includes(session))).toEqual([]);

  const { revoked } = provider;
  expect(await run('logout')).toMatchObject({ code: 0, stdout: 'Logged out of wiki.\n', stderr: '' });
  expect(provider.revoked).toBe(revoked + 1);
  await expect.poll(who).toContain(remedy);
  expect(await upstreamStatus(proxy, 'wiki')).toMatchObject(needsLogin);
});

it.each(['by the clock', "by the upstream's word"])(
  'refreshes once for two processes with ten calls each, at expiry %s',
  async (how) => {
    const { serve, login, wiki, stored } = await setUp();
    await login();
    const { grants } = provider;
    const before = grants.length;
    if (how === 'by the clock') {
      const file = JSON.parse(readFileSync(stored(), 'utf8'));
      Object.assign(file.login.tokens, { renewAt: Date.now(), expiresAt: Date.now() });
      writeFileSync(stored(), JSON.stringify(file));
    }
    const proxies = await Promise.all([serve(), serve()]);
    const clients = await Promise.all(proxies.map((proxy) => connect(proxy)));
    if (how !== 'by the clock') wiki.expire();
    const calls = clients.flatMap((client) => Array.from({ length: 10 }, () => client.call('wiki__who')));
    expect((await Promise.all(calls)).map(({ content }) => content[0].text)).toEqual(Array(20).fill('ada'));
    expect(grants.slice(before)).toEqual(['refresh_token']);
    expect(wiki.upstream.requests('initialize')).toHaveLength(2);
  },
);

it.each([{ type: 'sse' }, {}])('logs in to an HTTP+SSE upstream given as %o, and renews mid-session', async (entry) => {
  const { serve, login, wiki } = await setUp(entry, 'legacy', {}, 'sse');
  const proxy = await serve();
  await untilStatus(proxy, 'wiki', { state: 'needs-login' });
  await proxy.stop();
  await login();
  const client = await connect(await serve());
  expect(await client.call('wiki__who')).toEqual(textResult('ada'));

  const before = provider.grants.length;
  wiki.expire();
  expect(await client.call('wiki__who')).toEqual(textResult('ada'));
  expect(provider.grants.slice(before)).toEqual(['refresh_token']);
  expect(wiki.upstream.requests('tools/call')).toHaveLength(2);
  expect(wiki.upstream.requests('initialize')).toHaveLength(1);
});

it.each([{ type: 'sse' }, {}])('uses client credentials for an HTTP+SSE upstream given as %o', async (entry) => {
  const oauth = { grant: 'client_credentials', ...MACHINE };
  const { serve, wiki } = await setUp({ ...entry, oauth }, 'legacy', {}, 'sse');
  const client = await connect(await serve());
  expect(await client.call('wiki__who')).toEqual(textResult('machine'));
  wiki.refuses = () => true;
  await expect(client.call('wiki__who')).rejects.toThrow('it refuses even a new token');
});

it('stores tokens for their owner only, and keeps them out of the log and the status', async () => {
  const { serve, login, wiki, stored, folder } = await setUp({
    oauth: { clientId: 'desk', clientSecret: 'secret-of-the-desk' },
  });
  await login();
  expectMode(folder, 0o700);
  expectMode(stored(), 0o600);
  expect(readFileSync(stored(), 'utf8')).not.toContain('secret-of-the-desk');
  wiki.upstream.handlers['tools/list'] = (_, { headers }) => Promise.reject(new Error(`bad ${headers!.authorization}`));
  const proxy = await serve();
  await proxy.waitForStderr(/listing failed: bad Bearer \[redacted\]/);
  expect((await upstreamStatus(proxy, 'wiki')).problems).toEqual(['tools: listing failed: bad Bearer [redacted]']);
});

it('uses client credentials without a login', async () => {
  const { serve, wiki } = await setUp({ oauth: { grant: 'client_credentials', ...MACHINE } });
  const before = provider.grants.length;
  const client = await connect(await serve());
  expect(await client.call('wiki__who')).toMatchObject(textResult('machine'));
  wiki.expire();
  expect(await client.call('wiki__who')).toMatchObject(textResult('machine'));
  expect(provider.grants.slice(before)).toEqual(['client_credentials', 'client_credentials']);
});

it("lets a configured or a client's Authorization header win", async () => {
  const { login, wiki, env, config } = await setUp();
  await login();
  const headers = { Authorization: 'Bearer a-token-of-its-own' };
  const clients = { own: { token: 'token-of-own', headers: { wiki: headers } }, plain: { token: 'token-of-plain' } };
  const proxy = await startHttpProxy(
    { mcpServers: { ...config.mcpServers, fixed: { url: wiki.url, headers } }, clients },
    { env },
  );
  const as = (name: string) => connect(proxy, { headers: { authorization: `Bearer token-of-${name}` } });
  const [own, plain] = [await as('own'), await as('plain')];
  expect(await plain.readText('mcp://wiki/me://')).toBe('ada');
  await expect(own.read('mcp://wiki/me://')).rejects.toThrow('HTTP 401');
  await expect(plain.read('mcp://fixed/me://')).rejects.toThrow('HTTP 401');
});

it('ignores a callback with another state, and refuses one from another issuer', async () => {
  const { running, back } = await (await setUp()).beginLogin('ada');
  expect((await fetch(`${back.origin}${back.pathname}?code=1&state=another`)).status).toBe(400);
  back.searchParams.set('iss', 'https://other.example');
  await fetch(back);
  expect([(await running.exit).code, running.stderr()]).toEqual([1, expect.stringMatching(/issuer mismatch/i)]);
});

it('hands the page to the browser as one argument, and reports a refusal', async () => {
  requireSystem('posix', 'a shell script as the browser');
  const { run, env } = await setUp();
  const [BROWSER, noted] = [join(env.MCP_FEDERATE_HOME, 'a browser'), join(env.MCP_FEDERATE_HOME, 'page')];
  writeFileSync(noted, '');
  writeFileSync(BROWSER, `#!/bin/sh\nprintf '%s\\n' "$1" > '${noted}'`, { mode: 0o700 });
  provider.user = '';
  const login = run('login', { BROWSER });
  await expect.poll(() => readFileSync(noted, 'utf8')).toMatch(/&code_challenge_method=S256&.*\n/);
  await fetch(await browse(readFileSync(noted, 'utf8')));
  expect(await login).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('the login was refused: access_denied'),
  });
});

it.each([
  ['wikki', 'Did you mean "wiki"?'],
  ['local', 'has no "url"'],
  ['wiki', 'has an Authorization header'],
])('explains why %s cannot be logged in to', async (name, reason) => {
  const mcpServers = {
    wiki: { url: 'http://127.0.0.1:9/mcp', headers: { Authorization: 'Bearer a-token' } },
    local: { command: 'node' },
  };
  const outcome = await runCli(['login', name, '--config', writeConfig({ mcpServers })]);
  expect(outcome).toMatchObject({ code: 2, stderr: expect.stringContaining(reason) });
});
