import type { Caller } from './call.js';

const SHARE = 3 / 4;

/** How many of `places` one caller may take. The operator has no partition, and nobody to leave room for. */
export function shareOf({ partition }: Caller, places: number): number {
  return partition ? Math.ceil(places * SHARE) : places;
}

/** Counts what each caller holds of something limited, so that none can take it all. */
export class Shares {
  total = 0;
  readonly #held = new Map<string, number>();

  /** What the caller with the most holds. */
  get most(): number {
    return [...this.#held.values()].reduce((a, b) => Math.max(a, b), 0);
  }

  heldBy({ partition }: Caller): number {
    return this.#held.get(partition) ?? 0;
  }

  /** A caller gets its share of what the others have left, so a second greedy one leaves room too. */
  hasRoom(caller: Caller, limit: number): boolean {
    const held = this.heldBy(caller);
    return held < shareOf(caller, limit - (this.total - held));
  }

  count(caller: Caller, change: 1 | -1): void {
    const held = this.heldBy(caller) + change;
    this.total += change;
    if (held > 0) this.#held.set(caller.partition, held);
    else this.#held.delete(caller.partition);
  }
}
