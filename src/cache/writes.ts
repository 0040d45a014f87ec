import { AFTERMATH_MS } from '../upstream/attribution.js';
import type { Subject } from './invalidation.js';
import type { Shelf } from './shelf.js';

/** The writing calls to one upstream that are under way, or may be. */
export class Writes {
  #running = 0;
  #uncertainUntil = 0;

  constructor(
    private readonly shelf: Shelf,
    private readonly now: () => number,
  ) {}

  /** Whether a read that leaves now may see a write half done. */
  block({ keepOnWrite }: Subject): boolean {
    return !keepOnWrite && (this.#running > 0 || this.now() < this.#uncertainUntil);
  }

  begin(): void {
    this.#running++;
    this.shelf.invalidate({ cause: 'write' });
  }

  /**
   * There is nothing to end here: no read that left since `begin` is stored.
   * With an `unknown` outcome the call may still land, so that stays so for a while yet.
   */
  end(unknown: boolean): void {
    this.#running--;
    if (unknown) this.#uncertainUntil = this.now() + AFTERMATH_MS;
  }
}
