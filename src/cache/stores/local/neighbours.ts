// What the other proxies on this machine have published that no journal of this process reads: writes to servers that
// they spell differently and, where this process reads its journals from Redis, all that they did not publish there.
import { getOrAdd } from '../../../base/maps.js';
import { TOPICS } from '../../../protocol/vocabulary.js';
import { CALLERS_JOURNAL, type CallerWrites, type WriteRecord } from '../../invalidation/caller-writes.js';
import {
  type Invalidation,
  invalidates,
  mapTouched,
  type Matcher,
  PURGE_ALL,
  type Tags,
} from '../../invalidation/invalidation.js';
import type { Names } from '../../request.js';
import type { Stamp } from '../shared-store.js';
import { leaseLeft } from './journal/journal.js';
import { BROADCAST, shortName } from './journal/journals.js';
import type { OverheardRecord } from './journal/overhearing.js';
import type { LocalStore } from './store.js';

/** Of a journal's short name, so much stands for its server in `addressed`. */
const ID_LENGTH = 6;
/** Older writes under one lease are taken to have ended. If not, their end still invalidates. */
const MAX_WRITES_PER_LEASE = 256;

/** One upstream's cache. */
export interface Member {
  /** The name of its journal. */
  readonly journal: string;
  names(): Names;
  apply(invalidations: Invalidation[]): void;
}

/** When an answer was requested. An entry from Redis has no place in the local journal, so there the clock decides. */
interface Since {
  stamp: Stamp;
  at: number;
}

interface Heard extends OverheardRecord {
  parsed?: Invalidation;
}

interface Lease {
  /** By `performance.now()`. */
  until: number;
  writes: Heard[];
}

/** A member's journal by its short name, and what each record ends there. */
interface View {
  name: string;
  matchers: WeakMap<Heard, Matcher>;
}

const NOTHING: Matcher = () => false;

export class Neighbours {
  readonly #members = new Map<Member, View>();
  /** The short names of the members' journals. */
  #names = new Set<string>();
  #addressed: string | undefined;
  /** As far back as the journal's history, oldest first. Of equal records only the latest is kept. */
  readonly #heard = new Map<string, Heard>();
  readonly #leases = new Map<string, Lease>();
  #listening = false;
  #epoch = '';
  /** Up to this time, records may have been missed that Redis does not have either. */
  #horizon = 0;

  constructor(
    private readonly store: LocalStore,
    private readonly callerWrites: CallerWrites,
  ) {}

