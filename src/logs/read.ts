import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../base/system-errors.js';
import { fileName, type LogEntry, logsFolder, type Stream } from './files.js';

export interface LogQuery {
  servers?: string[];
  /** The real path of a config. */
  config?: string;
  streams?: Stream[];
}

const NEWLINE = 0x0a;

export class LogReader {
  /** How much of each file was read, by its first line, which stays when the file is renamed. */
  readonly #offsets = new Map<string, number>();
  readonly #stamps = new Map<string, string>();

  constructor(private readonly query: LogQuery) {}

  /** The entries that it has not given yet, the oldest first. */
  async next(): Promise<LogEntry[]> {
    const { servers, config, streams = ['stderr', 'states', 'proxy'] } = this.query;
    const starts = streams.flatMap((stream) => servers?.map((server) => fileName(stream, server)) ?? stream);
    const names = (await readdir(logsFolder()).catch(ifMissing([]))).filter((name) =>
      starts.some((start) => name.startsWith(start)),
    );
    // Among entries of one millisecond, the older file and a server's last words come first.
    const files = await Promise.all(
      names
        .sort()
        .reverse()
        .map((name) => this.#newIn(name).catch(ifMissing([]))),
    );
    return files
      .flat()
      .filter((entry) => entry.config === (config ?? entry.config) && (servers?.includes(entry.server ?? '') ?? true))
      .sort((a, b) => a.time - b.time);
  }

  async #newIn(name: string): Promise<LogEntry[]> {
    const path = join(logsFolder(), name);
    const { size, mtimeMs } = await stat(path);
    if (this.#stamps.get(name) === `${size} ${mtimeMs}`) return [];
    this.#stamps.set(name, `${size} ${mtimeMs}`);
    const bytes = await readFile(path);
    const first = bytes.toString('utf8', 0, bytes.indexOf(NEWLINE));
    const [from, to] = [this.#offsets.get(first) ?? 0, bytes.lastIndexOf(NEWLINE) + 1];
    this.#offsets.set(first, Math.max(from, to));
    return bytes.toString('utf8', from, to).split('\n').flatMap(entryIn);
  }
}

/** A full disk or a power cut may have left part of a line. */
function entryIn(line: string): LogEntry[] {
  try {
    const entry = JSON.parse(line) as LogEntry;
    const { time, text, folder } = entry;
    return typeof time === 'number' && typeof text === 'string' && typeof folder === 'string' ? [entry] : [];
  } catch {
    return [];
  }
}

function ifMissing(nothing: never[]): (error: unknown) => never[] {
  return (error) => {
    if (['ENOENT', 'ENOTDIR'].includes(codeOf(error))) return nothing;
    throw error;
  };
}
