import { beforeEach, expect, it, vi } from 'vitest';
import { Writes } from '../../../dist/cache/invalidation/writes.js';
import { Heartbeat } from '../../../dist/cache/stores/heartbeat.js';
import { tempDir } from '../../support/index.js';
import { localStore } from './local/stores.js';

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['Date', 'setInterval', 'clearInterval'] });
  return () => void vi.useRealTimers();
});

it('a heartbeat goes on while it is needed, and then leaves no timer', async () => {
  const home = tempDir();
  let needed = true;
  const name = new Heartbeat({ store: localStore(home), needed: () => needed, interrupted() {} }).current();
  vi.advanceTimersByTime(60_000);
  expect(await localStore(home).isBeating(name)).toBe(true);
  needed = false;
  vi.advanceTimersByTime(1000);
  expect([await localStore(home).isBeating(name), vi.getTimerCount()]).toEqual([false, 0]);
});

it('a write whose lease ran out during a suspend invalidates again', () => {
  const [written, renew] = [vi.fn(), vi.fn()];
  new Writes(written, renew).begin();
  vi.advanceTimersToNextTimer();
  expect([written.mock.calls.length, renew.mock.calls.length]).toEqual([1, 1]);
  vi.setSystemTime(Date.now() + 100_000);
  vi.advanceTimersToNextTimer();
  expect(written).toHaveBeenCalledTimes(2);
});
