import { hash, randomUUID } from 'node:crypto';
import { inNextBatch } from '../../../../base/batch.js';
import { isObject } from '../../../../protocol/json/json.js';
import type { Log } from '../../../../telemetry/log.js';
import type { JournalReader, Stamp } from '../../shared-store.js';
import type { StoreFolder } from '../folder.js';
import { type JournalHost, leasePayload, LocalJournal } from './journal.js';
import { JournalLink } from './link.js';
import { markOf, type Original, type Overhearer, recordsOfOthers } from './overhearing.js';
import type { Lines } from './segment-log.js';
import { lineOf } from './segment.js';

type AnyJournal = LocalJournal<unknown>;

export const BROADCAST = '*';
/** While it holds a lease, a process looks this often for a new epoch or segment, where it declares the lease again. */
const WATCH_MS = 100;

/** What stands for a journal's name in the file. */
export const shortName = (name: string): string => hash('sha256', name, 'base64url').slice(0, 10);

const recordOf = (name: string, author: string, payload: string): string => `\t${name} ${author} ${payload}`;
const recordsNamed = (names: string): RegExp => new RegExp(`\t(${names}) (\\S+) ([^\t]+)`, 'g');
const ANY_RECORD = recordsNamed('[\\w*-]+');

function asciiJson(value: unknown): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value).replace(/[^ -~]/g, escape);
}

function sameMembers(a: unknown, b: unknown): boolean {
  if (!isObject(a) || !isObject(b)) return false;
  for (const key in a) if (a[key] !== b[key]) return false;
  for (const key in b) if (!(key in a)) return false;
  return true;
}

/** All of a process's journals, in one file. What they publish in one turn of the event loop is one line of it. */
export class Journals implements JournalHost {
  readonly link: JournalLink;
  /** Set if these journals only get copies of records. */
  original: Original | undefined;
  #overhearer: Overhearer | undefined;
  readonly #id = randomUUID().slice(0, 8);
  #opened = 0;
  readonly #attached = new Set<AnyJournal>();
  #outgoing: string[] = [];
  /** By author: its latest record in `#outgoing`. */
  readonly #latest = new Map<string, unknown>();
  #renewals: AnyJournal[] = [];
  #next: Promise<void> | undefined;
  /** Those that have held a lease since the watch last looked. */
  readonly #holders = new Set<AnyJournal>();
  #watch: NodeJS.Timeout | undefined;
  #watchedSegment: unknown;

  constructor(folder: StoreFolder, log: Log) {
    this.link = new JournalLink(folder, log, {
      restart: () => {
        for (const journal of this.#attached) this.#replay(journal);
        this.#replayOverheard();
      },
      read: (text, start) => {
        deliver(text, start, ANY_RECORD, this.#attached);
        this.#overhear([{ text, start }]);
      },
    });
  }

  open<T>(name: string, reader: JournalReader<T>): LocalJournal<T> {
    return new LocalJournal(this, shortName(name), `${this.#id}${(this.#opened++).toString(36)}`, reader);
  }

  overhear(overhearer: Overhearer): void {
    this.link.catchUp();
    this.#overhearer = overhearer;
    this.#replayOverheard();
  }

  stamp(): Stamp {
    return this.link.stamp;
  }

  attach(journal: AnyJournal): void {
    this.link.catchUp();
    this.#attached.add(journal);
    this.#replay(journal);
  }

  detach(journal: AnyJournal): void {
    this.#attached.delete(journal);
  }

  publish({ name, author }: Pick<AnyJournal, 'name' | 'author'>, record: unknown): Promise<void> {
    // Writes that arrive together repeat their records, which cost more to encode than to compare.
    if (!sameMembers(record, this.#latest.get(author))) {
      this.#latest.set(author, record);
      this.#outgoing.push(recordOf(name, author, asciiJson(record)));
    }
    return this.#flushSoon();
  }

  broadcast(record: unknown): Promise<void> {
    return this.publish({ name: BROADCAST, author: this.#id }, record);
  }

  renewLease(journal: AnyJournal): Promise<void> {
    if (!this.#renewals.includes(journal)) this.#renewals.push(journal);
    return this.#flushSoon();
  }

  async close(): Promise<void> {
    await this.#next;
    clearInterval(this.#watch);
    this.link.close();
  }

  #flushSoon(): Promise<void> {
    return (this.#next ??= new Promise<void>(inNextBatch).then(() => this.#flush()));
  }

  #flush(): Promise<void> | undefined {
    // Of equal records the last stays, since a later record may override an earlier one.
    const records = [...new Set(this.#outgoing.reverse())].reverse();
    for (const journal of this.#renewals) {
      const { name, author, lease } = journal;
      records.push(recordOf(name, author, leasePayload(lease)));
      if (lease > 0) this.#holders.add(journal);
    }
    this.#next = undefined;
    this.#outgoing = [];
    this.#latest.clear();
    this.#renewals = [];
    const noticed = this.link.append(lineOf(markOf(this.#id, this.original) + records.join('')));
    if (this.#holders.size > 0 && !this.#watch) {
      this.#watchedSegment = this.link.history.at(-1);
      this.#watch = setInterval(() => this.#keepLeasesKnown(), WATCH_MS).unref();
    }
    return noticed;
  }

  #keepLeasesKnown(): void {
    this.link.catchUp();
    const segment = this.link.history.at(-1);
    for (const journal of this.#holders) {
      if (journal.lease === 0) this.#holders.delete(journal);
      else if (segment && segment !== this.#watchedSegment) void this.renewLease(journal);
    }
    this.#watchedSegment = segment;
    if (this.#holders.size > 0) return;
    clearInterval(this.#watch);
    this.#watch = undefined;
  }

  #replay(journal: AnyJournal): void {
    const { history, stamp } = this.link;
    const pattern = recordsNamed(`${journal.name}|\\${BROADCAST}`);
    journal.restart(history[0]?.start ?? stamp.position);
    for (const { text, start } of history) deliver(text, start, pattern, [journal]);
  }

  #replayOverheard(): void {
    this.#overhearer?.restart(this.link.stamp);
    this.#overhear(this.link.history);
  }

  #overhear(lines: readonly Lines[]): void {
    if (!this.#overhearer) return;
    const records = lines.flatMap((each) => recordsOfOthers(each, this.#id, this.original));
    if (records.length > 0) this.#overhearer.read(records, this.link.history[0]?.start ?? 0);
  }
}

/** A record's position is that of its end. */
function deliver(text: string, start: number, pattern: RegExp, journals: Iterable<AnyJournal>): void {
  for (let end = 0; ;) {
    pattern.lastIndex = end;
    const match = pattern.exec(text);
    if (!match) break;
    end = pattern.lastIndex;
    const [, name, author = '', payload = ''] = match;
    for (const journal of journals) {
      const addressed = name === BROADCAST ? journal.readsBroadcasts : name === journal.name;
      if (addressed) journal.read(payload, start + end, author);
    }
  }
  for (const journal of journals) journal.caughtUp();
}