  /** Names the servers of this process, so that others know to which of theirs a declared write was published. */
  get addressed(): string {
    return (this.#addressed ??= [...this.#names].map((name) => name.slice(0, ID_LENGTH)).join(' '));
  }

  join(member: Member): void {
    this.#members.set(member, { name: shortName(member.journal), matchers: new WeakMap() });
    this.reconfigured();
  }

  leave(member: Member): void {
    this.#members.delete(member);
    this.reconfigured();
  }

  /** The members or their prefixes have changed, and with them what a record means. */
  reconfigured(): void {
    this.#addressed = undefined;
    this.#names = new Set([...this.#members.values()].map(({ name }) => name));
    for (const view of this.#members.values()) view.matchers = new WeakMap();
  }

  /** Reads the journal's history, and from then on whatever the store catches up with. */
  listen(): void {
    if (this.#listening) return;
    this.store.overhear({
      restart: ({ epoch }) => this.#restart(epoch),
      read: (records, keptFrom) => this.#read(records, keptFrom),
    });
    this.#listening = true;
  }

  /** Whether a record that came after an answer was requested ends it. */
  invalidated(member: Member, tags: Tags, { stamp, at }: Since): boolean {
    this.listen();
    const byPosition = stamp.epoch === this.#epoch;
    if (!byPosition && at <= this.#horizon) return true;
    for (const record of this.#heard.values()) {
      const later = byPosition ? record.position > stamp.position : record.at >= at;
      if (later && this.#matcher(member, record)(tags)) return true;
    }
    return false;
  }

  /** Whether a write that would end such an entry may be under way. */
  writing(member: Member, tags: Tags): boolean {
    this.listen();
    for (const [author, { until, writes }] of this.#leases) {
      if (until <= performance.now()) this.#leases.delete(author);
      else if (writes.some((record) => this.#matcher(member, record)(tags))) return true;
    }
    return false;
  }

  #restart(epoch: string): void {
    this.#epoch = epoch;
    this.#heard.clear();
    this.#leases.clear();
    if (!this.#listening) return;
    this.#horizon = Date.now();
    for (const member of this.#members.keys()) member.apply([PURGE_ALL]);
  }

  #read(records: OverheardRecord[], keptFrom: number): void {
    const callers = shortName(CALLERS_JOURNAL);
    const news = new Set<Heard>();
    for (const record of records) {
      const { name, author, payload, at, delivered } = record;
      const left = leaseLeft(payload);
      if (left !== undefined) this.#readLease(record, left);
      else if (name !== callers) news.add(this.#remember(record));
      else if (!delivered) this.callerWrites.overheard(JSON.parse(payload) as WriteRecord, author, at);
    }
    this.#forgetBefore(keptFrom, records);
    // Before the first read there are no entries in memory.
    if (!this.#listening) return;
    for (const [member, { name }] of this.#members) {
      const invalidations = [...news].flatMap((record) => this.#meaning(record, name, member.names()) ?? []);
      if (invalidations.length > 0) member.apply(invalidations);
    }
  }

  #remember(record: OverheardRecord): Heard {
    const key = `${record.name} ${record.delivered} ${record.payload}`;
    const heard = Object.assign(this.#heard.get(key) ?? record, record);
    this.#heard.delete(key);
    this.#heard.set(key, heard);
    if (record.payload.startsWith('{"cause":"write"')) {
      const { writes } = getOrAdd(this.#leases, record.author, (): Lease => ({ until: 0, writes: [] }));
      if (!writes.includes(heard) && writes.push(heard) > MAX_WRITES_PER_LEASE) writes.shift();
    }
    return heard;
  }

  #readLease(record: OverheardRecord, left: number): void {
    if (left <= 0) return void this.#leases.delete(record.author);
    // A lease that is declared again in a new epoch does not say what its writes touch.
    const writes = this.#leases.get(record.author)?.writes ?? [{ ...record, parsed: { cause: 'write' } }];
    this.#leases.set(record.author, { until: performance.now() + left, writes });
  }

  #forgetBefore(position: number, latest: OverheardRecord[]): void {
    // What the history had lost before this process began is like what it holds, for all that is known.
    const [oldest] = latest;
    if (!this.#listening && position > 0 && oldest && latest.some(({ delivered }) => !delivered)) {
      this.#horizon = oldest.at;
    }
    for (const [key, record] of this.#heard) {
      if (record.position >= position) return;
      this.#heard.delete(key);
      if (!record.delivered) this.#horizon = Math.max(this.#horizon, record.at);
    }
  }

  #matcher(member: Member, record: Heard): Matcher {
    const view = this.#members.get(member);
    if (!view) return () => true;
    return getOrAdd(view.matchers, record, () => {
      const invalidation = this.#meaning(record, view.name, member.names());
      return invalidation ? invalidates(invalidation, member.names().qualifyUri) : NOTHING;
    });
  }

  /** What `record` ends for the server with this journal and these names, beyond what its journal tells it. */
  #meaning(record: Heard, journal: string, names: Names): Invalidation | undefined {
    const invalidation = (record.parsed ??= JSON.parse(record.payload) as Invalidation);
    if (record.name === journal || record.name === BROADCAST) {
      // A gap concerns the entries that its author has supplied, and those are not in this process's store.
      return record.delivered || invalidation.cause === 'gap' ? undefined : invalidation;
    }
    if (invalidation.cause !== 'write') return undefined;
    // Two servers of one config are two servers. One that this config lacks may be any of them, spelt otherwise.
    const mayBeSame = !this.#names.has(record.name);
    if (!invalidation.touched) return mayBeSame ? invalidation : undefined;
    if (invalidation.addressed?.includes(journal.slice(0, ID_LENGTH))) return undefined;
    const touched = mapTouched(invalidation.touched, (pattern, kind) => {
      const own = names.ownGlob(kind, pattern);
      return own === undefined ? (mayBeSame ? [pattern] : []) : [pattern, own];
    });
    return TOPICS.some((kind) => touched[kind].length > 0) ? { cause: 'write', touched } : undefined;
  }
}
