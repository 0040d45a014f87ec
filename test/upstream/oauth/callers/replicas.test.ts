import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { RedisStore } from '../../../../src/cache/stores/redis/store.js';
import { Log } from '../../../../src/telemetry/log.js';
import { StoredLogins } from '../../../../src/upstream/oauth/callers/stored.js';
import { requireProgram, runCli, type TestClient } from '../../../support/index.js';
import { startRedis } from '../../../support/redis.js';
import { accountOf, as, bearer, enter, linkFor, STATE_SECRET, startTeam, tokenOf, usePeople } from './team.js';

const redisServer = requireProgram('redis-server');
const { open, visit, logIn } = usePeople();
const toolsOf = async (client: TestClient) => (await client.request('tools/list')).tools.map(({ name }: any) => name);
const api = (proxy: { url: string }, path: string, body?: object, caller = 'root') =>
  fetch(new URL(`/api/${path}`, proxy.url), {
    headers: { ...bearer(caller), 'content-type': 'application/json' },
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
  });
const URI = 'mcp://docs/doc://mine';

describe.each(['Redis', 'the home folder'])('two replicas on %s', { timeout: 90_000 }, (store) => {
  const start = async () => {
    const redis = store === 'Redis' ? await startRedis(redisServer) : undefined;
    const team = await startTeam({ redis: redis?.url, era: redis ? 'legacy' : 'modern' });
    const [one, two] = await Promise.all([team.replica(), team.replica()]);
    return { team, redis, one, two };
  };

  it('let each caller act as itself, through a restart and a refresh race', async () => {
    const { team, one, two } = await start();
    const [ann, bob] = [await as('ann', one), await as('bob', two, { era: 'modern' })];
    expect(await toolsOf(ann)).toContain('log_in_to_docs');
    const link = (await linkFor(ann)).replace(new URL(one.url).host, new URL(two.url).host);
    await enter(ann, (await visit(team, link, 'ann@docs')).code);
    await expect.poll(() => ann.notified('notifications/tools/list_changed')).not.toEqual([]);
    expect(await toolsOf(ann)).not.toContain('log_in_to_docs');
    expect(await ann.readText(URI)).toBe('ann@docs');
    await expect(bob.read(URI)).rejects.toThrow('needs your own login');
    await logIn(team, bob, 'bob@docs');

    const everywhere = async (replicas: { url: string }[]) => {
      const pairs = ['ann', 'bob'].flatMap((caller) => replicas.map((replica) => as(caller, replica)));
      const clients = await Promise.all(pairs);
      return async () => {
        const expected = ['ann@docs', 'ann@docs', 'bob@docs', 'bob@docs'];
        expect(await Promise.all(clients.map((client) => client.readText(URI)))).toEqual(expected);
        expect(await Promise.all(clients.map(accountOf))).toEqual(expected);
      };
    };
    const check = await everywhere([one, two]);
    await check();
    for (let round = 1; round <= 3; round++) {
      team.docs.expire();
      await check();
      expect(team.provider.grants.filter((grant) => grant === 'refresh_token')).toHaveLength(2 * round);
    }

    for (const { child } of [one, two]) child.kill('SIGKILL');
    team.docs.expire();
    await (
      await everywhere(await Promise.all([team.replica(), team.replica()]))
    )();
    expect(team.provider.revoked).toBe(0);
  });

  it('list and revoke logins, and show no token', async () => {
    const { team, redis, one, two } = await start();
    const [ann, annOnTwo, bob] = [await as('ann', one), await as('ann', two), await as('bob', one)];
    await logIn(team, ann, 'ann@docs');
    await logIn(team, bob, 'bob@docs');
    expect([await annOnTwo.readText(URI), await bob.readText(URI)]).toEqual(['ann@docs', 'bob@docs']);
    const found = JSON.stringify(await bob.call('find_resources', { query: 'docs' }));
    expect([found.includes('bob@docs'), found.includes('ann@docs')]).toEqual([true, false]);
    const cli = (...args: string[]) => runCli([...args, '--config', one.configPath], { env: team.env() });

    const logins = ['ann', 'bob'].map((caller) => ({ server: 'docs', caller, since: expect.any(Number) }));
    expect(await (await api(two, 'logins')).json()).toEqual({ logins });
    expect(JSON.parse((await cli('logins', '--json')).stdout)).toEqual({ logins });
    const status = (await runCli(['status', '--url', two.url, '--token', tokenOf('root'), '--json'])).stdout;
    expect(JSON.parse(status)).toMatchObject({ logins, upstreams: [{ health: 'healthy' }] });
    const { page } = await open('/', two, { extraHTTPHeaders: bearer('root') });
    await page.getByRole('button', { name: 'docs', exact: true }).click();
    expect(await page.getByRole('list', { name: 'Logins to docs' }).innerText()).toMatch(/^ann .*\nbob /);

    const stored = redis
      ? await redis.send(`EVAL "return redis.call('HVALS', redis.call('KEYS', '*-tokens')[1])" 0`)
      : readdirSync(join(team.home, 'callers'), { recursive: true, withFileTypes: true })
          .filter((entry) => entry.isFile())
          .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'utf8'))
          .join();
    expect(stored.length).toBeGreaterThan(1000);
    const shown = [stored, status, await page.content()].join();
    for (const token of team.docs.tokens) expect(shown).not.toContain(token.slice(-40));

    expect((await api(one, 'logins', undefined, 'bob')).status).toBe(403);
    expect((await api(one, 'logout', { server: 'docs', caller: 'ann' }, 'bob')).status).toBe(403);
    expect(await (await api(one, 'logout', { server: 'docs', caller: 'ann' })).json()).toEqual({ revoked: 1 });
    await expect(annOnTwo.read(URI)).rejects.toThrow('needs your own login');
    expect(await bob.readText(URI)).toBe('bob@docs');
    const changes = () => bob.notified('notifications/tools/list_changed').length;
    const before = changes();
    expect((await cli('logout', 'docs', '--caller', 'bob')).stdout).toContain('Logged bob out of docs');
    await expect.poll(changes, { timeout: 10_000 }).toBeGreaterThan(before);
    await expect(bob.read(URI)).rejects.toThrow('needs your own login');
    expect(team.provider.revoked).toBe(2);

    await logIn(team, ann, 'another account');
    expect(await annOnTwo.readText(URI)).toBe('another account');
    expect((await cli('login', 'docs')).stderr).toContain('the operator has no login there');
  });
});

