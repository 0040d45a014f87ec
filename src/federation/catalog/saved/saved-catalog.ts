import { andThen, type Awaitable } from '../../../base/middleware.js';
import { afterHandshake, type Handshake, type KnownEras } from '../../../protocol/handshake.js';
import { asString } from '../../../protocol/json/json.js';
import type { Era, Topic } from '../../../protocol/vocabulary.js';
import type { Channel } from '../../../upstream/channel.js';
import type { ListKey } from '../../sharing.js';
import type { Catalog } from '../catalog.js';
import { ALL_KINDS, type Kind, KINDS } from '../kinds.js';
import type { FetchedList, ListMemory } from '../list-options.js';
import { type EncodedPart, encodePart, type ListDocuments } from './documents.js';
import { type Choice, choose, expectedCount, markDue, observe, type Parts, type ServerRecord } from './record.js';

/** Lists that arrive together are saved together. */
const BATCH_MS = 10;
const EVERYWHERE = '*';
const MAX_STALLED = 16;

interface SavedCatalogOptions {
  documents: ListDocuments;
  channel: Channel;
  catalog: Catalog;
  /** The key for a server that speaks `era`, and was given these roots. */
  key(era: Era | undefined, roots: string): ListKey;
  /** The era that the connection is expected to speak. */
  era(): Era | undefined;
  roots: {
    /** Whether the running server has asked for them. */
    asked(): boolean;
    /** Empty for a client without any, and unset if it is not known which the server goes by. */
    key(): Awaitable<string | undefined>;
    settled(): Promise<void> | undefined;
  };
  outdated(topic: Topic): void;
}

/** Keeps one connection's lists and the saved ones in step: it shows what others saved, and saves what its server lists. */
export class SavedCatalog implements ListMemory {
  /** What it was last given by the store. */
  choice: Choice | undefined;
  live = false;
  /** The digests of the lists in memory that the store has, or has had. */
  readonly #held = new Map<Kind, string>();
  /** What the running server listed before its first write. */
  readonly #seen = new Map<Kind, EncodedPart & { settling: boolean; saved: boolean }>();
  #caughtUpWith: ServerRecord | undefined;
  #run: { since: number; roots?: string | null } = { since: 0 };
  #batch: NodeJS.Timeout | undefined;
  #saving: Promise<void> | undefined;
  #unwatch: (() => void) | undefined;

  constructor(private readonly options: SavedCatalogOptions) {}

  get eras(): KnownEras {
    return this.options.documents.record.eras;
  }

