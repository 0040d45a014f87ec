import { setImmediate as nextTurn } from 'node:timers/promises';
import { vi } from 'vitest';
import { onCleanup } from '../support/index.js';

const TICK = 250;

interface Owner {
  readonly frozen: boolean;
}

/** Time that passes only on request. A schedule can be repeated only if nothing in it waits for a real pause. */
export class ModelClock {
  now = Date.now();
  /** When the last leap ended that was longer than a tick. */
  evenSince = this.now;
  readonly #due = new Map<object, { at: number; run: () => void; owner: Owner }>();
  #busy = false;

  constructor() {
    const origin = this.now - Math.ceil(performance.now());
    const [realRandom, realNow] = [Math.random, Date.now.bind(Date)];
    vi.stubGlobal('Date', Object.assign(class extends Date {}, { now: () => this.now }));
    // Libraries are loaded once for all proxies, and use these.
    const { setTimeout, clearTimeout } = this.timersFor({ frozen: false });
    vi.stubGlobal('setTimeout', setTimeout);
    vi.stubGlobal('clearTimeout', clearTimeout);
    performance.now = () => this.now - origin;
    // The store compares files' times with that of the boot, so the sum of these two must stay real.
    Object.defineProperty(performance, 'timeOrigin', { configurable: true, get: () => realNow() - performance.now() });
    // Backoff has jitter.
    Math.random = () => 0.5;
    onCleanup(() => {
      vi.unstubAllGlobals();
      for (const key of ['now', 'timeOrigin']) Reflect.deleteProperty(performance, key);
      Math.random = realRandom;
    });
  }

  /** The timer functions of one process. Its timers wait while it is frozen. */
  timersFor(owner: Owner) {
    const realClear = clearTimeout;
    const clear = (timer: any) => this.#due.delete(timer) || (timer?.hasRef && realClear(timer));
    return {
      setTimeout: (run: (...args: any[]) => void, ms = 0, ...args: unknown[]) =>
        this.#timer(owner, () => run(...args), ms, false),
      setInterval: (run: () => void, ms = 0) => this.#timer(owner, run, ms, true),
      clearTimeout: clear,
      clearInterval: clear,
      setImmediate: (run: (...args: unknown[]) => void, ...args: unknown[]) => {
        this.#busy = true;
        return setImmediate(run, ...args);
      },
    };
  }

  /** Drops the timers of a process that has ended. */
  forget(owner: Owner) {
    for (const [timer, due] of this.#due) if (due.owner === owner) this.#due.delete(timer);
  }

  /** Runs an interval once however long the leap, as after a suspend of the whole machine. */
  leap(ms: number) {
    this.now += ms;
    if (ms > TICK) this.evenSince = this.now;
    for (const [timer, { at, run, owner }] of [...this.#due]) {
      if (at <= this.now && !owner.frozen && this.#due.delete(timer)) run();
    }
  }

  /** Lets time pass in steps so short that no process takes them for a suspend. */
  async pass(ms: number) {
    for (const end = this.now + ms; this.now < end; await this.#idle()) this.leap(TICK);
  }

  /** Lets all that needs no answer from a server run to its end, short pauses included. */
  async settle() {
    for (let round = 0; round < 4; round++) {
      if (round > 0) this.leap(50);
      await this.#idle();
    }
  }

  async #idle() {
    for (let quiet = 0; quiet < 2; quiet = this.#busy ? 0 : quiet + 1) {
      this.#busy = false;
      await nextTurn();
    }
  }

  #timer(owner: Owner, callback: () => void, ms: number, repeats: boolean) {
    const run = () => {
      if (repeats) timer.refresh();
      callback();
    };
    const timer = {
      ref: () => timer,
      unref: () => timer,
      refresh: (): object => (this.#due.set(timer, { at: this.now + ms, run, owner }), timer),
    };
    return timer.refresh();
  }
}
