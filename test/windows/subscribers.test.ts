// An entry that relies on another process's subscription.
import { describe, expect, it } from 'vitest';
import { counter, look } from '../cache/stores/redis/replicas.js';
import { onCleanup, requireProgram, requireSystem } from '../support/index.js';
import { startRedis } from '../support/redis.js';
import { openWindow } from './setup.js';

describe.each(['local', 'Redis'])('with the %s store', (kind) => {
  const redisServer = kind === 'Redis' && requireProgram('redis-server');

  it('ends soon after its subscriber is suspended, also where it was taken over, and stays ended', async () => {
    requireSystem('posix', 'SIGSTOP');
    const { upstream, state } = await counter('modern', { resources: { subscribe: true } });
    const cache = redisServer ? { redis: (await startRedis(redisServer)).url } : {};
    const config = { mcpServers: { s: { ...upstream.entry, cache: { ttl: '1h' } } }, cache };
    const [first, second] = [await openWindow(config), await openWindow(config)];
    await look(second, 'n://running');
    for (const uri of ['n://1', 'n://2', 'n://3']) await look(first, uri);
    first.proxy.child.kill('SIGSTOP');
    onCleanup(() => first.proxy.child.kill('SIGCONT'));
    state.value = 1;
    upstream.updated('n://1');
    await expect.poll(() => look(second, 'n://1'), { timeout: 10_000 }).toBe('1 miss');

    // These two have changed unannounced, as if the update were still waiting to be read.
    first.proxy.child.kill('SIGCONT');
    await look(first, 'n://new');
    expect([await look(second, 'n://2'), await look(first, 'n://3')]).toEqual(['1 miss', '1 miss']);
    expect(await look(second, 'n://new')).toBe('1 hit');
  });
});
