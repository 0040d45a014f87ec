import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { Cancellation } from '../../../../dist/protocol/cancellation.js';
import { expectMode, onCleanup, runProcess, tempDir } from '../../../support/index.js';
import { filesIn, HOUR, localStore, MIB, tree, worker } from './stores.js';

const storedFiles = (home: string) => filesIn(home).filter((path) => /[\da-f]{32}$/.test(path));
const diskUse = (home: string) => tree(home).reduce((sum, { stats }) => sum + stats.blocks * 512, 0);

describe('the files of the local store', () => {
  it('are for the owner only, show neither key nor bytes, and are a miss when damaged', async () => {
    const home = join(tempDir(), 'new');
    const store = localStore(home);
    const secret = Buffer.from('hunter2');
    await store.put('hunter2', secret, HOUR, ['label']);
    store.writeDocument('hunter2', secret, ['label']);
    (await store.claim('hunter2', new Cancellation()))();
    const read = async () => [(await store.get('hunter2'))?.bytes, localStore(home).readDocument('hunter2')];
    expect(await read()).toEqual([secret, secret]);
    for (const { path, stats } of tree(home)) {
      expectMode(path, stats.isFile() ? 0o600 : 0o700);
      expect(path + (stats.isFile() ? fs.readFileSync(path, 'latin1') : '')).not.toContain('hunter2');
    }

    const originals = storedFiles(home).map((path) => [path, fs.readFileSync(path, 'latin1')] as const);
    const harms = [() => '', (text: string) => text.slice(0, -1), (text: string) => text.replace('label', 'lapel')];
    for (const harm of harms) {
      for (const [path, text] of originals) fs.writeFileSync(path, harm(text), 'latin1');
      expect(await read()).toEqual([undefined, undefined]);
    }
  });

  it('are removed by label', async () => {
    const home = tempDir();
    const store = localStore(home);
    expect(await store.remove(() => true, { documents: true })).toBe(0);
    for (const key of ['a', 'b']) {
      await store.put(key, Buffer.from(key), HOUR, ['long'.repeat(2000), key]);
      store.writeDocument(key, Buffer.from(key), [key]);
    }
    const left = async () => [
      await store.get('a'),
      await store.get('b'),
      store.readDocument('a'),
      store.readDocument('b'),
    ];
    expect(await localStore(home, 0).remove((label) => label === 'a', { documents: false })).toBe(1);
    expect((await left()).map(Boolean)).toEqual([false, true, true, true]);
    expect(await store.remove((label) => label === 'b', { documents: true })).toBe(1);
    expect((await left()).map(Boolean)).toEqual([false, false, true, false]);
  });

  it('hold no entries with a bound of 0', async () => {
    const home = tempDir();
    const store = localStore(home, 0);
    await store.put('key', Buffer.from('x'), HOUR, []);
    expect([store.holdsEntries, fs.readdirSync(home)]).toEqual([false, []]);
    store.resize(MIB);
    await store.put('key', Buffer.from('x'), HOUR, []);
    expect(await store.get('key')).toBeDefined();
    store.resize(0);
    expect(await store.get('key')).toBeUndefined();
  });

  it('do not outlast their time when the clock is set back', async () => {
    const store = localStore(tempDir());
    vi.useFakeTimers({ toFake: ['Date'] });
    onCleanup(() => vi.useRealTimers());
    await store.put('brief', Buffer.from('x'), 30, []);
    await store.put('long', Buffer.from('x'), HOUR, []);
    await expect.poll(() => store.get('brief')).toBeUndefined();
    vi.setSystemTime(Date.now() - HOUR);
    expect(await store.get('long')).toBeUndefined();
  });

  it('stay within the bound while several processes write ten times as much', async () => {
    const [home, maxBytes] = [tempDir(), 2 * MIB];
    const sizes = [100, 5000, 20_000, 60_000];
    const writers = sizes.map((bytes) => runProcess(worker(home, 'put', `${bytes}-`, 250, bytes, maxBytes)));
    const ends = await Promise.all(writers);
    expect(ends.map(({ code, stderr }) => [code, stderr])).toEqual(sizes.map(() => [0, '']));
    expect(diskUse(home)).toBeLessThanOrEqual(maxBytes);
    expect(diskUse(home)).toBeGreaterThan(maxBytes / 4);
    localStore(home, maxBytes).resize(maxBytes / 8);
    await expect.poll(() => diskUse(home)).toBeLessThanOrEqual(maxBytes / 8);
  });

  it('go oldest first, along with what has expired and what a killed writer left', async () => {
    const home = tempDir();
    const store = localStore(home, MIB);
    const put = (key: string, ttlMs = HOUR) => store.put(key, Buffer.alloc(20_000), ttlMs, []);
    await put('oldest');
    const { stdout: deadPid } = await runProcess({
      command: process.execPath,
      args: ['-e', 'fs.writeSync(1, `${process.pid}`)'],
    });
    const leftover = join(home, 'store-v1', 'tmp', `${deadPid}-x`);
    fs.writeFileSync(leftover, 'half');
    for (let n = 0; n < 100; n++) {
      await put(`${n}`);
      expect(diskUse(home)).toBeLessThanOrEqual(MIB);
    }
    expect([await store.get('oldest'), fs.existsSync(leftover)]).toEqual([undefined, false]);
    expect(await store.get('99')).toBeDefined();

    await store.close();
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 2 * HOUR });
    onCleanup(() => vi.useRealTimers());
    await localStore(home).put('next', Buffer.from('x'), HOUR, []);
    await expect.poll(() => storedFiles(home).length).toBe(1);
  });
});
