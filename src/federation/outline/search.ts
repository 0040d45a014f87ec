import { count, plural } from '../../base/format.js';
import { boundary, lineEnd } from './cut.js';
import { jsonIn } from './structure.js';
import { isContainer, type Value } from './value.js';
import { finishNow, STEP, type Work } from './work.js';

/** From the best match to the worst. */
const [EXACT, PHRASE, WORDS, PART, NONE] = [0, 1, 2, 3, 4];
// With these bounds on a query, a search takes time in proportion to the text alone.
const LONGEST_PHRASE = 250;
const MOST_WORDS = 12;
const MOST_MATCHES = 2000;
const WINDOW = 300;
const WORD_CHARACTER = /[\p{Script=Latin}\p{Script=Cyrillic}\p{Script=Greek}\d]/u;

const ESCAPED_LETTER = /\\u0(?:03\d|0[4-7]|130)/;

interface Match {
  /** The member that matched. */
  field: string;
  print: () => Work<string>;
}

// `toLowerCase` writes a sigma by its place in the word, and makes two characters of "İ".
const folded = (text: string): string => text.replaceAll('İ', 'i').toLowerCase().replaceAll('ς', 'σ');

/** The position of the first occurrence that is no part of a longer word or, if `isAlone`, of a time or decimal. */
function wordAt(text: string, word: string, isAlone = false): number {
  const [opens, closes] = [WORD_CHARACTER.test(word.charAt(0)), WORD_CHARACTER.test(word.slice(-1))];
  for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + word.length)) {
    if (isAlone && isInNumber(text, at, at + word.length)) continue;
    if (opens && WORD_CHARACTER.test(text.charAt(at - 1))) continue;
    if (!closes || !WORD_CHARACTER.test(text.charAt(at + word.length))) return at;
  }
  return -1;
}

const isInNumber = (text: string, start: number, end: number): boolean =>
  /^\d[.:/-]\d$/.test(text.slice(Math.max(0, start - 2), start + 1)) ||
  /^\d[.:/-]\d$/.test(text.slice(end - 1, end + 2));

/** Collects the items and lines that match one query. */
export class Search {
  private readonly whole: string;
  private readonly phrase: string;
  private readonly words: string[];
  private readonly plainWords: string[];
  private readonly matches: Match[][] = [[], [], [], []];
  private total = 0;

  constructor(query: string) {
    this.whole = folded(query.trim());
    this.phrase = this.whole.slice(0, LONGEST_PHRASE);
    const words = this.phrase.split(/[\s,|"]+|:(?=\s)|(?<="):/).filter(Boolean);
    this.words = words.length > 0 ? words.slice(0, MOST_WORDS) : [this.phrase];
    this.plainWords = (this.phrase.match(/[a-z\d]+/g) ?? []).slice(0, MOST_WORDS);
  }

  private add(rank: number, match: Match): void {
    if (rank === NONE) return;
    this.total++;
    if (this.matches[rank]!.length < MOST_MATCHES) this.matches[rank]!.push(match);
  }

  private rank(text: string): number {
    if (!this.words.every((word) => text.includes(word))) return NONE;
    if (text.trim() === this.whole) return EXACT;
    if (wordAt(text, this.phrase, true) >= 0) return PHRASE;
    return this.words.every((word) => wordAt(text, word) >= 0) ? WORDS : PART;
  }

  /** A quick look at a small item's source, which spares most items the decoding. */
  rulesOut(key: string, item: Value): boolean {
    const source = folded(`${key} ${finishNow(item.text())}`);
    if (ESCAPED_LETTER.test(source)) return false;

    const words = source.includes('\\') ? this.plainWords : this.words;
    return !words.every((word) => source.includes(word));
  }

