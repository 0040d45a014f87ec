import { ABANDONED_CALL_MS } from '../../protocol/failure.js';
import { type Matcher, type Tags, type Touched, touches } from './invalidation.js';

const LEASE_RENEWAL_MS = 10_000;
const MAX_UNCERTAIN = 100;

/** Called when a write begins or ends. With a shared store, what it returns must be awaited. */
type Written = (touched?: Touched) => Promise<unknown> | undefined;

/** The writing calls to one upstream, or of one caller, that are under way or may be. */
export class Writes {
  /** What each running write touches. */
  readonly #running: { matches: Matcher; touched: Touched | undefined }[] = [];
  /** Until when the writes with an unknown outcome may take effect, by what they touch. */
  #uncertain = new Map<Matcher, number>();
  #uncertainUntil = 0;
  #renewal: NodeJS.Timeout | undefined;

  constructor(
    private readonly written: Written,
    /** Set where other processes must keep hearing that a write is still running. */
    private readonly renew: (() => unknown) | undefined,
  ) {}

  get running(): boolean {
    return this.#running.length > 0;
  }

  /** For how long a write may still take effect, should nothing more be heard from this process. */
  get lease(): number {
    return this.running ? LEASE_RENEWAL_MS + ABANDONED_CALL_MS : Math.max(0, this.#uncertainUntil - Date.now());
  }

  /** Whether a write that may still take effect touches what has these tags. */
  affects(tags: Tags): boolean {
    if (this.#running.some(({ matches }) => matches(tags))) return true;
    for (const [matches, until] of this.#uncertain) {
      if (until <= Date.now()) this.#uncertain.delete(matches);
      else if (matches(tags)) return true;
    }
    return false;
  }

  inheritFrom(former: Writes): void {
    for (const [matches, until] of former.#uncertain) this.#doubt(matches, until);
    for (const { matches } of former.#running) this.#doubt(matches, Date.now() + former.lease);
  }

  /** With an `unknown` outcome the call may still take effect, and counts as under way for a while after `end`. */
  begin(touched?: Touched): { begun: ReturnType<Written>; end: (unknown: boolean) => ReturnType<Written> } {
    const matches = touches(touched);
    const write = { matches, touched };
    this.#running.push(write);
    if (this.renew) this.#renewal ??= this.#keepRenewing(this.renew);
    const end = (unknown: boolean): ReturnType<Written> => {
      this.#running.splice(this.#running.lastIndexOf(write), 1);
      if (!this.running) {
        clearInterval(this.#renewal);
        this.#renewal = undefined;
      }
      if (unknown) this.#doubt(matches, Date.now() + ABANDONED_CALL_MS);
      return this.written(touched);
    };
    return { begun: this.written(touched), end };
  }

  #keepRenewing(renew: () => unknown): NodeJS.Timeout {
    let renewedAt = Date.now();
    return setInterval(() => {
      // While this process was suspended its lease ran out, and the others may have stored what its writes will change.
      if (Date.now() - renewedAt < this.lease) renew();
      else for (const { touched } of this.#running) void this.written(touched);
      renewedAt = Date.now();
    }, LEASE_RENEWAL_MS).unref();
  }

  #doubt(matches: Matcher, until: number): void {
    this.#uncertainUntil = Math.max(this.#uncertainUntil, until);
    if (this.#uncertain.size < MAX_UNCERTAIN) this.#uncertain.set(matches, this.#uncertainUntil);
    else this.#uncertain = new Map([[() => true, this.#uncertainUntil]]);
  }
}
