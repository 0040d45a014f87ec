import type { Stamp } from '../../shared-store.js';
import type { Lines } from './segment-log.js';

/** Names the first record of a line, which says who wrote the line, when, and to which other store as well. */
const MARK = '@';

/** A record that another process has published, under whichever name. */
export interface OverheardRecord {
  /** The journal's name, as `shortName` gives it. */
  name: string;
  author: string;
  payload: string;
  position: number;
  /** By the clock, and never before it was published. */
  at: number;
  /** Whether this process's journal of that name, if it has one, reads the record anyway. */
  delivered: boolean;
}

export interface Overhearer {
  /** Records may have been missed. Those that are still known follow. */
  restart(stamp: Stamp): void;
  /** `keptFrom` is where the journal's history now begins. */
  read(records: OverheardRecord[], keptFrom: number): void;
}

/** A store from which a process reads its journals, and of whose records the local store gets a copy. */
export interface Original {
  readonly id: string;
  readonly up: boolean;
}

export function markOf(process: string, original: Original | undefined): string {
  return `\t${MARK} ${process} ${Date.now()}${original?.up ? `,${original.id}` : ''}`;
}

/** The records in `lines` that are not of `process`. Release 0.2.0 writes no mark, so its records count as written now. */
export function recordsOfOthers({ text, start }: Lines, process: string, original?: Original): OverheardRecord[] {
  const records: OverheardRecord[] = [];
  const own = `\t${MARK} ${process} `;
  for (let from = 0, end; (end = text.indexOf('\n', from) + 1) > 0; from = end) {
    if (text[from] !== '\t' || text.startsWith(own, from)) continue;
    let [at, delivered, position] = [Date.now(), !original, start + from];
    // The last field is the checksum.
    for (const field of text.slice(from, end).split('\t').slice(1, -1)) {
      position += 1 + field.length;
      const [name = '', author = ''] = field.split(' ', 2);
      const payload = field.slice(name.length + author.length + 2);
      if (name === MARK) {
        at = Math.min(at, parseInt(payload));
        delivered ||= payload.split(',')[1] === original?.id;
      } else {
        records.push({ name, author, payload, position, at, delivered });
      }
    }
  }
  return records;
}
