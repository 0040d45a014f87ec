import { expect, it, vi } from 'vitest';
import { onCleanup, requireSystem, startProcess, tempDir, writeConfig } from '../../../support/index.js';
import { localStore, worker } from './stores.js';

it('grants a lock to one holder at a time, also where no entries are kept', () => {
  const home = tempDir();
  const [a, b] = [localStore(home, 0), localStore(home, 0)];
  const release = a.tryLock('key')!;
  expect([a.tryLock('key'), b.tryLock('key')]).toEqual([undefined, undefined]);
  b.tryLock('another key')!();
  release();
  b.tryLock('key')!();
});

it('grants every lock where there can be no store', () => {
  const store = localStore(writeConfig('a file in the place of the folder'));
  expect([store.tryLock('key'), store.tryLock('key')]).toEqual([expect.any(Function), expect.any(Function)]);
});

it('leaves a lock with a holder that renews it', () => {
  vi.useFakeTimers({ toFake: ['Date', 'setInterval', 'clearInterval'] });
  onCleanup(() => vi.useRealTimers());
  const home = tempDir();
  const release = localStore(home).tryLock('key')!;
  vi.advanceTimersByTime(60_000);
  expect(localStore(home).tryLock('key')).toBeUndefined();
  release();
});

it.each(['SIGSTOP', 'SIGKILL'] as const)('takes a lock from a holder three seconds after %s', async (signal) => {
  if (signal === 'SIGSTOP') requireSystem('posix', 'SIGSTOP');
  const home = tempDir();
  const holder = startProcess(worker(home, 'hold', 'key'));
  await holder.waitForStderr(/holding/);
  holder.child.kill(signal);
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3100 });
  onCleanup(() => vi.useRealTimers());
  const release = localStore(home).tryLock('key');
  holder.child.kill('SIGKILL');
  expect(release).toBeTypeOf('function');
  release!();
});
