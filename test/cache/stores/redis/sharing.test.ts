import { once } from 'node:events';
import { connect as connectTcp, createServer, type AddressInfo, type Socket } from 'node:net';
import { describe, expect, it } from 'vitest';
import {
  connect,
  gate,
  onCleanup,
  rawHttp,
  requireProgram,
  requireSystem,
  startHttpProxy,
  textResult,
} from '../../../support/index.js';
import { startRedis } from '../../../support/redis.js';
import { counter, look, replica, replicaConfig } from './replicas.js';

const redisServer = requireProgram('redis-server');

async function pair(era?: 'legacy', capabilities?: object, entry = {}) {
  const [redis, server] = await Promise.all([startRedis(redisServer), counter(era, capabilities)]);
  const start = (more = {}, url = redis.url) => replica({ ...server.upstream.entry, ...entry, ...more }, url);
  const [a, b] = await Promise.all([start(), start()]);
  return { ...server, redis, a, b, start };
}

describe('replicas', () => {
  it('share entries, writes and purges, and a new one starts warm', async () => {
    requireSystem('posix', 'a shutdown by SIGTERM');
    const { a, b, start, reads, redis } = await pair(undefined, { resources: { listChanged: true }, tools: {} });
    expect([await a.look(), await b.look(), await b.look()]).toEqual(['0 miss', '0 hit', '0 hit']);
    await a.raise();
    expect([await b.look(), await a.look()]).toEqual(['1 miss', '1 hit']);
    await rawHttp(new URL('/api/purge', b.proxy.url), { body: { glob: 'mcp://s/n://*' } });
    expect(await a.look()).toBe('1 miss');
    for (const { proxy } of [a, b]) proxy.child.kill();
    await Promise.all([a.proxy.exit, b.proxy.exit]);
    expect(await (await start()).look()).toBe('1 hit');
    expect(reads()).toBe(3);
    expect((await redis.send('KEYS *')).match(/^mcp-federate:v1:\w+/gm)?.toSorted()).toEqual([
      'mcp-federate:v1:entry',
      'mcp-federate:v1:journal',
    ]);
  });

  it('store nothing while a write through another is running, or may be', async () => {
    const { a, b, upstream } = await pair();
    await b.look();
    const { open, opened } = gate();
    upstream.handlers['tools/call'] = () => opened.then(() => textResult('late'));
    const abort = new AbortController();
    a.client.call('s__raise', {}, abort).catch(() => {});
    await expect.poll(() => upstream.requests('tools/call')).toHaveLength(1);
    expect([await b.look(), await b.look()]).toEqual(['0 bypass', '0 bypass']);
    abort.abort();
    await expect.poll(() => upstream.requests('tools/call')[0]?.cancelled).toBe(true);
    open();
    await a.look();
    expect([await b.look(), await b.look()]).toEqual(['0 bypass', '0 bypass']);
  });

  it('end the shared copy of an updated resource, and no other, before a subscriber hears of it', async () => {
    const { a, b, upstream, state } = await pair(undefined, { resources: { subscribe: true } });
    await a.client.subscribe('mcp://s/n://1');
    for (const uri of ['n://1', 'n://2']) await a.look(uri);
    state.value = 7;
    upstream.updated('n://1');
    await expect.poll(() => a.client.notified('notifications/resources/updated'), { interval: 1 }).toHaveLength(1);
    expect([await b.look('n://1'), await b.look('n://2')]).toEqual(['7 miss', '0 hit']);
  });

  it('withdraw, when they stop, the shared entries whose updates only they would have heard', async () => {
    requireSystem('posix', 'a shutdown by SIGTERM');
    const { a, b, state, upstream } = await pair(undefined, { resources: { subscribe: true, listChanged: true } });
    expect([await a.look('n://1'), await b.look('n://2')]).toEqual(['0 miss', '0 miss']);
    await a.proxy.stop();
    state.value = 7;
    upstream.updated('n://1');
    expect([await b.look('n://1'), await b.look('n://2')]).toEqual(['7 miss', '0 hit']);
  });

  it("share a legacy upstream's entries, and pass on writes", async () => {
    const { a, b } = await pair('legacy');
    expect([await a.look(), await b.look()]).toEqual(['0 miss', '0 hit']);
    await a.raise();
    expect(await b.look()).toBe('1 miss');
  });

  it('never mix configs with different credentials, nor callers', async () => {
    const { a, start, upstream, redis } = await pair();
    const other = await start({ headers: { authorization: 'Bearer another-account' } });
    expect([await a.look(), await other.look()]).toEqual(['0 miss', '0 miss']);

    const clients = { one: { token: 'token-of-one' }, two: { token: 'token-of-two' } };
    const proxies = await Promise.all(
      [1, 2].map(() => startHttpProxy({ ...replicaConfig(upstream.entry, redis.url), clients })),
    );
    const as = async (name: string, at: number) =>
      look(await connect(proxies[at]!, { era: 'modern', headers: { authorization: `Bearer token-of-${name}` } }));
    expect([await as('one', 0), await as('two', 1), await as('one', 1)]).toEqual(['0 miss', '0 miss', '0 hit']);
  });

  it('read for themselves when the one that was reading dies', async () => {
    const { a, b, upstream, reads } = await pair();
    const answer = upstream.handlers['resources/read']!;
    upstream.handlers['resources/read'] = (...request) => (reads() === 1 ? new Promise(() => {}) : answer(...request));
    a.look().catch(() => {});
    await expect.poll(reads).toBe(1);
    const waiting = b.look();
    a.proxy.child.kill('SIGKILL');
    expect(await waiting).toBe('0 miss');
  });
});

