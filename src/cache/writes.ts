import { AFTERMATH_MS } from '../upstream/failure.js';
import type { Subject } from './invalidation.js';
import type { Journal } from './redis/journal.js';
import type { Shelf } from './shelf.js';

const LEASE_RENEWAL_MS = 10_000;

/** The writing calls to one upstream that are under way, or may be. With Redis, `begin` and `end` must be awaited. */
export class Writes {
  #running = 0;
  #uncertainUntil = 0;
  #renewal: NodeJS.Timeout | undefined;

  constructor(
    private readonly shelf: Shelf,
    private readonly journal: Journal | undefined,
    private readonly now: () => number,
  ) {}

  /** For how long other replicas must store nothing, should they not hear from us again. */
  get lease(): number {
    return this.#running > 0 ? LEASE_RENEWAL_MS + AFTERMATH_MS : Math.max(0, this.#uncertainUntil - this.now());
  }

  /** Whether a read that leaves now may see a write half done, and so must not be stored. */
  blocks({ keepOnWrite }: Subject): boolean {
    return !keepOnWrite && (this.#running > 0 || this.now() < this.#uncertainUntil || this.journal?.writing === true);
  }

  /** A call that a reload cut off may still land, on the upstream that is now ours. */
  inheritFrom(former: Writes): void {
    this.#uncertainUntil = Math.max(this.#uncertainUntil, this.now() + former.lease);
  }

  begin(): Promise<void> | undefined {
    const { journal } = this;
    this.#running++;
    this.shelf.invalidate({ cause: 'write' });
    if (journal) this.#renewal ??= setInterval(() => void journal.renewLease(), LEASE_RENEWAL_MS).unref();
    return journal?.publish({ cause: 'write' });
  }

  /**
   * No read that left here since `begin` is stored, so only other replicas can have anything to end.
   * With an `unknown` outcome the call may still land, and nothing is stored for a while yet.
   */
  end(unknown: boolean): Promise<void> | undefined {
    if (--this.#running === 0) {
      clearInterval(this.#renewal);
      this.#renewal = undefined;
    }
    if (unknown) this.#uncertainUntil = this.now() + AFTERMATH_MS;
    return this.journal?.publish({ cause: 'write' });
  }
}
