import { lstatSync, type Stats } from 'node:fs';
import { join } from 'node:path';
import { inSlices } from '../../../../base/slices.js';
import { namesIn, removeTree, statOf } from '../folder.js';
import { BLOCK_BYTES } from './usage.js';

/** A file is in the folder that is named by the first digit of its name. */
const SHARDS = Array.from({ length: 16 }, (_, digit) => digit.toString(16));
const CLOCK_SLACK_MS = 60_000;

const sizeOf = ({ size, blocks }: Stats): number => Math.max(blocks * 512, Math.ceil(size / BLOCK_BYTES) * BLOCK_BYTES);

export async function forEachFile(folder: string, visit: (path: string) => void, signal?: AbortSignal): Promise<void> {
  for (const shard of SHARDS.map((name) => join(folder, name))) {
    const names = namesIn(shard);
    await inSlices(names.length, (at) => visit(join(shard, names[at] as string)), signal);
  }
}

export interface SweepOptions {
  /** Whether each file's modification time is its expiry, and its access time counts as use. */
  expiring: boolean;
  keepBytes: number;
  signal: AbortSignal;
}

/** Removes expired files, and then the least recently used ones beyond `keepBytes`. Resolves to the bytes left. */
export async function sweep(folder: string, { expiring, keepBytes, signal }: SweepOptions): Promise<number> {
  const files: { path: string; bytes: number; usedAt: number }[] = [];
  const folders = [folder, ...SHARDS.map((name) => join(folder, name))].map(statOf);
  let total = folders.reduce((sum, stats) => sum + (stats ? sizeOf(stats) : 0), 0);
  const examine = (path: string): void => {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (!stats) return;
    if (!stats.isFile() || (expiring && stats.mtimeMs <= Date.now())) return removeTree(path);
    const usedAt = Math.max(stats.ctimeMs, expiring ? stats.atimeMs : 0);
    // What dates from before the clock was set back would otherwise outlast all that is written after.
    files.push({ path, bytes: sizeOf(stats), usedAt: usedAt > Date.now() + CLOCK_SLACK_MS ? 0 : usedAt });
    total += sizeOf(stats);
  };
  await forEachFile(folder, examine, signal);
  const evict = (at: number): void => {
    if (total <= keepBytes) return;
    const { path, bytes } = files[at] as (typeof files)[number];
    removeTree(path);
    total -= bytes;
  };
  if (total <= keepBytes) return total;
  files.sort((a, b) => a.usedAt - b.usedAt);
  await inSlices(files.length, evict, signal);
  return total;
}
