import { andThen } from '../../../base/middleware.js';
import { afterHandshake, type KnownEras } from '../../../protocol/handshake.js';
import { asString } from '../../../protocol/json/json.js';
import { ALL_KINDS, type Kind } from '../kinds.js';
import type { FetchedList, ListMemory } from '../list-options.js';
import type { ListState } from '../list-state.js';
import type { SavedOptions } from './options.js';
import { type Choice, choose, expectedCount, isStalled, noteStall, type ServerRecord } from './record.js';
import { type Saved, Saver } from './saver.js';

/** Keeps one connection's lists and the saved ones in step. It shows what others saved, and has a `Saver` for each run. */
export class SavedCatalog implements ListMemory {
  /** What it was last given by the store. */
  choice: Choice | undefined;
  live = false;
  /** The digest of each list in memory. Null for a list of the server's own that the store does not have. */
  readonly #held = new Map<Kind, string | null>();
  #caughtUpWith: ServerRecord | undefined;
  /** The roots that it last took lists for. */
  #roots = '';
  #versionAtLaunch = 0;
  #saver: Saver | undefined;
  #unwatch: (() => void) | undefined;

  constructor(private readonly options: SavedOptions) {}

  get stalled(): boolean {
    const { record } = this.options.documents;
    return !this.live && record.stalled.length > 0 && isStalled(record, this.options.key(''));
  }

  /** Takes the saved handshake, and the lists unless they go by roots. Returns whether the server may sleep. */
  restore(): boolean {
    const { documents, channel } = this.options;
    const { record } = documents;
    const key = this.options.key('');
    // A server gives its handshake before it can ask for roots, so any roots' will do.
    const near = record.copies.find((copy) => copy.key.folder === key.folder && copy.key.client === key.client);
    const choice = choose(record, { ...key, roots: near?.key.roots ?? '' });
    const instructions = choice?.parts.instructions && documents.readPart(choice.parts.instructions);
    this.#unwatch = documents.store.signal.watch(() => void this.catchUp());
    if (!choice || !instructions) return false;
    channel.assume({ ...choice.handshake, instructions: asString(instructions.entries[0]?.text) });
    this.choice = choice;
    if (listsNothing(choice)) return false;
    if (!record.asksForRoots) this.#take(record, '');
    return true;
  }

  catchUp(): Promise<void> | undefined {
    const { documents, rootsKey } = this.options;
    const followsStore = !this.live && (this.choice !== undefined || this.#held.size > 0);
    if (!followsStore || documents.record === this.#caughtUpWith) return undefined;
    const taken = andThen(documents.record.asksForRoots ? rootsKey() : '', (key) => this.#take(documents.record, key));
    return taken instanceof Promise ? taken : undefined;
  }

  rootsSettled(): Promise<void> | undefined {
    return this.options.documents.record.asksForRoots ? this.options.channel.roots.settled() : undefined;
  }

  expectedCount(kind: Kind): number {
    return expectedCount(this.options.documents.record, this.options.key(this.#roots), kind);
  }

  /** The server is about to be started. It runs the code that is installed now, however late its handshake. */
  launching(): void {
    this.#versionAtLaunch = this.options.documents.record.version;
  }

  started(found: KnownEras): void {
    void this.options.documents.update((record) => void (record.eras = afterHandshake(record.eras, found)));
    this.#saver = new Saver(this.options, this.#versionAtLaunch, (saved) => this.#saved(saved), this.#saver?.done);
  }

  failed(): void {
    void this.options.documents.update((record) => noteStall(record, this.options.key('')));
  }

  outlasted(): void {
    void this.options.documents.update((record) => noteStall(record));
  }

  fetched(kind: Kind, list: FetchedList): void {
    if (this.#saver?.fetched(kind, list)) this.#held.set(kind, null);
  }

  /** The server has been given roots. */
  rootsGiven(): void {
    this.#saver?.saveSoon();
  }

  /** The server has ended. */
  stopped(): void {
    const { catalog } = this.options;
    const inState = (state: ListState): Kind[] => ALL_KINDS.filter((kind) => catalog.list(kind).state === state);
    const incomplete = inState('settling');
    for (const kind of incomplete) if (!this.#held.has(kind)) this.#held.set(kind, null);
    this.#saver?.stopped(incomplete.length + inState('outdated').length > 0);
    this.#caughtUpWith = undefined;
  }

  async close(): Promise<void> {
    this.#unwatch?.();
    await this.#saver?.done;
    await this.options.documents.written();
  }

  #take(record: ServerRecord, roots: string | undefined): void {
    const { documents, catalog, channel } = this.options;
    const choice = roots === undefined ? undefined : choose(record, this.options.key(roots));
    const parts = choice && !listsNothing(choice) ? choice.parts : {};
    this.#caughtUpWith = record;
    this.#roots = roots ?? '';
    if (choice) this.choice = choice;
    for (const kind of ALL_KINDS) {
      const [list, part] = [catalog.list(kind), parts[kind]];
      // What a running server has listed is true for it, whatever has been installed since.
      if (channel.state === 'up' && (list.state === 'live' || list.state === 'outdated')) continue;
      if (part?.digest === this.#held.get(kind)) continue;
      const copy = part && documents.readPart(part);
      if (copy) {
        this.#held.set(kind, part.digest);
        list.restore(copy, part.until);
      } else {
        this.#held.delete(kind);
        list.end();
      }
    }
  }

  #saved({ key, digests, changed }: Saved): void {
    const stored = choose(this.options.documents.reread(), key);
    if (stored) this.choice = stored;
    // Without a usable store, the lists in memory are all there is.
    if (this.options.documents.record.copies.length > 0) {
      for (const [kind, digest] of digests) this.#held.set(kind, digest);
    }
    // Other tools or prompts are a sign of other code. Resources change with the data.
    for (const topic of ['tools', 'prompts'] as const) if (changed.includes(topic)) this.options.outdated(topic);
  }
}

/** A server that offers tools and lists nothing may be waiting for something, such as an application to be opened. */
function listsNothing({ handshake, parts }: Choice): boolean {
  return !!handshake.capabilities.tools && parts.tools?.count === 0 && ALL_KINDS.every((kind) => !parts[kind]?.count);
}
