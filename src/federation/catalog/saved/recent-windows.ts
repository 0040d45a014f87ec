import { randomUUID } from 'node:crypto';
import { comparablePath } from '../../../base/system/spelling.js';
import type { DocumentStore } from '../../../cache/stores/shared-store.js';

const VERSION = 1;
const RECENT = 5;
const MIN_USES = 3;

interface RecentWindow {
  id: string;
  /** The names of the servers that it sent a request to. */
  used: string[];
}

/** Which servers the latest windows in this folder have used. A lost update costs time at worst, so it takes no lock. */
export class RecentWindows {
  readonly #key = JSON.stringify(['windows', VERSION, comparablePath(process.cwd())]);
  #own: RecentWindow | undefined;
  #earlier: RecentWindow[] = [];

  constructor(private readonly store: DocumentStore) {}

  isUsual(server: string): boolean {
    if (!this.#own) this.#save([]);
    const uses = this.#earlier.filter(({ used }) => used.includes(server)).length;
    return uses >= MIN_USES && uses > this.#earlier.length / 2;
  }

  noteUse(server: string): void {
    if (!this.#own?.used.includes(server)) this.#save([server]);
  }

  #save(servers: string[]): void {
    const windows = JSON.parse(this.store.readDocument(this.#key)?.toString() ?? '[]') as RecentWindow[];
    if (!this.#own) this.#earlier = windows;
    const own = (this.#own ??= { id: randomUUID(), used: [] });
    own.used.push(...servers);
    const latest = [own, ...windows.filter(({ id }) => id !== own.id)].slice(0, RECENT);
    this.store.writeDocument(this.#key, Buffer.from(JSON.stringify(latest)), []);
  }
}