describe('without Redis', () => {
  it('requests bypass the cache, and a restored snapshot revives nothing', async () => {
    const { a, b, redis } = await pair();
    await a.look();
    await b.look();
    await redis.send('SAVE');
    await redis.kill();
    await a.raise();
    expect([await b.look(), await b.look()]).toEqual(['1 bypass', '1 bypass']);
    await redis.start();
    const answers = new Set<string>();
    await expect.poll(async () => answers.add(await b.look())).toContain('1 hit');
    expect([...answers].filter((answer) => answer.startsWith('0'))).toEqual([]);
  });

  it('a snapshot restored while every replica was stopped revives nothing', async () => {
    requireSystem('posix', 'a shutdown by SIGTERM');
    const { a, b, redis, start } = await pair();
    await a.look();
    await redis.send('SAVE');
    await a.raise();
    for (const { proxy } of [a, b]) proxy.child.kill();
    await Promise.all([a.proxy.exit, b.proxy.exit, redis.kill()]);
    await redis.start();
    expect(await (await start()).look()).toMatch(/^1 /);
  });

  it('a Redis that hangs counts as gone', async () => {
    requireSystem('posix', 'SIGSTOP');
    const { a, redis } = await pair();
    await a.look();
    redis.signal('SIGSTOP');
    onCleanup(() => redis.signal('SIGCONT'));
    expect(await a.look()).toBe('0 bypass');
    redis.signal('SIGCONT');
    await expect.poll(a.look).toBe('0 hit');
  });

  it("a replica's own pause does not count as an outage", async () => {
    requireSystem('posix', 'SIGUSR2');
    const { a, redis, upstream } = await pair();
    await a.look();
    const env = { NODE_OPTIONS: `--import ${new URL('pausing.mjs', import.meta.url).href}` };
    const proxy = await startHttpProxy(replicaConfig(upstream.entry, redis.url), { env });
    const client = await connect(proxy, { era: 'modern' });
    expect(await look(client)).toBe('0 hit');
    proxy.child.kill('SIGUSR2');
    await expect.poll(() => proxy.stderr()).toContain('armed');
    expect([await look(client), await a.look()]).toEqual(['0 hit', '0 hit']);
    await expect.poll(() => proxy.stderr()).toContain('paused');
  });

  it('a write through a replica that was cut off reaches the others when it is back', async () => {
    const { b, redis, start } = await pair();
    const sockets: Socket[] = [];
    let cut = false;
    const relay = createServer((socket) => {
      if (cut) return void socket.destroy();
      const onward = connectTcp(redis.port, '127.0.0.1');
      for (const end of [socket, onward]) sockets.push(end.on('error', () => {}));
      socket.pipe(onward).pipe(socket);
    });
    await once(relay.listen(0, '127.0.0.1'), 'listening');
    onCleanup(() => relay.close());
    const island = await start({}, `redis://:a-redis-password@127.0.0.1:${(relay.address() as AddressInfo).port}`);
    expect([await b.look(), await island.look()]).toEqual(['0 miss', '0 hit']);
    cut = true;
    for (const socket of sockets) socket.destroy();
    await island.raise();
    expect(await island.look()).toBe('1 bypass');
    cut = false;
    await expect.poll(b.look).toMatch(/^1 /);
    expect(island.proxy.stderr()).toContain('Redis is unreachable');
    expect(island.proxy.stderr()).not.toContain('a-redis-password');
  });
});
