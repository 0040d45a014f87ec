import { canonicalPath } from '../base/paths.js';
import { Namesakes } from '../config/namesakes.js';
import type { Dispatcher } from '../federation/pipeline/dispatcher.js';
import type { LogEntry } from '../logs/files.js';
import { LogReader } from '../logs/read.js';

const LINES = 500;

export type LogLine = Pick<LogEntry, 'time' | 'level' | 'text' | 'pid'>;

/** What all proxies of this one's config have logged of its `server`, the oldest first. */
export async function serverLog({ config: { file } }: Dispatcher, server: string): Promise<LogLine[]> {
  // A query without a config would give the lines of every config.
  if (file === undefined) return [];
  const entries = await new LogReader({ servers: [server], config: canonicalPath(file) }).next();
  const namesakes = new Namesakes(file);
  const own = entries.filter((entry) => namesakes.isSameIn({ ...entry, server }));
  return own.slice(-LINES).map(({ time, level, text, pid }) => ({ time, level, text, pid }));
}
