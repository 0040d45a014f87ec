import { fitOf, type Variant } from './query.js';
import { inSlices } from '../../../base/slices.js';
import type { ScoreTally } from './tally.js';
import { termOf, tokensOf, wordsOf } from './words.js';

// BM25F, with fixed typical lengths: averages would let a document that a caller may not see affect the order.
const SATURATION = 1.2;
const LENGTH_EFFECT = 0.75;
const IMPACT_BITS = 8;
const STRIDE = 64;
const MAX_IMPACT = 2 ** IMPACT_BITS - 1;

/** A part of every document: what a word in it is worth, and how many words it usually has. */
export interface Field {
  worth: number;
  typicalLength: number;
}

/** Where matches go: the index's documents are the tally's from `start` on. */
interface Destination {
  tally: ScoreTally;
  start: number;
  hidden: Uint8Array | undefined;
}

interface Term {
  /** A document's position and the term's impact there. */
  postings: number[];
  /** In the document that is being read. */
  frequency: number;
}

/** An inverted index of tools, resources or passages, in one string and typed arrays: it leaves the collector nothing to trace. */
export class WordIndex {
  private constructor(
    readonly size: number,
    /** Every distinct term, each followed by a space. */
    private readonly vocabulary: string,
    /** By term, and one more: where it begins in `vocabulary`. */
    private readonly offsets: Uint32Array,
    /** By term, and one more: where its postings begin. */
    private readonly firsts: Uint32Array,
    private readonly postings: Uint32Array,
    /** A hash table of the terms' numbers, counted from 1. */
    private readonly table: Uint32Array,
  ) {}

  /** `textsOf` gives a document's text for each of `fields`. */
  static async build(size: number, fields: readonly Field[], textsOf: (at: number) => string[]): Promise<WordIndex> {
    const terms = await readTerms(size, fields, textsOf);
    const offsets = new Uint32Array(terms.byText.size + 1);
    const firsts = new Uint32Array(offsets.length);
    const postings = new Uint32Array(terms.postings);
    const table = new Uint32Array(2 * offsets.length);
    const entries = terms.byText.entries();
    await inSlices(terms.byText.size, (id) => {
      const [text, term] = entries.next().value as [string, Term];
      postings.set(term.postings, firsts[id]);
      firsts[id + 1] = (firsts[id] as number) + term.postings.length;
      offsets[id + 1] = (offsets[id] as number) + text.length + 1;
      let slot = hashOf(text) % table.length;
      while (table[slot]) slot = (slot + 1) % table.length;
      table[slot] = id + 1;
    });
    return new WordIndex(size, `${[...terms.byText.keys()].join(' ')} `, offsets, firsts, postings, table);
  }

  get bytes(): number {
    const arrays = [this.offsets, this.firsts, this.postings, this.table];
    return arrays.reduce((sum, { byteLength }) => sum + byteLength, 2 * this.vocabulary.length);
  }

  match(variant: Variant, to: Destination): void {
    const { vocabulary, offsets, table } = this;
    const { term } = variant;
    if (variant.reach === 'whole') {
      for (let slot = hashOf(term) % table.length; table[slot]; slot = (slot + 1) % table.length) {
        const id = (table[slot] as number) - 1;
        if (this.#lengthOf(id) === term.length && vocabulary.startsWith(term, offsets[id])) this.#note(id, 1, to);
      }
      return;
    }
    let id = 0;
    for (let found = vocabulary.indexOf(term); found !== -1; found = vocabulary.indexOf(term, offsets[id + 1])) {
      while ((offsets[id + STRIDE] ?? Infinity) <= found) id += STRIDE;
      while ((offsets[id + 1] as number) <= found) id++;
      const fit = fitOf(variant, found - (offsets[id] as number), this.#lengthOf(id));
      if (fit > 0) this.#note(id, fit, to);
    }
  }

  #lengthOf(id: number): number {
    return (this.offsets[id + 1] as number) - (this.offsets[id] as number) - 1;
  }

  #note(id: number, fit: number, { tally, start, hidden }: Destination): void {
    const { firsts, postings } = this;
    for (let at = firsts[id] as number, last = firsts[id + 1] as number; at < last; at++) {
      const posting = postings[at] as number;
      const position = posting >>> IMPACT_BITS;
      if (!hidden?.[position]) tally.note(start + position, (posting & MAX_IMPACT) / MAX_IMPACT, fit);
    }
  }
}

async function readTerms(
  size: number,
  fields: readonly Field[],
  textsOf: (at: number) => string[],
): Promise<{ byText: Map<string, Term>; postings: number }> {
  const byText = new Map<string, Term>();
  // Most tokens come again and again, and are split and stemmed once.
  const byToken = new Map<string, Term[]>();
  const termFor = (text: string): Term =>
    byText.get(text) ?? (byText.set(text, { postings: [], frequency: 0 }).get(text) as Term);
  let postings = 0;
  await inSlices(size, (at) => {
    const present: Term[] = [];
    textsOf(at).forEach((text, field) => {
      const { worth, typicalLength } = fields[field] as Field;
      const tokens = tokensOf(text).map((token) => {
        let terms = byToken.get(token);
        if (!terms) byToken.set(token, (terms = wordsOf(token).map(termOf).map(termFor)));
        return terms;
      });
      const length = tokens.reduce((sum, terms) => sum + terms.length, 0);
      const each = worth / (1 - LENGTH_EFFECT + (LENGTH_EFFECT * length) / typicalLength);
      for (const terms of tokens) {
        for (const term of terms) {
          if (term.frequency === 0) present.push(term);
          term.frequency += each;
        }
      }
    });
    for (const term of present) {
      term.postings.push(
        (at << IMPACT_BITS) | Math.ceil((MAX_IMPACT * term.frequency) / (term.frequency + SATURATION)),
      );
      term.frequency = 0;
    }
    postings += present.length;
  });
  return { byText, postings };
}

/** FNV-1a. */
function hashOf(text: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash >>> 2;
}
