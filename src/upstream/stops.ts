import { setTimeout as sleep } from 'node:timers/promises';

/** A server that has been written to gets this long to save its work, even if somebody waits for it to end. */
const SAVING_MS = 2000;

/** The stops of one channel that are under way. A server may take its time to end until somebody waits for that. */
export class Stops {
  readonly #running = new Set<(atOnce: boolean) => void>();

  /** Runs `stop`, whose argument resolves when the server may no longer take its time. */
  run(mayBeSaving: boolean, stop: (hurried: Promise<void>) => Promise<void>): Promise<void> {
    const savedBy = mayBeSaving ? performance.now() + SAVING_MS : 0;
    let hurry: (atOnce: boolean) => void;
    const hurried = new Promise<void>((resolve) => {
      hurry = (atOnce) => {
        if (atOnce || savedBy <= performance.now()) resolve();
        else void sleep(savedBy - performance.now(), undefined, { ref: false }).then(resolve);
      };
      this.#running.add(hurry);
    });
    return stop(hurried).finally(() => this.#running.delete(hurry));
  }

  hurry(atOnce: boolean): void {
    for (const hurry of this.#running) hurry(atOnce);
  }
}
