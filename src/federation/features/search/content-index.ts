import type { Entry } from '../../../cache/entries/entry.js';
import type { MemoryStore } from '../../../cache/stores/memory.js';
import { passagesOf } from './passages.js';
import { inSlices } from '../../../base/slices.js';
import { WordIndex } from './word-index.js';

/** Decoding a larger entry would hold up other requests. */
const MAX_ENTRY_BYTES = 4e6;
const SEGMENT_BYTES = 2e6;
/** Of `cache.maxSize`, for all indexes together. */
const MAX_SHARE = 1 / 3;
/** A segment that was searched this recently does not make room for another. */
const IN_USE_MS = 60_000;
const [SEGMENT_OVERHEAD, PLACE_OVERHEAD] = [2000, 120];
const FIELDS = [{ worth: 1, typicalLength: 300 }];

/** The index of some entries. It holds nothing of them, so that one that leaves the cache is freed. */
export interface IndexSegment {
  /** Unset once it has left the memory store. */
  index: WordIndex | undefined;
  key: string;
  size: number;
  discardAt: number;
  /** The size of the entries that it was made from. */
  covered: number;
  usedAt: number;
}

/** Where an entry's passages are in a segment. */
export interface Place {
  segment: IndexSegment;
  first: number;
  count: number;
}

const segmentsIn = new WeakMap<MemoryStore<Entry>, Set<IndexSegment>>();
let serial = 0;

/** The words of one partition's cached reads. It grows when it is searched, so storing and serving an entry cost no more. */
export class ContentIndex {
  readonly #places = new WeakMap<Entry, Place>();
  readonly #own = new Set<IndexSegment>();
  readonly #all: Set<IndexSegment>;
  #updating: Promise<void> | undefined;
  /** Until then, a segment is not built again only to find that there is no room for it. */
  #fullUntil = 0;

  constructor(private readonly memory: MemoryStore<Entry>) {
    this.#all = segmentsIn.get(memory) ?? new Set();
    segmentsIn.set(memory, this.#all);
  }

  placeOf(entry: Entry): Place | undefined {
    const place = this.#places.get(entry);
    return place?.segment.index && place;
  }

  /** Makes it cover `entries`, as far as there is room. Returns something to wait for only if it does not yet. */
  update(entries: readonly Entry[]): Promise<void> | undefined {
    if (this.#updating) return this.#updating.then(() => this.update(entries));
    const alive = new Map<IndexSegment, number>();
    let missing = 0;
    for (const entry of entries) {
      const segment = this.placeOf(entry)?.segment;
      if (segment) alive.set(segment, (alive.get(segment) ?? 0) + entry.size);
      else if (entry.size <= MAX_ENTRY_BYTES) missing += entry.size;
    }
    for (const segment of [...this.#own].reverse()) {
      const size = alive.get(segment) ?? 0;
      // Merging only with what is no larger keeps both the segments few and the work for a new entry small.
      const merges = size <= missing && size + missing <= SEGMENT_BYTES && Date.now() >= this.#fullUntil;
      if (merges || size < segment.covered / 2) {
        this.memory.delete(segment.key);
        this.#fullUntil = 0;
        missing += size;
      } else {
        this.memory.get(segment.key);
        segment.usedAt = Date.now();
      }
    }
    if (missing === 0 || Date.now() < this.#fullUntil) return undefined;
    const wanted = entries.filter((entry) => entry.size <= MAX_ENTRY_BYTES && !this.placeOf(entry));
    return (this.#updating = this.#add(wanted).finally(() => (this.#updating = undefined)));
  }

  async #add(entries: Entry[]): Promise<void> {
    // Text whose every word is different has an index of several times its size.
    const room = Math.min(SEGMENT_BYTES, (this.memory.maxSize * MAX_SHARE) / 16);
    for (let next = 0; next < entries.length && Date.now() >= this.#fullUntil;) {
      const first = next;
      let covered = 0;
      while (next < entries.length && covered < room) covered += (entries[next++] as Entry).size;
      await this.#addSegment(entries.slice(first, next), covered);
    }
  }

  async #addSegment(entries: Entry[], covered: number): Promise<void> {
    const texts: string[][] = [];
    await inSlices(entries.length, (at) => texts.push(passagesOf(entries[at] as Entry)));
    const passages = texts.flat();
    const index = await WordIndex.build(passages.length, FIELDS, (at) => [passages[at] as string]);
    const size = index.bytes + SEGMENT_OVERHEAD + PLACE_OVERHEAD * entries.length;
    if (!this.#makeRoom(size)) {
      this.#fullUntil = Date.now() + IN_USE_MS;
      return;
    }
    const discardAt = entries.reduce((latest, { lifetime }) => Math.max(latest, lifetime.freshUntil), 0);
    const segment: IndexSegment = { index, key: `index ${serial++}`, size, discardAt, covered, usedAt: Date.now() };
    let first = 0;
    texts.forEach(({ length: count }, at) => {
      this.#places.set(entries[at] as Entry, { segment, first, count });
      first += count;
    });
    this.#hold(segment);
  }

  /** A method of its own, so that the callback keeps no entry or text alive. */
  #hold(segment: IndexSegment): void {
    this.#own.add(segment);
    this.#all.add(segment);
    this.memory.reserve(segment.key, segment, () => {
      segment.index = undefined;
      this.#own.delete(segment);
      this.#all.delete(segment);
    });
  }

  #makeRoom(size: number): boolean {
    let excess = [...this.#all].reduce((sum, segment) => sum + segment.size, size) - this.memory.maxSize * MAX_SHARE;
    for (const segment of this.#all) {
      if (excess <= 0 || Date.now() - segment.usedAt < IN_USE_MS) continue;
      excess -= segment.size;
      this.memory.delete(segment.key);
    }
    return excess <= 0;
  }
}
