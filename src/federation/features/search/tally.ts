/** The scores of one search, over the documents of all its indexes. It takes a word's variants one at a time. */
export class ScoreTally {
  readonly scores: Float32Array;
  /** How many documents have the present variant, and the same with a partial fit counting for less. */
  count = 0;
  holders = 0;
  readonly #ofWord: Float32Array;
  readonly #ofVariant: Float32Array;
  readonly #found: Uint32Array;

  constructor(size: number) {
    this.scores = new Float32Array(size);
    this.#ofWord = new Float32Array(size);
    this.#ofVariant = new Float32Array(size);
    this.#found = new Uint32Array(size);
  }

  /** `impact` is how much the term says of the document, and `fit` how well it fits the variant, both up to 1. */
  note(document: number, impact: number, fit: number): void {
    const before = this.#ofVariant[document] as number;
    if (before === 0) {
      this.#found[this.count++] = document;
      this.holders += fit;
    }
    if (impact * fit > before) this.#ofVariant[document] = impact * fit;
  }

  /** A word adds to a document what its best variant is worth there. */
  endVariant(factor: number): void {
    const [scores, ofWord, ofVariant, found] = [this.scores, this.#ofWord, this.#ofVariant, this.#found];
    for (let hit = 0, { count } = this; hit < count; hit++) {
      const at = found[hit] as number;
      const gain = (ofVariant[at] as number) * factor - (ofWord[at] as number);
      ofVariant[at] = 0;
      if (gain <= 0) continue;
      ofWord[at] = (ofWord[at] as number) + gain;
      scores[at] = (scores[at] as number) + gain;
    }
    this.count = this.holders = 0;
  }

  endWord(): void {
    this.#ofWord.fill(0);
  }
}
