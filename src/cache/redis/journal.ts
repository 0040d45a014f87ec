import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { ends, type Invalidation, InvalidationLog, type Subject } from '../invalidation.js';
import { exchange, type News, type Report } from './exchange.js';
import type { RedisLink, RedisListener } from './link.js';

/** A point in the journal. An answer requested after it is unaffected by all that came before. */
export interface Stamp {
  epoch: string;
  position: number;
}

export interface JournalSetting {
  link: RedisLink;
  key: string;
  qualify: (uri: string) => string;
  /** Applies another replica's invalidation here. */
  apply(invalidation: Invalidation): void;
  /** For how long this replica's writes must keep the others from storing. */
  lease(): number;
}

/**
 * One upstream's invalidations, in the order that all replicas agree on. A replica catches up before it serves an entry,
 * which publish/subscribe could not ensure. All who ask in one turn of the event loop share one round trip.
 */
export class Journal implements RedisListener {
  /** Whether some replica's write may be under way, as of the last exchange. */
  writing = false;
  readonly #id = randomUUID();
  #epoch = '';
  #log = new InvalidationLog();
  #outgoing: string[] = [];
  #leaseChanged = false;
  #reset = false;
  #next: Promise<void> | undefined;

  constructor(private readonly setting: JournalSetting) {
    setting.link.listeners.add(this);
  }

  get stamp(): Stamp {
    return { epoch: this.#epoch, position: this.#log.position };
  }

  endedSince({ epoch, position }: Stamp, subject: Subject): boolean {
    return epoch !== this.#epoch || position > this.#log.position || this.#log.ended(subject, position);
  }

  /** Resolves once all that was published before this call has been applied here, or everything has been dropped. */
  catchUp(): Promise<void> {
    return (this.#next ??= (this.setting.link.starting ?? nextTurn()).then(() => this.#exchange()));
  }

  publish(invalidation: Invalidation): Promise<void> {
    this.#outgoing.push(JSON.stringify([this.#id, invalidation]));
    return invalidation.cause === 'write' ? this.renewLease() : this.catchUp();
  }

  renewLease(): Promise<void> {
    this.#leaseChanged = true;
    return this.catchUp();
  }

  lost(): void {
    this.#forgetAll();
  }

  /** What we could not publish meanwhile is made up for by a new epoch, which ends every entry everywhere. */
  restored(): void {
    this.#reset = this.writing = true;
    void this.renewLease();
  }

  close(): void {
    this.setting.link.listeners.delete(this);
  }

  async #exchange(): Promise<void> {
    const { link, key } = this.setting;
    const report: Report = {
      replica: this.#id,
      run: link.run,
      epoch: this.#epoch,
      position: this.#log.position,
      reset: this.#reset,
      lease: this.#leaseChanged ? Math.ceil(this.setting.lease()) : undefined,
      records: this.#outgoing,
    };
    this.#next = undefined;
    this.#outgoing = [];
    this.#leaseChanged = this.#reset = false;
    await link.command(async (redis) => this.#absorb(await exchange(redis, key, report)));
  }

  #absorb([epoch, first, writing, records]: News): void {
    const missedSome = epoch !== this.#epoch || first > this.#log.position;
    if (missedSome) {
      this.#forgetAll();
      this.#epoch = epoch;
      this.#log = new InvalidationLog(first);
    }
    this.writing = writing === 1;
    // Exchanges overlap, so some of these may be known already.
    for (const record of records.slice(this.#log.position - first)) {
      const [author, invalidation] = JSON.parse(record) as [string, Invalidation];
      this.#log.append(ends(invalidation, this.setting.qualify));
      if (author !== this.#id && !missedSome) this.setting.apply(invalidation);
    }
  }

  #forgetAll(): void {
    this.setting.apply({ cause: 'purge', glob: '*' });
  }
}
