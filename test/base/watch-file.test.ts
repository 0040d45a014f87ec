import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { watchFile } from '../../src/base/watch-file.js';
import { onCleanup, requireSystem, tempDir } from '../support/index.js';

it('sees a file appear, change and go by events, and a symlink swapped further up by its poll', async () => {
  requireSystem('posix', 'symbolic links');
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onCleanup(() => vi.useRealTimers());
  const root = tempDir();
  const at = (path: string) => join(root, path);
  const link = (target: string, path: string) => {
    symlinkSync(at(target), at('new'));
    renameSync(at('new'), at(path));
  };
  const changed = vi.fn();
  onCleanup(watchFile(at('current/etc/config'), changed));
  const changes = [
    () => {
      for (const folder of ['one/etc', 'two/etc', 'elsewhere']) mkdirSync(at(folder), { recursive: true });
      for (const file of ['one/etc/config', 'two/etc/config', 'elsewhere/target']) writeFileSync(at(file), file);
      link('one', 'current');
    },
    () => link('elsewhere/target', 'one/etc/config'),
    () => writeFileSync(at('elsewhere/target'), 'edited behind the symlink'),
    () => {
      link('two', 'current');
      vi.advanceTimersToNextTimer();
    },
    () => rmSync(at('two/etc/config')),
  ];
  for (const [index, change] of changes.entries()) {
    change();
    await new Promise((called) => changed.mockImplementation(called));
    expect(changed).toHaveBeenCalledTimes(index + 1);
  }
});
