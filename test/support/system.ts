import { statSync } from 'node:fs';
import { beforeEach, expect, TestRunner } from 'vitest';

type System = 'posix' | 'linux';

export const isSystem = (system: System): boolean =>
  system === 'linux' ? process.platform === 'linux' : process.platform !== 'win32';

/**
 * On any other system, skips with a note of what `system` is needed for: the rest of the running test or, at the top of
 * a file or `describe`, all its tests. A `beforeAll` runs even so: guard it with `isSystem`.
 */
export function requireSystem(system: System, reason: string): void {
  if (isSystem(system)) return;
  const note = `needs ${system === 'linux' ? 'Linux' : 'POSIX'} for ${reason}`;
  const running = TestRunner.getCurrentTest();
  if (running) running.context.skip(note);
  else beforeEach(({ skip }) => skip(note));
}

/** Windows has no modes, so there it checks nothing. */
export function expectMode(path: string, mode: number): void {
  if (isSystem('posix')) expect([path, statSync(path).mode & 0o777]).toEqual([path, mode]);
}
