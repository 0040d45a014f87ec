import { announcesChanges, type Handshake } from '../../../protocol/handshake.js';
import type { ListKey } from '../../sharing.js';
import type { Kind } from '../kinds.js';
import type { FetchedList } from '../list-options.js';
import { SETTLE_MS } from '../settling.js';
import { type EncodedPart, encodePart } from './documents.js';
import type { SavedOptions } from './options.js';
import { endStall, markDue, observe, type PartName, type Parts } from './record.js';

/** Lists that arrive together are saved together. */
const BATCH_MS = 10;

export interface Saved {
  key: ListKey;
  digests: [Kind, string][];
  /** The parts that have turned out to have changed. */
  changed: PartName[];
}

/** Saves what one run of a server lists before its first write. */
export class Saver {
  /** Each list as it was last fetched before a write. */
  readonly #seen = new Map<Kind, { digest: string; settling: boolean }>();
  readonly #unsaved = new Map<Kind, EncodedPart>();
  /** The roots that those lists are for. Null if they are not known, and unset before the first save. */
  #roots: string | null | undefined;
  #batch: NodeJS.Timeout | undefined;
  #askedForCheck = false;
  #changedTools = false;
  readonly #startedAt = Date.now();

  constructor(
    private readonly options: SavedOptions,
    /** The record's version when the run was launched. It keeps up with the changes that the run itself finds. */
    private since: number,
    private readonly saved: (saved: Saved) => void,
    /** Resolves once all that is under way has been written, by earlier runs too. */
    public done: Promise<void> = Promise.resolve(),
  ) {}

  /** Returns whether the list holds for this run alone. */
  fetched(kind: Kind, list: FetchedList): boolean {
    const encoded = encodePart(list, list.until);
    const { settling } = list;
    const before = this.#seen.get(kind);
    const isSame = before?.digest === encoded.part.digest;
    if (list.afterWrite && !isSame) {
      this.#flush();
      this.#askForCheck();
      return true;
    }
    if (isSame && before.settling === settling) return false;
    this.#seen.set(kind, { digest: encoded.part.digest, settling });
    if (!settling) this.#unsaved.set(kind, encoded);
    this.saveSoon();
    return false;
  }

  saveSoon(): void {
    this.#batch ??= setTimeout(() => this.#flush(), BATCH_MS).unref();
    // The client is asked for its roots now, since it may have left by then.
    if (this.options.channel.roots.asked) void this.options.rootsKey();
  }

  /** The run has ended. `isUnsure` says that one of its lists was incomplete or outdated. */
  stopped(isUnsure: boolean): void {
    const { channel, documents } = this.options;
    this.#flush();
    if (isUnsure) return this.#askForCheck();
    if (Date.now() - this.#startedAt >= SETTLE_MS || !mayAddTools(channel.handshake)) return;
    // An upgrade may list as many tools as before, and still lack those that come late.
    this.done = this.done.then(() => (this.#changedTools ? documents.update(markDue) : undefined));
  }

  #flush(): void {
    if (!this.#batch) return;
    const { documents, channel, rootsKey } = this.options;
    clearTimeout(this.#batch);
    this.#batch = undefined;
    const { handshake } = channel;
    const asksForRoots = channel.roots.asked || documents.record.asksForRoots;
    this.done = Promise.all([asksForRoots ? rootsKey() : '', this.done]).then(([given]) => {
      const isFor = given !== undefined && (this.#roots === undefined || this.#roots === given);
      this.#roots = given ?? null;
      return isFor && handshake ? this.#save(handshake, given, asksForRoots) : this.#startOver(asksForRoots);
    });
  }

  /** What the run lists is no guide for others, but a reason for the next window to check. */
  #askForCheck(): void {
    if (this.#askedForCheck) return;
    this.#askedForCheck = true;
    this.done = this.done.then(() => this.options.documents.update(markDue));
  }

  /** The lists so far were for other roots. */
  #startOver(asksForRoots: boolean): Promise<void> {
    this.#seen.clear();
    this.#unsaved.clear();
    if (this.#roots !== null) this.options.catalog.refresh();
    return this.options.documents.update((record) => void (record.asksForRoots ||= asksForRoots));
  }

  async #save({ instructions, ...handshake }: Handshake, roots: string, asksForRoots: boolean): Promise<void> {
    const lists = [...this.#unsaved];
    this.#unsaved.clear();
    this.#askedForCheck = false;
    const text = encodePart({ entries: instructions ? [{ text: instructions }] : [], problems: [] });
    const parts: Parts = Object.fromEntries(lists.map(([kind, { part }]) => [kind, part]));
    parts.instructions = text.part;
    const key = this.options.key(roots, handshake.era);
    const seen = { key, handshake, parts, checkedAt: Date.now() };
    let [changed, since] = [[] as PartName[], this.since];
    await this.options.documents.update(
      (record) => {
        const isCurrent = record.version === this.since;
        record.asksForRoots ||= asksForRoots;
        if (this.#seen.has('tools')) endStall(record, key);
        changed = observe(record, structuredClone(seen), this.since);
        since = isCurrent ? record.version : this.since;
      },
      [text, ...lists.map(([, list]) => list)],
    );
    this.since = since;
    this.#changedTools ||= changed.includes('tools');
    this.saved({ key, digests: lists.map(([kind, { part }]) => [kind, part.digest]), changed });
  }
}

function mayAddTools(handshake: Handshake | undefined): boolean {
  return !!handshake && !handshake.sessionless && announcesChanges(handshake, 'tools');
}
