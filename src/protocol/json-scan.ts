export type Span = [start: number, end: number];

export class NestingError extends Error {}

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const MINUS = 0x2d;
const EXACT_INTEGER_DIGITS = 15;
// At lesser depths lie ids, names, cursors and states, which the proxy always reads.
const CONTENT_DEPTH = 3;

const isDigit = (code: number): boolean => code >= 0x30 && code <= 0x39;
const isNumberSign = (code: number): boolean =>
  code === 0x2e || code === 0x2b || code === MINUS || (code | 0x20) === 0x65;

/**
 * Checks the depth, and finds the values that must keep their text: numbers that a double would change, and
 * members that are strings of at least `long` characters. It validates nothing else.
 */
export function scan(text: string, maxDepth: number, long: number): Span[] | undefined {
  let spans: Span[] | undefined;
  let depth = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) {
      const start = at;
      at = closingQuote(text, at);
      if (at - start >= long && depth >= CONTENT_DEPTH && isMember(text, start)) (spans ??= []).push([start, at + 1]);
    } else if (code === 0x7b || code === 0x5b) {
      if (++depth > maxDepth) throw new NestingError(`JSON is nested deeper than ${maxDepth} levels (limits.nesting)`);
    } else if (code === 0x7d || code === 0x5d) depth--;
    else if (code === MINUS || isDigit(code)) {
      const start = at;
      let digitsOnly = code !== MINUS;
      for (let next = text.charCodeAt(at + 1); isDigit(next) || isNumberSign(next); next = text.charCodeAt(++at + 1)) {
        digitsOnly &&= isDigit(next);
      }
      if (digitsOnly && at - start < EXACT_INTEGER_DIGITS) continue;
      const digits = text.slice(start, at + 1);
      if (String(Number(digits)) !== digits) (spans ??= []).push([start, at + 1]);
    }
  }
  return spans;
}

function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at !== -1; at = text.indexOf('"', at + 1)) {
    let before = at - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((at - before) % 2 === 1) return at;
  }
  return text.length;
}

function isMember(text: string, start: number): boolean {
  return /:\s*$/.test(text.slice(Math.max(0, start - 8), start));
}
