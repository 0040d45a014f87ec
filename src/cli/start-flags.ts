import { setFlagsFromString } from 'node:v8';
import { onFirstWork } from '../base/work.js';

/**
 * Each flag, and V8's default. A start runs most code once and keeps most of what it allocates, so machine code and a
 * larger young generation would cost it time and 10 MiB. Not every flag may change while V8 runs: some crash it.
 */
const FLAGS = [
  ['--no-sparkplug', '--sparkplug'],
  ['--max-optimized-bytecode-size=0', '--max-optimized-bytecode-size=61440'],
  ['--semi-space-growth-factor=1', '--semi-space-growth-factor=2'],
  ['--regexp-tier-up-ticks=1000', '--regexp-tier-up-ticks=1'],
  ['--no-regexp-peephole-optimization', '--regexp-peephole-optimization'],
] as const;

/** The latest Node on which they are tested. */
const LATEST_NODE = 24;

/** Compiled code, Node's for its own modules too, is valid only under the default flags. So these are loaded before. */
const BUILT_IN = ['child_process', 'crypto', 'fs/promises', 'os', 'perf_hooks', 'timers/promises'];

/** Keeps V8 small until there is work, unless the user has given Node options, which the defaults could overwrite. */
export function setStartFlags(load: NodeJS.Require): void {
  if (process.execArgv.length > 0 || process.env.NODE_OPTIONS || parseInt(process.versions.node) > LATEST_NODE) return;
  for (const name of BUILT_IN) load(`node:${name}`);
  for (const [flag] of FLAGS) setFlagsFromString(flag);
  onFirstWork(() => {
    for (const [, flag] of FLAGS) setFlagsFromString(flag);
  });
}
