import { randomBytes } from 'node:crypto';
import { describe, expect, it, vi } from 'vitest';
import { RedisStore } from '../../../../dist/cache/stores/redis/store.js';
import { covers, type SharedStore } from '../../../../dist/cache/stores/shared-store.js';
import { Cancellation } from '../../../../dist/protocol/cancellation.js';
import { Log } from '../../../../dist/telemetry/log.js';
import { onCleanup, requireProgram, tempDir } from '../../../support/index.js';
import { startRedis } from '../../../support/redis.js';
import { follow, HOUR, localStore, MIB } from './stores.js';

describe.each(['local', 'Redis'])('the %s store', (kind) => {
  const redisServer = kind === 'Redis' && requireProgram('redis-server');

  async function twoStores(): Promise<[SharedStore, SharedStore]> {
    const place = redisServer ? (await startRedis(redisServer)).url : tempDir();
    const open = () => (redisServer ? new RedisStore(place, new Log(() => {})) : localStore(place));
    const [a, b] = [open(), open()];
    onCleanup(() => Promise.all([a.close(), b.close()]));
    await expect.poll(() => a.up && b.up).toBe(true);
    return [a, b];
  }

  it('gives every reader of a name the same records at the same positions, also a later one', async () => {
    const [a, b] = await twoStores();
    const [first, second, other] = [follow(a), follow(b), follow(b, 'other')];
    const records = [{ uri: 'note://ü\t\n😀 \ud800' }, 'two', { three: 3 }];
    await first.journal.publish(records[0]);
    const { stamp } = first.journal;
    await Promise.all([second.journal.publish(records[1]), second.journal.publish(records[2])]);
    const late = follow(a);
    for (const reader of [first, second, late]) expect(await reader.records()).toEqual(records);
    expect(await other.records()).toEqual([]);

    expect(first.state.read.map(({ own }) => own)).toEqual([true, false, false]);
    const positions = first.state.read.map(({ position }) => position);
    expect(late.state.read.map(({ position }) => position)).toEqual(positions);
    expect(positions.map((position) => position > stamp.position)).toEqual([false, true, true]);
    expect(positions[2]).toBeGreaterThan(positions[1]!);
    expect(covers(late.journal.stamp, stamp)).toBe(true);
    expect(late.state.start).toBeLessThanOrEqual(stamp.position);
  });

  it('shows a lease to the others only, until it is given up or runs out', async () => {
    const [a, b] = await twoStores();
    const [holder, other] = [follow(a), follow(b)];
    const hold = (ms: number) => ((holder.state.lease = ms), holder.journal.renewLease());
    await hold(HOUR);
    expect([await holder.leased(), await other.leased(), await follow(b, 'x').leased()]).toEqual([false, true, false]);
    await hold(0);
    expect(await other.leased()).toBe(false);
    await hold(HOUR);
    await hold(30);
    await expect.poll(other.leased).toBe(false);
  });

  it('shares entries until they expire or are deleted', async () => {
    const [a, b] = await twoStores();
    for (const bytes of [Buffer.from('\n'), randomBytes(MIB)]) {
      await a.put('key', bytes, HOUR, []);
      const found = await b.get('key');
      expect(found?.bytes.equals(bytes)).toBe(true);
      expect(found?.ttlMs).toBeGreaterThan(HOUR - 60_000);
      expect(found?.ttlMs).toBeLessThanOrEqual(HOUR);
    }
    b.delete('key');
    await a.put('brief', Buffer.from('x'), 30, []);
    await expect.poll(() => Promise.all([a.get('key'), b.get('brief')])).toEqual([undefined, undefined]);
  });

  it('shows a heartbeat until it is ended or stays away', async () => {
    const [a, b] = await twoStores();
    const beating = () => Promise.all(['ended', 'silent'].map((name) => b.isBeating(name)));
    a.beat('ended');
    a.beat('silent');
    a.endBeats('ended');
    await expect.poll(beating).toEqual([false, true]);
    await expect.poll(beating, { timeout: 10_000 }).toEqual([false, false]);
  });

  it('lets one fetch while the other waits, or gives up', async () => {
    const [a, b] = await twoStores();
    const endTurn = await a.claim('key', new Cancellation());
    const waiting = b.claim('key', new Cancellation()).then(() => b.get('key'));
    (await b.claim('another key', new Cancellation()))();
    const cancellation = new Cancellation();
    const impatient = b.claim('key', cancellation);
    cancellation.cancel();
    await impatient;
    await a.put('key', Buffer.from('fetched'), HOUR, []);
    endTurn();
    expect(String((await waiting)?.bytes)).toBe('fetched');
  });

  it('lets the other fetch too after five seconds, although the first still holds its claim', async () => {
    const [a, b] = await twoStores();
    const endTurn = await a.claim('key', new Cancellation());
    const now = performance.now.bind(performance);
    let ahead = 0;
    const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + ahead);
    const hurry = setInterval(() => (ahead += 250), 10);
    onCleanup(() => (clearInterval(hurry), clock.mockRestore(), endTurn()));
    const began = performance.now();
    await b.claim('key', new Cancellation());
    expect(performance.now() - began).toBeGreaterThanOrEqual(5000);
  });
});
