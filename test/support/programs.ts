import { accessSync, constants } from 'node:fs';
import { delimiter, join } from 'node:path';
import { beforeEach } from 'vitest';
import { isSystem } from './system.js';

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** The full path of a program on PATH or in /usr/sbin, where Debian keeps servers. */
export function findProgram(name: string): string | undefined {
  const dirs = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin'];
  const files = isSystem('posix') ? [name] : [`${name}.exe`, `${name}.cmd`];
  return dirs.flatMap((dir) => files.map((file) => join(dir, file))).find(isExecutable);
}

/**
 * Call at the top of a file or `describe`. Without the program its tests are skipped with the reason, or fail when
 * CI=true. A `beforeAll` runs even so: guard it with `findProgram`.
 */
export function requireProgram(name: string): string {
  const path = findProgram(name);
  beforeEach(({ skip }) => {
    if (path) return;
    const reason = `${name} is not installed`;
    if (process.env.CI === 'true') throw new Error(reason);
    skip(reason);
  });
  return path ?? name;
}
