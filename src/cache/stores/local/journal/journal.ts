import type { Journal, JournalReader, Stamp } from '../../shared-store.js';

/** Marks a lease: when it ends and how long it is. No JSON begins with this. */
const LEASE = '=';

export interface JournalHost {
  stamp(): Stamp;
  /** Has the journal restarted, and given every record of its own from the history on. */
  attach(journal: LocalJournal<unknown>): void;
  detach(journal: LocalJournal<unknown>): void;
  publish(journal: LocalJournal<unknown>, record: unknown): Promise<void>;
  renewLease(journal: LocalJournal<unknown>): Promise<void>;
}

/** One name's records in the journal file. It reads nothing until it is first used. */
export class LocalJournal<T> implements Journal<T> {
  #state: 'unused' | 'attached' | 'closed' = 'unused';
  /** When each other author's lease ends, by `performance.now()`. */
  readonly #leases = new Map<string, number>();

  constructor(
    private readonly host: JournalHost,
    readonly name: string,
    readonly author: string,
    private readonly reader: JournalReader<T>,
  ) {}

  get stamp(): Stamp {
    this.use();
    return this.host.stamp();
  }

  get leased(): boolean {
    this.use();
    for (const [author, end] of this.#leases) if (end <= performance.now()) this.#leases.delete(author);
    return this.#leases.size > 0;
  }

  get readsBroadcasts(): boolean {
    return this.reader.lease !== undefined;
  }

  /** For how many milliseconds this process's writes must keep the others from storing. */
  get lease(): number {
    return Math.ceil(this.reader.lease?.() ?? 0);
  }

  use(): void {
    if (this.#state !== 'unused') return;
    this.#state = 'attached';
    this.host.attach(this);
  }

  publish(record: T): Promise<void> {
    this.use();
    return this.host.publish(this, record);
  }

  renewLease(): Promise<void> {
    return this.host.renewLease(this);
  }

  close(): void {
    this.#state = 'closed';
    this.host.detach(this);
  }

  restart(position: number): void {
    this.#leases.clear();
    this.reader.restart(position);
  }

  read(payload: string, position: number, author: string): void {
    const own = author === this.author;
    const left = leaseLeft(payload);
    if (left === undefined) this.reader.read(JSON.parse(payload) as T, position, own ? undefined : author);
    else if (left <= 0) this.#leases.delete(author);
    else if (!own) this.#leases.set(author, performance.now() + left);
  }

  caughtUp(): void {
    this.reader.caughtUp?.();
  }
}

/** For how many more milliseconds a lease holds. Unset if `payload` is no lease. */
export function leaseLeft(payload: string): number | undefined {
  if (!payload.startsWith(LEASE)) return undefined;
  const [until = 0, ms = 0] = payload.slice(LEASE.length).split(',').map(Number);
  // A clock that was set back must not make it longer.
  return Math.min(ms, until - Date.now());
}

export const leasePayload = (ms: number): string => (ms > 0 ? `${LEASE}${Date.now() + ms},${ms}` : LEASE);
