import type { DocumentStore } from '../../cache/stores/shared-store.js';

const VERSION = 1;
const MAX_IDS = 1000;

/**
 * The clients without a session that have written to one server, kept for the next proxy on the same address. Nothing
 * else would tell them that the proxy has restarted. One proxy has an address at a time, so this takes no lock.
 */
export class SavedWriters {
  readonly ids: Set<string>;
  readonly #key: string;

  constructor(
    private readonly store: DocumentStore,
    url: string,
    server: string,
  ) {
    this.#key = JSON.stringify(['writers', VERSION, url, server]);
    this.ids = new Set(JSON.parse(store.readDocument(this.#key)?.toString() ?? '[]') as string[]);
  }

  add(id: string): void {
    if (this.ids.has(id)) return;
    if (this.ids.size === MAX_IDS) this.ids.delete(this.ids.values().next().value as string);
    this.ids.add(id);
    this.#save();
  }

  delete(id: string): void {
    if (this.ids.delete(id)) this.#save();
  }

  #save(): void {
    this.store.writeDocument(this.#key, Buffer.from(JSON.stringify([...this.ids])), []);
  }
}
