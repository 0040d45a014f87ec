import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { onCleanup, requireSystem, runProcess, startProcess, tempDir } from '../../../support/index.js';
import { filesIn, follow, HOUR, localStore, MIB, tree, worker } from './stores.js';

const folderIn = (home: string) => join(home, 'store-v1');
const segmentsIn = (home: string) => filesIn(join(folderIn(home), 'journal'));

function setWritable(folder: string, writable: boolean) {
  for (const { path, stats } of tree(folder)) fs.chmodSync(path, (stats.mode & 0o500) | (writable ? 0o200 : 0));
}

describe('the journal of the local store', () => {
  it('touches nothing until it is used, and writes one line for a turn', async () => {
    const home = tempDir();
    const { journal, records } = follow(localStore(home));
    expect(fs.readdirSync(home)).toEqual([]);
    await Promise.all(['a', 'b', 'a'].map((record) => journal.publish(record)));
    expect(await records()).toEqual(['b', 'a']);
    expect(fs.readFileSync(segmentsIn(home)[0]!, 'utf8').trim().split('\n')).toHaveLength(2);
  });

  it('broadcasts to readers with a lease, also to later ones', async () => {
    const home = tempDir();
    const [store, read] = [localStore(home), vi.fn()];
    const early = follow(store);
    await early.records();
    await localStore(home).broadcast('purge');
    store.catchUp([store.journal('callers', { restart() {}, read })]);
    expect([await early.records(), await follow(store, 'late').records()]).toEqual([['purge'], ['purge']]);
    expect(read).not.toHaveBeenCalled();
  });

  it('loses no record across rotations while processes start at once and some are killed', async () => {
    const home = tempDir();
    const writers = [0, 1, 2, 3, 4, 5].map((name) => startProcess(worker(home, 'publish', name, 400, 500)));
    for (const { child } of writers.slice(0, 2)) child.stdout.once('data', () => child.kill('SIGKILL'));
    const live = follow(localStore(home));
    const reading = setInterval(live.records, 1);
    await Promise.all(writers.map(({ exit }) => exit));
    clearInterval(reading);

    const late = follow(localStore(home));
    const records = await late.records();
    await live.records();
    expect(live.state.read).toEqual(late.state.read);
    expect(writers.map((writer) => writer.stderr()).join('')).toBe('');
    // A kill in the middle of a write may end the epoch. Short of that, everything is there, once and in order.
    for (const [name, writer] of writers.entries()) {
      const numbers = records.filter((record) => record.name === `${name}`).map(({ n }) => n);
      const from = live.state.restarts === 1 ? 0 : numbers[0];
      expect(numbers).toEqual(numbers.map((_, at) => from + at));
      expect(numbers.at(-1) ?? (from === 0 ? -1 : Infinity)).toBeGreaterThanOrEqual(
        writer.stdout().split('\n').length - 2,
      );
    }
  });

  it('keeps a bounded history, and restarts a reader that fell behind it', async () => {
    const home = tempDir();
    const [idle, holder] = [follow(localStore(home)), follow(localStore(home))];
    await idle.records();
    const { stamp } = idle.journal;
    holder.state.lease = HOUR;
    await holder.journal.renewLease();
    await runProcess(worker(home, 'publish', 'a', 60, 100_000));
    expect((await idle.records()).at(-1).n).toBe(59);
    expect(idle.state.start).toBeGreaterThan(stamp.position);
    expect(idle.journal.stamp.epoch).toBe(stamp.epoch);
    expect(segmentsIn(home).reduce((sum, path) => sum + fs.statSync(path).size, 0)).toBeLessThan(3 * MIB);
    await expect.poll(idle.leased).toBe(true);
  });

  it("knows a killed process's lease", async () => {
    const home = tempDir();
    const holder = startProcess(worker(home, 'hold', 'key'));
    await holder.waitForStderr(/holding/);
    await holder.stop('SIGKILL');
    expect(await follow(localStore(home)).leased()).toBe(true);
  });

  type Harm = (segment: string, folder: string) => void;
  const replace = (path: string, make: () => void) => (fs.rmSync(path, { recursive: true }), make());
  const harms: Record<string, Harm> = {
    emptied: (segment) => fs.truncateSync(segment),
    'cut short': (segment) => fs.truncateSync(segment, fs.statSync(segment).size - 3),
    overwritten: (segment) => fs.writeFileSync(segment, 'x'.repeat(fs.statSync(segment).size)),
    'left with a torn record': (segment) => fs.appendFileSync(segment, '\tname author {"cause":'),
    deleted: (segment) => fs.rmSync(segment),
    'deleted with its folder': (_, folder) => fs.rmSync(folder, { recursive: true }),
    'replaced by a copy': (_, folder) => {
      fs.renameSync(folder, `${folder}.old`);
      fs.cpSync(`${folder}.old`, folder, { recursive: true });
    },
    'replaced by a folder': (segment) => replace(segment, () => fs.mkdirSync(segment)),
    'replaced by a file': (_, folder) =>
      replace(join(folder, 'journal'), () => fs.writeFileSync(join(folder, 'journal'), '')),
  };

  it.each(Object.keys(harms))('begins a new epoch when %s', async (harm) => {
    const home = tempDir();
    const stores = [localStore(home), localStore(home), localStore(home)] as const;
    const [reader, holder, newcomer] = [follow(stores[0]), follow(stores[1]), follow(stores[2])];
    holder.state.lease = HOUR;
    await Promise.all([holder.journal.publish('before'), holder.journal.renewLease()]);
    expect(await reader.records()).toEqual(['before']);
    const { epoch } = reader.journal.stamp;

    harms[harm]!(segmentsIn(home)[0]!, folderIn(home));
    await newcomer.journal.publish('after');
    expect(await reader.records()).toEqual(['after']);
    expect(reader.journal.stamp.epoch).not.toBe(epoch);
    await expect.poll(reader.leased).toBe(true);
    expect(stores.flatMap(({ logged }) => logged)).toEqual([]);
  });

  it('does not publish into a file that was just deleted', async () => {
    const home = tempDir();
    const [writer, newcomer] = [follow(localStore(home)), follow(localStore(home))];
    await writer.records();
    fs.rmSync(folderIn(home), { recursive: true });
    await newcomer.records();
    await writer.journal.publish('after');
    expect(await newcomer.records()).toEqual(['after']);
  });

  it('begins a new epoch after a reboot, which may have lost the last records', async () => {
    const home = tempDir();
    await follow(localStore(home)).journal.publish('before');
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 1e6 });
    onCleanup(() => vi.useRealTimers());
    // A clock that is set forward is no reboot.
    expect(await follow(localStore(home)).records()).toEqual(['before']);
    const clock = vi.spyOn(performance, 'now').mockReturnValue(1e12);
    onCleanup(() => clock.mockRestore());
    expect(await follow(localStore(home)).records()).toEqual([]);
  });

  it('is down while it is read-only, says so once, and recovers in a new epoch', async () => {
    requireSystem('posix', 'read-only folders');
    const home = tempDir();
    const [a, b] = [localStore(home), localStore(home)];
    const [writer, reader] = [follow(a), follow(b)];
    await writer.journal.publish('before');
    await reader.records();
    setWritable(home, false);
    await expect.poll(() => writer.journal.publish('lost').then(() => a.up)).toBe(false);
    a.writeDocument('catalog', Buffer.from('x'), []);
    expect([await reader.records(), b.up, localStore(home).up]).toEqual([[], false, false]);

    setWritable(home, true);
    await expect.poll(() => a.up && b.up).toBe(true);
    await writer.journal.publish('after');
    expect(await reader.records()).toEqual(['after']);
    expect(a.logged).toEqual([
      expect.stringMatching(/reads bypass the cache: .* is read-only. Make it writable, or set MCP_FEDERATE_HOME/),
      expect.stringContaining('can be used again'),
    ]);
  });

  it('restarts the others when a process has no room to publish', async () => {
    requireSystem('posix', 'ulimit');
    const home = tempDir();
    const reader = follow(localStore(home));
    await reader.journal.publish('before');
    const { command, args } = worker(home, 'publish', 'a', 3, 10);
    const limited = ['-c', 'ulimit -f 0; exec "$@"', 'sh', command, ...args];
    const { code, stderr } = await runProcess({ command: 'sh', args: limited });
    expect([code, stderr]).toEqual([0, expect.stringMatching(/^[^\n]*EFBIG.*Free some disk space[^\n]*\n$/)]);
    expect([await reader.records(), reader.state.restarts]).toEqual([[], 2]);
    expect(fs.readdirSync(join(folderIn(home), 'tmp'))).toEqual([]);
  });

  it('stays up on its own in a home that was never writable, until another process has a store there', async () => {
    requireSystem('posix', 'read-only folders');
    const home = tempDir();
    setWritable(home, false);
    const store = localStore(home);
    const alone = follow(store);
    store.writeDocument('catalog', Buffer.from('x'), []);
    await alone.journal.publish('own');
    expect([store.up, store.holdsEntries, await alone.records()]).toEqual([true, false, ['own']]);
    expect(store.logged).toEqual([expect.stringContaining("other proxies' writes go unnoticed")]);
    expect(fs.readdirSync(home)).toEqual([]);

    setWritable(home, true);
    await follow(localStore(home)).journal.publish('shared');
    expect(await alone.records()).toEqual(['shared']);
  });
});