  /** `key` is the item's key in an object. */
  *item(key: string, item: Value, print: Match['print']): Work<void> {
    let all = folded(key);
    let best = all === this.whole ? EXACT : NONE;
    let field = '';
    const pending: [string, Value][] = [['', item]];
    for (const [name, value] of pending) {
      for (const [inner, member] of value.entries()) pending.push([value.kind === 'array' ? name : inner, member]);
      const text = isContainer(value) ? '' : yield* value.text();
      const structure = text.includes('\\') || /^\s*[[{]/.test(text) ? yield* jsonIn(text) : undefined;
      if (structure) pending.push([name, structure.value]);
      const rank = this.rank(folded(text));
      if (rank < best) [best, field] = [rank, name];
      all += `\n${folded(name)} ${folded(text)}`;
      if (text.length > 1000) yield;
    }
    this.add(Math.min(best, Math.max(PHRASE, this.rank(all))), { field, print });
  }

  /** A huge line is searched in pieces that overlap, and each gives a window around its match. */
  *lines(text: string, label: string): Work<void> {
    const firstLine = this.whole.includes('\n') ? new Search(this.whole.split('\n')[0]!) : this;
    for (let start = 0, number = 1, unpaused = 0; start < text.length; number++) {
      const [from, end, line] = [start, lineEnd(text, start), number];
      for (let at = from; at < end; at += 4 * WINDOW) {
        const isLast = end - at <= 5 * WINDOW;
        const piece = folded(text.slice(at, isLast ? end : at + 5 * WINDOW));
        const rank = firstLine.rank(piece);
        if (rank !== NONE) {
          const { phrase, words } = firstLine;
          const offset = [
            wordAt(piece, phrase, true),
            wordAt(piece, phrase),
            piece.indexOf(phrase),
            piece.indexOf(words[0]!),
          ].find((found) => found >= 0)!;
          const isWhole = isLast && at === from;
          const [left, right] = isWhole
            ? [from, end]
            : [at + offset - WINDOW, at + offset + this.whole.length + WINDOW];
          // The next piece begins with what follows 4 windows.
          if (isLast || offset < 4 * WINDOW) {
            const print = function* (): Work<string> {
              yield;
              if (isWhole) return label + withContext(text, from, end, line);
              const [a, b] = [boundary(text, Math.max(from, left)), boundary(text, Math.min(end, right))];
              return `${label}${line}, from character ${count(a - from + 1)}: ${a > from ? '…' : ''}${text.slice(a, b)}${b < end ? '…' : ''}`;
            };
            this.add(rank, { field: '', print });
          }
        }
        if ((unpaused += piece.length + 50) > STEP) {
          unpaused = 0;
          yield;
        }
        if (isLast) break;
      }
      if (number % 1024 === 0) yield;
      start = end + 1;
    }
  }

  *report(): Work<string | undefined> {
    if (this.total === 0) return undefined;
    const [exact, phrase, words, part] = this.matches as [Match[], Match[], Match[], Match[]];
    // An id is the value of its field in one item, and a quantity in many.
    const uses = new Map<string, number>();
    for (const { field } of exact) uses.set(field, (uses.get(field) ?? 0) + 1);
    const better = [...exact.sort((a, b) => uses.get(a.field)! - uses.get(b.field)!), ...phrase, ...words];
    const shown = [...better, ...(better.length > 0 ? part.slice(0, 5) : part)];
    const missing = this.total - shown.length;
    let text = `${plural(this.total, 'match', 'matches')}, best first.`;
    if (missing > 0) {
      text += ` The ${count(missing)} weakest are not shown: add a word or a pointer to narrow the search.`;
    }
    for (const match of shown) {
      text += `\n${yield* match.print()}`;
      yield;
    }
    return text;
  }
}

function withContext(text: string, start: number, end: number, number: number): string {
  const near = (line: string, at: number): string =>
    `${at}- ${line.length > WINDOW ? `${line.slice(0, boundary(line, WINDOW))}…` : line}\n`;
  const previous =
    start > 0 ? near(text.slice(start < 2 ? 0 : text.lastIndexOf('\n', start - 2) + 1, start - 1), number - 1) : '';
  const next = end + 1 < text.length ? near(text.slice(end + 1, lineEnd(text, end + 1)), number + 1) : '';
  return `${previous}${number}: ${text.slice(start, end)}\n${next}`;
}
