// Stands between the code and `node:fs`, to fail at a chosen write. A killed process writes nothing more, so neither do we.
import type * as Fs from 'node:fs';

const WRITES = [
  'mkdirSync',
  'openSync',
  'writeFileSync',
  'fchmodSync',
  'renameSync',
  'unlinkSync',
  'rmSync',
  'rmdirSync',
] as const;

let fault: { left: number; lasts: boolean } | undefined;

export function faulty(fs: typeof Fs): typeof Fs {
  const guarded = WRITES.map((name) => {
    const call = (...args: any[]) => {
      if (
        fault &&
        !(name === 'openSync' && args[1] === 'r') &&
        (--fault.left === 0 || (fault.left < 0 && fault.lasts))
      ) {
        if (name === 'writeFileSync' && fault.left === 0) {
          fs.writeFileSync(args[0], args[1].slice(0, args[1].length / 2));
        }
        throw Object.assign(new Error('ENOSPC'), { code: 'ENOSPC' });
      }
      return (fs[name] as any)(...args);
    };
    return [name, call];
  });
  // Only a power cut, which no test makes, would show a missing sync.
  return { ...fs, ...Object.fromEntries(guarded), fsyncSync() {} };
}

/** Resolves to whether `work` came as far as that write. */
export async function failingAt(write: number, kind: 'kill' | 'error', work: () => Promise<unknown>): Promise<boolean> {
  const own = (fault = { left: write, lasts: kind === 'kill' });
  try {
    await work();
  } catch (error) {
    if (own.left > 0) throw error;
  } finally {
    fault = undefined;
  }
  return own.left <= 0;
}
