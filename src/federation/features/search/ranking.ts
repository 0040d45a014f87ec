import type { QueryWord, Variant } from './query.js';
import { ScoreTally } from './tally.js';
import type { WordIndex } from './word-index.js';

/** An index as one caller may search it. */
export interface RankedSource {
  index: WordIndex;
  /** 1 at the positions that are not for this caller. They count for nothing, not even for how rare a word is. */
  hidden: Uint8Array | undefined;
}

interface Scores {
  /** By source and position. 0 is no match. */
  bySource: Float32Array[];
  /** By word of the query. */
  rarities: number[];
}

export function score(sources: readonly RankedSource[], words: readonly QueryWord[]): Scores {
  let size = 0;
  const starts = sources.map(({ index }) => (size += index.size) - index.size);
  const shown = sources.reduce((sum, { index, hidden }) => sum + countShown(index.size, hidden), 0);
  const tally = new ScoreTally(size);
  const lookUp = (variant: Variant): void =>
    sources.forEach(({ index, hidden }, at) => index.match(variant, { tally, start: starts[at] as number, hidden }));

  const rarities = words.map((variants) => {
    let own: { rarity: number; count: number } | undefined;
    for (const variant of variants) {
      if (variant.fallback && own?.count) continue;
      if (variant.enough) lookUp({ ...variant, reach: 'whole' });
      if (tally.count < (variant.enough ?? 1)) lookUp(variant);
      const rarity = Math.log(1 + (shown - tally.holders + 0.5) / (tally.holders + 0.5));
      own ??= { rarity, count: tally.count };
      // A rare synonym of a common word says no more than that word.
      tally.endVariant(variant.weight * Math.min(rarity, own.rarity));
    }
    tally.endWord();
    return own?.rarity ?? 0;
  });
  return { bySource: starts.map((from, at) => tally.scores.subarray(from, starts[at + 1])), rarities };
}

export function countShown(size: number, hidden: Uint8Array | undefined): number {
  let shown = size;
  if (hidden) for (let at = 0; at < size; at++) shown -= hidden[at] as number;
  return shown;
}

/** Keeps the best in one pass, with ties in the order of arrival. Sorting every match would cost more than finding them. */
export class Best<T> {
  total = 0;
  #kept: { score: number; value: T }[] = [];
  #floor = 0;

  constructor(private readonly limit: number) {}

  /** Counts a match, and returns whether it is worth an `add`. */
  admits(score: number): boolean {
    if (score > 0) this.total++;
    return score > this.#floor;
  }

  add(score: number, value: T): void {
    if (this.#kept.push({ score, value }) <= 2 * this.limit) return;
    this.#trim();
    this.#floor = this.#kept.at(-1)?.score ?? Infinity;
  }

  values(): T[] {
    this.#trim();
    return this.#kept.map(({ value }) => value);
  }

  #trim(): void {
    this.#kept = this.#kept.sort((a, b) => b.score - a.score).slice(0, this.limit);
  }
}
