import { appendFileSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { plural } from '../base/format.js';
import { getOrAdd } from '../base/maps.js';
import { canonicalPath } from '../base/paths.js';
import { replaceFile } from '../base/system/files.js';
import { makePrivateFolder } from '../base/system/private-files.js';
import { excerpt } from '../protocol/errors.js';
import type { LogArchive, LogRecord } from '../telemetry/log.js';
import { fileName, type LogEntry, logsFolder, OLDER, type Stream } from './files.js';

const FILE_BYTES = 256 * 1024;
const FOLDER_BYTES = 32 * 1024 * 1024;
const MAX_AGE_MS = 30 * 24 * 3600_000;
const FLUSH_MS = 200;
/** What one flush adds to a file at most. The latest entries count. */
const [BATCH_ENTRIES, BATCH_BYTES] = [200, 32 * 1024];
const MAX_TEXT_LENGTH = 4000;

type NewEntry = Omit<LogEntry, 'time' | 'pid' | 'config' | 'folder'>;

interface Batch {
  stream: Stream;
  server: string | undefined;
  entries: (NewEntry & { time: number })[];
  count: number;
}

/** Adds a process's log to the user's. A failure to write is ignored, since the log is where it would be told. */
export class LogWriter implements LogArchive {
  readonly #batches = new Map<string, Batch>();
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly configFile: string) {
    process.on('exit', () => this.#flush());
  }

  record({ level, message, upstream, ...fields }: LogRecord): void {
    // On a busy proxy these would push everything else out.
    if (message === 'audit') return;
    const server = typeof upstream === 'string' ? upstream : undefined;
    const entry = { level, text: excerpt(message, MAX_TEXT_LENGTH), server, fields };
    if (fields.state === undefined) return this.#add('proxy', undefined, entry);
    this.#add('states', server, entry);
    // A client may kill the proxy next.
    if (level !== 'info') this.#flush();
  }

  stderr(server: string, text: string): void {
    this.#add('stderr', server, { level: 'stderr', text, server });
  }

  #add(stream: Stream, server: string | undefined, entry: NewEntry): void {
    const batch = getOrAdd(this.#batches, `${stream} ${server}`, () => ({ stream, server, entries: [], count: 0 }));
    batch.count++;
    if (batch.entries.push({ time: Date.now(), ...entry }) > BATCH_ENTRIES) batch.entries.shift();
    this.#timer ??= setTimeout(() => this.#flush(), FLUSH_MS).unref();
  }

  #flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    try {
      for (const batch of this.#batches.values()) append(fileName(batch.stream, batch.server), this.#linesOf(batch));
    } catch {
      // The home is read-only or full, or another process has just moved the file.
    }
    this.#batches.clear();
  }

  #linesOf({ entries, count, server }: Batch): string {
    const origin = { pid: process.pid, config: canonicalPath(this.configFile), folder: process.cwd() };
    const lineOf = (entry: Batch['entries'][number]): string => `${JSON.stringify({ ...entry, ...origin })}\n`;
    const lines: string[] = [];
    let [bytes, time] = [0, 0];
    for (const entry of entries.toReversed()) {
      const line = lineOf(entry);
      bytes += Buffer.byteLength(line);
      if (bytes > BATCH_BYTES && lines.length > 0) break;
      lines.push(line);
      time = entry.time;
    }
    const missing = count - lines.length;
    if (missing > 0) lines.push(lineOf({ time, level: 'info', text: `${plural(missing, 'line')} left out`, server }));
    return lines.reverse().join('');
  }
}

function append(name: string, lines: string): void {
  const file = join(logsFolder(), name);
  const size = statSync(file, { throwIfNoEntry: false })?.size;
  const isFull = size !== undefined && size >= FILE_BYTES;
  if (size === undefined) makePrivateFolder(logsFolder());
  else if (isFull) replaceFile(file, file + OLDER);
  appendFileSync(file, lines, { mode: 0o600 });
  if (size === undefined || isFull) sweep();
}

/** Deletes the files that were written longest ago. */
function sweep(): void {
  const files = readdirSync(logsFolder()).flatMap((name) => {
    const path = join(logsFolder(), name);
    const found = statSync(path, { throwIfNoEntry: false });
    return found ? [{ path, size: found.size, changedAt: found.mtimeMs }] : [];
  });
  let bytes = 0;
  for (const { path, size, changedAt } of files.sort((a, b) => b.changedAt - a.changedAt)) {
    bytes += size;
    if (bytes > FOLDER_BYTES || changedAt < Date.now() - MAX_AGE_MS) rmSync(path, { force: true });
  }
}