  get stalled(): boolean {
    const { stalled } = this.options.documents.record;
    return !this.live && stalled.length > 0 && (stalled.includes(EVERYWHERE) || stalled.includes(this.#place));
  }

  /** Takes the saved handshake, and the lists unless they go by roots. Returns whether the server may sleep. */
  restore(): boolean {
    const { documents, channel } = this.options;
    const { record } = documents;
    const key = this.#key('');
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
    const { documents, channel, roots } = this.options;
    if (!this.choice || channel.state === 'up' || documents.record === this.#caughtUpWith) return undefined;
    const taken = andThen(documents.record.asksForRoots ? roots.key() : '', (key) => {
      if (channel.state !== 'up') this.#take(documents.record, key);
    });
    return taken instanceof Promise ? taken : undefined;
  }

  rootsSettled(): Promise<void> | undefined {
    return this.options.documents.record.asksForRoots ? this.options.roots.settled() : undefined;
  }

  expectedCount(kind: Kind): number {
    return expectedCount(this.options.documents.record, this.#key(''), kind);
  }

  /** The server has come up. `found` is unset if it has failed to. */
  started(found: KnownEras | undefined): void {
    if (!found) return this.#stall(this.#place);
    const { documents } = this.options;
    void documents.update((record) => void (record.eras = afterHandshake(record.eras, found)));
    this.#run = { since: documents.record.version };
    this.#seen.clear();
  }

  outlasted(): void {
    this.#stall(EVERYWHERE);
  }

  fetched(kind: Kind, list: FetchedList): void {
    const encoded = encodePart(list, list.until);
    const before = this.#seen.get(kind);
    const isSame = before?.part.digest === encoded.part.digest;
    if (list.afterWrite && !isSame) return this.#changedByWrite(kind);
    if (isSame && before.settling === list.settling) return;
    this.#seen.set(kind, { ...encoded, settling: list.settling, saved: false });
    this.saveSoon();
  }

  saveSoon(): void {
    this.#batch ??= setTimeout(() => this.#save(), BATCH_MS).unref();
  }

  /** The server has ended. */
  stopped(): void {
    const { documents, catalog } = this.options;
    if (this.#batch) this.#save();
    const isUnsure = (kind: Kind): boolean => ['settling', 'outdated'].includes(catalog.list(kind).state);
    if (ALL_KINDS.some(isUnsure)) this.#saving = Promise.resolve(this.#saving).then(() => documents.update(markDue));
    this.#caughtUpWith = undefined;
  }

  async close(): Promise<void> {
    this.#unwatch?.();
    await this.#saving;
    await this.options.documents.written();
  }

  #key(roots: string, era = this.options.era()): ListKey {
    return this.options.key(era, roots);
  }

  /** A failure may be due to the folder or the code, and says nothing of others. */
  get #place(): string {
    const { folder, account, build } = this.#key('');
    return folder + account + build;
  }

  #stall(where: string): void {
    void this.options.documents.update((record) => {
      if (!record.stalled.includes(where)) record.stalled = [where, ...record.stalled].slice(0, MAX_STALLED);
    });
  }

  #take(record: ServerRecord, roots: string | undefined): void {
    const { documents, catalog } = this.options;
    const choice = roots === undefined ? undefined : choose(record, this.#key(roots));
    this.#caughtUpWith = record;
    if (choice) this.choice = choice;
    for (const kind of choice && listsNothing(choice) ? [] : ALL_KINDS) {
      const part = choice?.parts[kind];
      if (part?.digest === this.#held.get(kind)) continue;
      const list = part && documents.readPart(part);
      if (list) catalog.list(kind).restore(list, part.until);
      else catalog.list(kind).end();
      if (list) this.#held.set(kind, part.digest);
      else this.#held.delete(kind);
    }
  }

  /** Such a list is no guide for others, but a reason for the next window to check. */
  #changedByWrite(kind: Kind): void {
    if (this.#seen.get(kind)?.settling) this.#seen.delete(kind);
    if (this.#held.get(kind) === 'written') return;
    if (this.#batch) this.#save();
    this.#saving = Promise.resolve(this.#saving).then(() => {
      this.#held.set(kind, 'written');
      return this.options.documents.update(markDue);
    });
  }

  #save(): void {
    const { documents, channel, roots } = this.options;
    clearTimeout(this.#batch);
    this.#batch = undefined;
    const { handshake } = channel;
    const asksForRoots = roots.asked() || documents.record.asksForRoots;
    const key = asksForRoots ? roots.key() : '';
    this.#saving = Promise.all([key, this.#saving]).then(([given]) =>
      handshake ? this.#observe(handshake, given, asksForRoots) : undefined,
    );
  }

  async #observe({ instructions, ...handshake }: Handshake, roots: string | undefined, asks: boolean): Promise<void> {
    const { documents, catalog } = this.options;
    const run = this.#run;
    const formerRoots = run.roots;
    run.roots = roots ?? null;
    if (roots === undefined || (formerRoots !== undefined && formerRoots !== roots)) {
      // The lists so far were for other roots.
      this.#seen.clear();
      if (roots !== undefined) catalog.refresh();
      return documents.update((record) => void (record.asksForRoots ||= asks));
    }
    const lists = [...this.#seen].filter(([, { settling, saved }]) => !settling && !saved);
    const text = encodePart({ entries: instructions ? [{ text: instructions }] : [], problems: [] });
    const parts: Parts = Object.fromEntries(lists.map(([kind, { part }]) => [kind, part]));
    parts.instructions = text.part;
    for (const [, list] of lists) list.saved = true;
    const seen = { key: this.#key(roots, handshake.era), handshake, parts, checkedAt: Date.now() };
    const place = this.#place;
    let [changed, since] = [[] as string[], run.since];
    const change = (record: ServerRecord): void => {
      const isCurrent = record.version === run.since;
      record.asksForRoots ||= asks;
      if (this.#seen.has('tools')) record.stalled = record.stalled.filter((at) => at !== EVERYWHERE && at !== place);
      changed = observe(record, structuredClone(seen), run.since);
      since = isCurrent ? record.version : run.since;
    };
    await documents.update(change, [text, ...lists.map(([, list]) => list)]);
    run.since = since;
    // Without a usable store, the lists in memory are all there is.
    const stored = choose(documents.reread(), seen.key);
    if (stored) this.choice = stored;
    for (const [kind, { part }] of stored ? lists : []) this.#held.set(kind, part.digest);
    for (const kind of ALL_KINDS) if (changed.includes(kind)) this.options.outdated(KINDS[kind].topic);
  }
}

/** A server that offers tools and lists nothing may be waiting for something, such as an application to be opened. */
function listsNothing({ handshake, parts }: Choice): boolean {
  return !!handshake.capabilities.tools && parts.tools?.count === 0 && ALL_KINDS.every((kind) => !parts[kind]?.count);
}
