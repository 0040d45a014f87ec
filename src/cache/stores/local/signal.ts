import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { forThisTurn } from '../../../base/for-this-turn.js';
import { attempt } from '../../../base/system-errors.js';
import { stampOf, watchFile } from '../../../base/watch-file.js';
import { replaceFile } from '../../../base/system/files.js';
import type { Signal } from '../shared-store.js';
import { FILE_MODE, type StoreFolder } from './folder.js';

/** A watch must not compete with the opening of a window. */
const WATCH_DELAY_MS = 1000;

/** A file that is replaced to tell all processes something. Looking at it costs one `stat`. */
export class FileSignal implements Signal {
  readonly #path: string;
  readonly #listeners = new Set<() => void>();
  readonly #current: () => { stamp: string };
  #timer: NodeJS.Timeout | undefined;
  #unwatch: (() => void) | undefined;

  constructor(private readonly store: StoreFolder) {
    this.#path = join(store.path, 'signal');
    this.#current = forThisTurn(() => ({ stamp: stampOf(this.#path) }));
  }

  get stamp(): string {
    return this.#current().stamp;
  }

  raise(): void {
    attempt(() =>
      this.store.withTemporary((temporary) => {
        writeFileSync(temporary, '', { mode: FILE_MODE });
        replaceFile(temporary, this.#path);
      }),
    );
  }

  watch(listener: () => void): () => void {
    const tell = (): void => this.#listeners.forEach((each) => each());
    this.#timer ??= setTimeout(() => {
      this.#unwatch = watchFile(this.#path, tell);
      tell();
    }, WATCH_DELAY_MS).unref();
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#unwatch?.();
  }
}
