// The logs that all of a user's proxies append to: a line of JSON for each entry.
import { hash } from 'node:crypto';
import { join } from 'node:path';
import { homeFolder } from '../base/home.js';
import type { Fields, LogRecord } from '../telemetry/log.js';

export interface LogEntry {
  /** In milliseconds since 1970. */
  time: number;
  level: LogRecord['level'] | 'stderr';
  text: string;
  server?: string;
  pid: number;
  /** The real path of the proxy's config. */
  config: string;
  /** The proxy's folder. */
  folder: string;
  fields?: Fields;
}

/** A server's output and its changes of state have a file each, so that a flood pushes nothing else out. */
export type Stream = 'stderr' | 'states' | 'proxy';

/** A full file takes the place of the one with this ending. */
export const OLDER = '.older';

export const logsFolder = (): string => join(homeFolder(), 'logs', 'v1');

export function fileName(stream: Stream, server = ''): string {
  return `${stream}${stream === 'proxy' ? '' : `-${hash('sha256', server).slice(0, 16)}`}.jsonl`;
}
