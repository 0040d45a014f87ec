import type { JsonObject } from '../../protocol/json/json.js';
import type { Item } from './items.js';

/** Servers add tools and prompts up to so long after their handshake. */
export const SETTLE_MS = 5000;

/** The time after a server's start in which a list that is shorter than before is taken to be incomplete. */
export class Settling {
  /** The saved items that the server has not listed yet. */
  #awaited: ReadonlySet<string> | undefined;
  #over = false;
  #wakeWaiters: (() => void)[] = [];
  readonly #timer: NodeJS.Timeout;

  constructor(
    private saved: readonly Item[],
    private expectedCount: number,
    /** Called at the end, if the list is still short. */
    fetchAgain: () => void,
  ) {
    this.#timer = setTimeout(() => {
      this.#over = true;
      if (this.#awaited) fetchAgain();
    }, SETTLE_MS).unref();
  }

  /** Whether the list is incomplete and lacks `own`, or lacks anything at all if that is unset. */
  awaits(own?: string): boolean {
    return !!this.#awaited && (own === undefined || this.#awaited.has(own));
  }

  /** Resolves once that is no longer so. */
  async arrival(own?: string): Promise<void> {
    while (this.awaits(own)) {
      this.#timer.ref();
      await new Promise<void>((resolve) => this.#wakeWaiters.push(resolve));
    }
  }

  /** Takes a fetched list. If it is incomplete, returns it with the saved items that it lacks, in their places. */
  complete(entries: Map<string, JsonObject>): Map<string, JsonObject> | undefined {
    if (this.#over || entries.size >= Math.max(this.saved.length, this.expectedCount)) {
      this.end();
      return undefined;
    }
    this.#awaited = new Set(this.saved.map(({ own }) => own).filter((own) => !entries.has(own)));
    this.#wake();
    return new Map([...this.saved.map(({ own, source }): [string, JsonObject] => [own, source]), ...entries]);
  }

  /** Another process has replaced or ended the saved list. It holds from the next fetch on. */
  expect(saved: readonly Item[], expectedCount: number): void {
    this.saved = saved;
    this.expectedCount = expectedCount;
  }

  end(): void {
    clearTimeout(this.#timer);
    this.#over = true;
    this.#awaited = undefined;
    this.#wake();
  }

  #wake(): void {
    for (const wake of this.#wakeWaiters.splice(0)) wake();
  }
}
