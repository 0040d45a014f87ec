import { SHORTEST_PASSWORD, SHORTEST_SECRET } from '../base/secret-length.js';

/** A character is shifted out of these 30 bits after `SHORTEST_SECRET` steps, so the hash is one of the latest few. */
const roll = (hash: number, code: number): number => ((hash << 5) ^ code) & 0x3fffffff;
const CUT = '…';
const FILTER_BITS = 18;
const slotOf = (hash: number): number => Math.imul(hash, 0x9e3779b1) >>> (32 - FILTER_BITS);

/** Blanks secrets in one pass over a text, however many they are. */
export class Redactor {
  readonly #secrets = new Set<string>();
  /** The lengths of the secrets, by the hash of how they begin. */
  readonly #lengths = new Map<number, number[]>();
  /** Rules out most positions several times faster than the map would. */
  #filter: Uint8Array | undefined;
  /** Matches the short secrets. */
  #words: RegExp | undefined;

  add(secret: string): void {
    if (secret.length < SHORTEST_PASSWORD) return;
    this.#secrets.add(secret);
    if (secret.length < SHORTEST_SECRET) {
      const words = [...this.#secrets].filter(({ length }) => length < SHORTEST_SECRET);
      const escaped = words.sort((a, b) => b.length - a.length).map((word) => word.replace(/\W/g, '\\$&'));
      this.#words = new RegExp(`(?<!\\w)(?:${escaped.join('|')})(?!\\w)`, 'g');
      return;
    }
    let hash = 0;
    for (let at = 0; at < SHORTEST_SECRET; at++) hash = roll(hash, secret.charCodeAt(at));
    const lengths = this.#lengths.get(hash) ?? [];
    if (!lengths.includes(secret.length)) this.#lengths.set(hash, [...lengths, secret.length]);
    (this.#filter ??= new Uint8Array(2 ** FILTER_BITS))[slotOf(hash)] = 1;
  }

  redact(text: string, mark: string): string {
    const shown = this.#withoutLong(text, mark);
    return this.#words ? shown.replace(this.#words, () => mark) : shown;
  }

  /** Secrets that overlap are blanked as one, so that no part of either is left. So is one that `excerpt` has cut. */
  #withoutLong(text: string, mark: string): string {
    const filter = this.#filter;
    if (!filter) return text;
    let shown = '';
    let blankedTo = 0;
    let cut = text.indexOf(CUT);
    for (let at = 0, hash = 0; at < text.length; at++) {
      hash = roll(hash, text.charCodeAt(at));
      const start = at + 1 - SHORTEST_SECRET;
      if (filter[slotOf(hash)] === 0 || start < 0) continue;
      if (cut !== -1 && cut <= at) cut = text.indexOf(CUT, at + 1);
      for (const length of this.#lengths.get(hash) ?? []) {
        const isWhole = start + length <= text.length && this.#secrets.has(text.slice(start, start + length));
        const end = isWhole ? start + length : cut;
        if (end <= blankedTo) continue;
        if (!isWhole && (cut >= start + length || !this.#beginsSecret(text.slice(start, cut)))) continue;
        if (start >= blankedTo) shown += `${text.slice(blankedTo, start)}${mark}`;
        blankedTo = end;
      }
    }
    return shown + text.slice(blankedTo);
  }

  #beginsSecret(text: string): boolean {
    return [...this.#secrets].some((secret) => secret.startsWith(text));
  }
}
