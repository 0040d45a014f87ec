const FREE = Promise.resolve();

/** Bounds how many things run at once, first come first served. p-limit would make eight promises for each. */
export class Slots {
  active = 0;
  #size = 1;
  /** Those that wait, oldest last, and then those that came after them, oldest first. `shift` is slow on a long array. */
  #next: (() => void)[] = [];
  #later: (() => void)[] = [];

  get size(): number {
    return this.#size;
  }

  resize(size: number): void {
    this.#size = size;
    this.#admit();
  }

  /** Resolves once a slot is held, which it is until `release`. */
  take(): Promise<void> {
    if (this.active >= this.#size) return new Promise((resolve) => this.#later.push(resolve));
    this.active++;
    return FREE;
  }

  release(): void {
    this.active--;
    this.#admit();
  }

  #admit(): void {
    while (this.active < this.#size && this.#next.length + this.#later.length > 0) {
      if (this.#next.length === 0) [this.#next, this.#later] = [this.#later.reverse(), []];
      this.active++;
      this.#next.pop()?.();
    }
  }
}
