import { digest } from '../../base/digest.js';
import { worthApplying } from '../invalidation/backlog.js';
import type { CallerWrites } from '../invalidation/caller-writes.js';
import {
  type Invalidation,
  invalidates,
  type Matcher,
  namesOf,
  PURGE_ALL,
  type Tags,
  withoutSecrets,
} from '../invalidation/invalidation.js';
import { InvalidationLog } from '../invalidation/log.js';
import type { BypassReason } from '../policy.js';
import type { CacheRequest, Names } from '../request.js';
import type { Heartbeat } from './heartbeat.js';
import type { Member, Neighbours } from './local/neighbours.js';
import { SharedSlot } from './shared-slot.js';
import { covers, type Journal, serverLabel, type SharedStore, type Stamp } from './shared-store.js';

interface ReplicationOptions {
  store: SharedStore;
  neighbours: Neighbours | undefined;
  heartbeat: Heartbeat;
  callerWrites: CallerWrites;
  address: [name: string, address: unknown];
  /** Puts `*` in the place of secrets. */
  redact: (text: string) => string;
  names: () => Names;
  qualify: (uri: string) => string;
  /** Applies another process's invalidation to this one's memory. */
  apply: (invalidation: Invalidation) => void;
  /** Likewise for one that may leave the shared copies standing. Those that rely on this process's subscriptions go too. */
  applyAndWithdraw: (invalidation: Invalidation) => void;
  lease: () => number;
}

/** What one upstream's cache shares with the same upstream's caches in other processes. */
export class Replication {
  readonly #journal: Journal<Invalidation>;
  readonly #journals: Journal[];
  readonly #member: Member;
  readonly #label: string;
  #log = new InvalidationLog();
  /** This process's invalidations that are on their way to the journal, and so not in the log yet. */
  readonly #unpublished: { matches: Matcher; published: Promise<void> }[] = [];
  /** Whether another process's lease may be for a declared write, which `keepOnWrite` is no exemption from. */
  #leaseMayBeDeclared = false;

  constructor(private readonly options: ReplicationOptions) {
    const { store, neighbours, callerWrites, address, names, qualify, apply, applyAndWithdraw, lease } = options;
    const journal = digest(JSON.stringify(address));
    const backlog: Invalidation[] = [];
    this.#journal = store.journal<Invalidation>(journal, {
      restart: (position) => {
        this.#log = new InvalidationLog(position);
        this.#leaseMayBeDeclared ||= !store.replaysHistory;
        apply(PURGE_ALL);
      },
      read: (invalidation, position, author) => {
        this.#log.append(invalidates(invalidation, qualify), position);
        if (!author) return;
        if (invalidation.cause === 'write' && invalidation.touched) this.#leaseMayBeDeclared = true;
        backlog.push(invalidation);
      },
      caughtUp: () => {
        if (backlog.length > 0) this.#applyAll(backlog.splice(0), apply);
      },
      lease,
    });
    this.#member = { journal, names, apply: (overheard) => this.#applyAll(overheard, applyAndWithdraw) };
    neighbours?.join(this.#member);
    this.#label = serverLabel(address[0]);
    this.#journals = [this.#journal, callerWrites.journal as Journal];
  }

  /** Set while other processes' writes would go unnoticed. */
  get outage(): BypassReason | undefined {
    return this.options.store.outage;
  }

  /** Whether a write that would end such an entry may be under way in another process. */
  writing(tags: Tags): boolean {
    const { leased } = this.#journal;
    this.#leaseMayBeDeclared &&= leased;
    if (tags.keepOnWrite ? this.#leaseMayBeDeclared : leased) return true;
    return this.options.neighbours?.writing(this.#member, tags) ?? false;
  }

  catchUp(): Promise<unknown> | undefined {
    this.options.neighbours?.listen();
    return this.options.store.catchUp(this.#journals);
  }

  publish(invalidation: Invalidation): Promise<void> {
    const { neighbours, qualify, redact } = this.options;
    const matches = invalidates(invalidation, qualify);
    if (invalidation.cause === 'write') void this.renewLease();
    const record = withoutSecrets(invalidation, redact);
    const declared = record.cause === 'write' && record.touched;
    const published = this.#journal.publish(declared ? { ...record, addressed: neighbours?.addressed } : record);
    const last = this.#unpublished.at(-1);
    // Undeclared writes have one matcher, so one entry does for all that leave together.
    if (last?.published === published && last.matches === matches) return published;
    const entry = { matches, published };
    this.#unpublished.push(entry);
    void published.then(() => this.#unpublished.splice(this.#unpublished.indexOf(entry), 1));
    return published;
  }

  renewLease(): Promise<void> {
    return this.#journal.renewLease();
  }

  /** Where the answer to `request` is shared with other processes, unless it is this one's alone. */
  async slotFor(request: CacheRequest): Promise<SharedSlot | undefined> {
    const { store, heartbeat, callerWrites, qualify, redact } = this.options;
    if (!store.holdsEntries) return undefined;
    // A write may begin during the wait for the client's roots, after the caller of this has found none under way.
    const stamps = { stamp: this.#journal.stamp, writesStamp: callerWrites.journal?.stamp };
    const keys = await request.storedKeys();
    if (!keys) return undefined;
    return new SharedSlot(request, {
      store,
      callerWrites,
      keys,
      stamps,
      heartbeat,
      catchUp: () => this.catchUp(),
      invalidated: (tags, stamp, at) => this.#invalidated(tags, stamp, at),
      labels: (tags) => [this.#label, ...namesOf(tags, qualify).map(redact)],
    });
  }

  close(): void {
    this.#journal.close();
    this.options.neighbours?.leave(this.#member);
    this.options.heartbeat.stop();
  }

  #applyAll(backlog: Invalidation[], apply: (invalidation: Invalidation) => void): void {
    const invalidations = worthApplying(backlog);
    if (invalidations) invalidations.forEach(apply);
    else this.options.applyAndWithdraw(PURGE_ALL);
  }

  #invalidated(tags: Tags, stamp: Stamp, at: number): boolean {
    // If the store has failed, the journal may hold invalidations that were not read.
    if (this.outage) return true;
    if (!covers(this.#journal.stamp, stamp) || this.#log.invalidated(tags, stamp.position)) return true;
    if (this.options.neighbours?.invalidated(this.#member, tags, { stamp, at })) return true;
    return this.#unpublished.some(({ matches }) => matches(tags));
  }
}
