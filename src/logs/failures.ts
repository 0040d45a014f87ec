import type { Namesakes } from '../config/namesakes.js';
import type { LogEntry } from './files.js';
import { type LogQuery, LogReader } from './read.js';

const RECENT_MS = 7 * 24 * 3600_000;

export interface LastFailure extends Pick<LogEntry, 'time' | 'config' | 'folder'> {
  server: string;
  cause: string;
  /** The last lines that the server printed. */
  stderr: string[];
  /** `flawed` is for a flaw in its entry. */
  state: 'failed' | 'flawed' | 'needs-login';
  /** When it last came up after that. */
  upAt?: number;
}

/** Each server's last failure, the latest first. One that it has recovered from counts for a week. */
export async function lastFailures(query: LogQuery, namesakes: Namesakes): Promise<LastFailure[]> {
  const failures = new Map<string, LastFailure>();
  for (const entry of await new LogReader({ ...query, streams: ['states'] }).next()) {
    const { time, config, folder, server = '', text, fields = {} } = entry;
    const key = JSON.stringify([config, server, namesakes.projectOf({ config, folder, server })]);
    const last = failures.get(key);
    const { state } = fields;
    if (state === 'failed' || state === 'flawed' || state === 'needs-login') {
      const cause = text.startsWith(`${server}: `) ? text.slice(server.length + 2) : text;
      const stderr = typeof fields.stderr === 'string' ? fields.stderr.split('\n') : [];
      failures.set(key, { server, time, config, folder, state, cause, stderr });
    } else if (last && state === 'up') last.upAt = time;
    else if (last?.state === 'needs-login' && state === 'logged-in') failures.delete(key);
  }
  return [...failures.values()]
    .filter(({ time, upAt }) => upAt === undefined || time > Date.now() - RECENT_MS)
    .sort((a, b) => b.time - a.time);
}
