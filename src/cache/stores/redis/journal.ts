import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Journal, JournalReader, Stamp } from '../shared-store.js';
import { exchange, type News, type Report } from './exchange.js';
import type { RedisLink, RedisListener } from './link.js';

/**
 * A replica catches up before it serves an entry, which publish/subscribe could not ensure.
 * All who ask in one turn of the event loop share one round trip.
 */
export class RedisJournal<T> implements Journal<T>, RedisListener {
  leased = false;
  readonly #id = randomUUID();
  #epoch = '';
  #position = 0;
  #outgoing: string[] = [];
  #leaseChanged = false;
  #reset = false;
  #next: Promise<void> | undefined;

  constructor(
    private readonly link: RedisLink,
    private readonly key: string,
    private readonly reader: JournalReader<T>,
    /** Is told all that this one is, also while Redis is down. */
    private readonly copy: Journal<T> | undefined,
  ) {
    link.listeners.add(this);
  }

  get stamp(): Stamp {
    return { epoch: this.#epoch, position: this.#position };
  }

  /** Resolves once all that was published before this call has been read, or the reader has restarted. */
  catchUp(): Promise<void> {
    return (this.#next ??= (this.link.starting ?? nextTurn()).then(() => this.#exchange()));
  }

  publish(record: T): Promise<void> {
    this.#outgoing.push(JSON.stringify([this.#id, record]));
    return this.#sent(this.copy?.publish(record));
  }

  renewLease(): Promise<void> {
    this.#leaseChanged = true;
    return this.#sent(this.copy?.renewLease());
  }

  lost(): void {
    this.reader.restart(this.#position);
  }

  /** What we could not publish meanwhile is made up for by a new epoch, which ends every entry everywhere. */
  restored(): void {
    this.#reset = this.leased = true;
    void this.renewLease();
  }

  close(): void {
    this.link.listeners.delete(this);
    this.copy?.close();
  }

  #sent(copied: Promise<void> | undefined): Promise<void> {
    const exchanged = this.catchUp();
    return copied?.then(() => exchanged) ?? exchanged;
  }

  async #exchange(): Promise<void> {
    const { link, key, reader } = this;
    const report: Report = {
      replica: this.#id,
      run: link.run,
      epoch: this.#epoch,
      position: this.#position,
      reset: this.#reset,
      lease: this.#leaseChanged ? Math.ceil(reader.lease?.() ?? 0) : undefined,
      records: this.#outgoing,
    };
    this.#next = undefined;
    this.#outgoing = [];
    this.#leaseChanged = this.#reset = false;
    const done = await link.command(async (redis) => {
      this.#absorb(await exchange(redis, key, report));
      return true;
    });
    // Redis may refuse this replica alone. Without the journal the others start a new epoch, which ends every entry.
    if (!done && report.records.length > 0) await link.despiteRefusal((redis) => redis.del(key));
  }

  #absorb([epoch, first, writing, records]: News): void {
    if (epoch !== this.#epoch || first > this.#position) {
      this.#epoch = epoch;
      this.reader.restart((this.#position = first));
    }
    this.leased = writing === 1;
    // Exchanges overlap, so some of these may be known already.
    for (const text of records.slice(this.#position - first)) {
      const [author, record] = JSON.parse(text) as [string, T];
      this.reader.read(record, ++this.#position, author === this.#id ? undefined : author);
    }
    this.reader.caughtUp?.();
  }
}