describe('Redis', { timeout: 60_000 }, () => {
  const start = async () => {
    const redis = await startRedis(redisServer);
    const team = await startTeam({ redis: redis.url });
    const proxy = await team.replica();
    const ann = await as('ann', proxy);
    await logIn(team, ann, 'ann@docs');
    expect(await ann.readText(URI)).toBe('ann@docs');
    return { redis, team, proxy, ann };
  };

  it('costs a new login when it is flushed', async () => {
    const { redis, team, ann } = await start();
    await redis.send('FLUSHALL');
    await logIn(team, ann, 'ann@docs');
    expect(await accountOf(ann)).toBe('ann@docs');
  });

  it('is not needed for a token that a replica holds', async () => {
    const { redis, proxy, ann } = await start();
    await redis.kill();
    expect(await accountOf(ann)).toBe('ann@docs');
    await expect(accountOf(await as('bob', proxy))).rejects.toThrow('Redis, which holds the logins, is unreachable');
  });

  it('gets a rotated token that it refused at first', async () => {
    const { redis, team, proxy, ann } = await start();
    const refuseWrites = () => execFileSync('redis-cli', ['-p', `${redis.port}`, 'ACL', 'SETUSER', 'default', '-hset']);
    team.provider.oidc.once('grant.success', refuseWrites);
    team.docs.expire();
    const account = accountOf(ann);
    await expect.poll(() => proxy.stderr(), { timeout: 10_000 }).toContain('renewed login is not saved yet');
    await redis.send('ACL SETUSER default +hset');
    expect(await account).toBe('ann@docs');
    team.docs.expire();
    expect(await accountOf(await as('ann', await team.replica()))).toBe('ann@docs');
  });

  it('is asked for one field on a hit, with 1,000 callers logged in', async () => {
    const { redis, team, proxy, ann } = await start();
    const log = new Log(() => {});
    const store = new RedisStore(redis.url, log);
    const endpoint = { type: 'auto' as const, url: team.docs.url, headers: {} };
    const stored = new StoredLogins({ name: 'docs', endpoint, secret: STATE_SECRET, records: store.records, log });
    const login = { id: '', issuer: team.provider.url, tokens: { access: 'unused' } };
    await Promise.all(Array.from({ length: 999 }, (_, at) => stored.attach(stored.slotOf(`${at}`), `${at}`, login)));
    await store.close();
    expect(((await (await api(proxy, 'logins')).json()) as any).logins).toHaveLength(1000);
    const reads = team.docs.upstream.requests('resources/read').length;
    await redis.send('CONFIG RESETSTAT');
    for (let hit = 0; hit < 20; hit++) await ann.read(URI);
    expect(team.docs.upstream.requests('resources/read')).toHaveLength(reads);
    const stats = await redis.send('INFO commandstats');
    expect(stats).not.toMatch(/cmdstat_(scan|hscan|keys|hgetall)/);
    // The sweep may add one.
    expect(Number(/cmdstat_hget:calls=(\d+)/.exec(stats)![1])).toBeLessThanOrEqual(21);
  });
});

it("gives a caller whose login is dead a link, and keeps the server's health", { timeout: 60_000 }, async () => {
  const team = await startTeam();
  const proxy = await team.replica();
  const health = async () => ((await (await api(proxy, 'status')).json()) as any).upstreams[0].health;
  expect(await health()).toBe('healthy');
  const [ann, bob] = [await as('ann', proxy), await as('bob', proxy)];
  let grant: any;
  team.provider.oidc.once('grant.saved', (saved: unknown) => (grant = saved));
  await logIn(team, ann, 'ann@docs');
  await accountOf(ann);
  await grant.destroy();
  team.docs.expire();
  await logIn(team, bob, 'bob@docs');
  expect(await linkFor(ann)).toContain('/login?ticket=');
  expect(await health()).toBe('healthy');
  expect(await accountOf(bob)).toBe('bob@docs');
  team.docs.refuses = () => true;
  await expect(accountOf(bob)).rejects.toThrow('call the tool log_in_to_docs');
  expect(await health()).toBe('healthy');
});
