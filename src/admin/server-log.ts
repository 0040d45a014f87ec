import { canonicalPath } from '../base/paths.js';
import type { Dispatcher } from '../federation/pipeline/dispatcher.js';
import type { LogEntry } from '../logs/files.js';
import { readLog } from '../logs/read.js';

const LINES = 500;

export type LogLine = Pick<LogEntry, 'time' | 'level' | 'text' | 'pid'>;

/** What all proxies of this one's config have logged of `server`, the oldest first. */
export async function serverLog({ config: { file } }: Dispatcher, server: string): Promise<LogLine[]> {
  // A query without a config would give the lines of every config.
  if (file === undefined) return [];
  const entries = await readLog({ servers: [server], config: canonicalPath(file), lines: LINES });
  return entries.map(({ time, level, text, pid }) => ({ time, level, text, pid }));
}
