import { randomUUID } from 'node:crypto';
import type { SharedStore } from './shared-store.js';

const BEAT_MS = 1000;
/** A beat vouches for its process for this long. */
export const VOUCHED_MS = 2500;

interface Run {
  name: string;
  timer: NodeJS.Timeout;
  beatAt: number;
}

interface HeartbeatOptions {
  store: SharedStore;
  /** Whether any entry still relies on a subscription of this process. */
  needed(): boolean;
  /** The process did not run for a while, so updates may be waiting unread. */
  interrupted(): void;
}

/**
 * Shows other processes that this one has been listening to its subscriptions without a break. An entry names the run
 * of beats in which it was stored, and a run that has once lapsed is never taken up again.
 */
export class Heartbeat {
  #run: Run | undefined;

  constructor(private readonly options: HeartbeatOptions) {}

  /** The name of the present run. If there is none, one begins. */
  current(): string {
    if (this.#run) return this.#run.name;
    const timer = setInterval(() => this.#beat(run), BEAT_MS).unref();
    const run: Run = (this.#run = { name: randomUUID(), timer, beatAt: Date.now() });
    this.options.store.beat(run.name);
    return run.name;
  }

  stop(): void {
    if (!this.#run) return;
    clearInterval(this.#run.timer);
    this.options.store.endBeats(this.#run.name);
    this.#run = undefined;
  }

  #beat(run: Run): void {
    // By the wall clock, so that the machine's sleep counts.
    const lapsed = Math.abs(Date.now() - run.beatAt) >= VOUCHED_MS;
    if (lapsed) this.options.interrupted();
    if (lapsed || !this.options.needed()) return this.stop();
    run.beatAt = Date.now();
    this.options.store.beat(run.name);
  }
}
