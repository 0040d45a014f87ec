// Checks JSON (https://www.rfc-editor.org/rfc/rfc8259) without building it, and finds the values that keep their text.
import { LARGE } from './payload.js';
import { stringEnd } from './strings.js';

export class NestingError extends Error {}

interface Range {
  start: number;
  end: number;
}

/** A string that is the value of a member named `uri`. */
interface UriSpan extends Range {
  /** Whether that member belongs to one of the bulk's own items, rather than to something deeper. */
  ofItem: boolean;
}

export interface BulkSpan extends Range {
  kind: 'bulk';
  inner: Span[];
  uris: UriSpan[];
}

export type Span = BulkSpan | (Range & { kind: 'number' | 'string' });

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const COLON = 0x3a;
const MINUS = 0x2d;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

const WORDS = new Map(['true', 'false', 'null'].map((word) => [word.charCodeAt(0), word]));

const EXACT_INTEGER_DIGITS = 15;
/** The depth of `params` and `result`. Their own strings are ids, names, cursors and states, which are always read. */
const BODY_DEPTH = 2;
/** Their members that carry what users and servers exchange, and that the proxy seldom looks into. */
const CONTENT_KEYS = new Set(['arguments', 'content', 'contents', 'messages', 'structuredContent']);
const LONGEST_URI_KEY = String.raw`"\u0075\u0072\u0069"`.length;

/**
 * Throws unless `bytes` are JSON of at most `maxDepth` levels. Returns, in order, the numbers that a double would
 * change and, with `keepLarge`, the long strings and the bulks: large content that consists of many small values.
 */
export function scan(bytes: Buffer, maxDepth: number, keepLarge: boolean): Span[] {
  const scanner = new Scanner(bytes, maxDepth, keepLarge);
  const end = scanner.space(scanner.value(scanner.space(0), 0));
  if (end < bytes.length) throw syntaxError(bytes, end);
  return scanner.spans;
}

const isDigit = (byte: number): boolean => byte >= 0x30 && byte <= 0x39;

function syntaxError(bytes: Buffer, at: number): SyntaxError {
  const [found] = bytes.toString('utf8', at, at + 4);
  return new SyntaxError(`Unexpected ${found ? JSON.stringify(found) : 'end'} at byte ${at} of the JSON`);
}

/** Each method takes the offset where its part of the grammar starts, and returns the one after its end. */
class Scanner {
  readonly spans: Span[] = [];
  /** Set while inside one of the `CONTENT_KEYS`. */
  private uris: UriSpan[] | undefined;
  private readonly view: DataView;
  private lastLineBreak = -1;

  constructor(
    private readonly bytes: Buffer,
    private readonly maxDepth: number,
    private readonly keepLarge: boolean,
  ) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  space(start: number): number {
    const { bytes } = this;
    let at = start;
    for (; at < bytes.length && bytes[at]! <= 0x20; at++) {
      if (bytes[at] === 0x0a || bytes[at] === 0x0d) this.lastLineBreak = at;
      else if (bytes[at] !== 0x20 && bytes[at] !== 0x09) throw syntaxError(this.bytes, at);
    }
    return at;
  }

  value(at: number, depth: number): number {
    const first = this.bytes[at]!;
    if (first === QUOTE) return this.string(at);
    if (first === OPEN_OBJECT) return this.container(at, depth + 1, CLOSE_OBJECT);
    if (first === OPEN_ARRAY) return this.container(at, depth + 1, CLOSE_ARRAY);
    return first === MINUS || isDigit(first) ? this.number(at) : this.word(at);
  }

  private container(start: number, depth: number, close: number): number {
    const { bytes, maxDepth } = this;
    if (depth > maxDepth) throw new NestingError(`JSON is nested deeper than ${maxDepth} levels (limits.nesting)`);
    let at = this.space(start + 1);
    if (bytes[at] === close) return at + 1;
    for (;;) {
      at = this.space(close === CLOSE_OBJECT ? this.member(at, depth) : this.value(at, depth));
      if (bytes[at] === close) return at + 1;
      if (bytes[at] !== COMMA) throw syntaxError(this.bytes, at);
      at = this.space(at + 1);
    }
  }

  private member(key: number, depth: number): number {
    const { bytes } = this;
    if (bytes[key] !== QUOTE) throw syntaxError(bytes, key);
    const keyEnd = this.string(key);
    const uris = this.uris && this.spellsUri(key, keyEnd) ? this.uris : undefined;
    const colon = this.space(keyEnd);
    if (bytes[colon] !== COLON) throw syntaxError(bytes, colon);
    const start = this.space(colon + 1);
    if (this.keepLarge && depth === BODY_DEPTH && (bytes[start] === OPEN_OBJECT || bytes[start] === OPEN_ARRAY)) {
      if (CONTENT_KEYS.has(this.text(key, keyEnd))) return this.content(start);
    }
    const end = this.value(start, depth);
    if (!this.keepLarge || depth <= BODY_DEPTH || bytes[start] !== QUOTE) return end;
    uris?.push({ start, end, ofItem: depth === BODY_DEPTH + 2 });
    if (end - start >= LARGE) this.spans.push({ kind: 'string', start, end });
    return end;
  }

  private content(start: number): number {
    const { spans } = this;
    const before = spans.length;
    const uris: UriSpan[] = (this.uris = []);
    const end = this.value(start, BODY_DEPTH);
    this.uris = undefined;
    const inner = spans.slice(before);
    const inStrings = inner.reduce((sum, span) => sum + (span.kind === 'string' ? span.end - span.start : 0), 0);
    // On stdio and in an event stream, a line break would end the message.
    if (end - start - inStrings >= LARGE && this.lastLineBreak < start) {
      spans.splice(before, inner.length, { kind: 'bulk', start, end, inner, uris });
    }
    return end;
  }

  private string(start: number): number {
    const end = stringEnd(this.bytes, this.view, start + 1);
    if (end < 0) throw syntaxError(this.bytes, ~end);
    return end;
  }

  private number(start: number): number {
    const { bytes } = this;
    const first = bytes[start] === MINUS ? start + 1 : start;
    const integerEnd = bytes[first] === 0x30 ? first + 1 : this.digits(first);
    let end = bytes[integerEnd] === 0x2e ? this.digits(integerEnd + 1) : integerEnd;
    if ((bytes[end]! | 0x20) === 0x65) {
      end = this.digits(bytes[end + 1] === MINUS || bytes[end + 1] === 0x2b ? end + 2 : end + 1);
    }
    // Other numbers may or may not survive as a double. That is found out only for those that are decoded.
    const plain = first === start && end === integerEnd && end - start <= EXACT_INTEGER_DIGITS;
    if (!plain) this.spans.push({ kind: 'number', start, end });
    return end;
  }

  private digits(start: number): number {
    let at = start;
    while (at < this.bytes.length && isDigit(this.bytes[at]!)) at++;
    if (at === start) throw syntaxError(this.bytes, at);
    return at;
  }

  private word(start: number): number {
    const word = WORDS.get(this.bytes[start]!);
    if (!word) throw syntaxError(this.bytes, start);
    for (let at = 1; at < word.length; at++) {
      if (this.bytes[start + at] !== word.charCodeAt(at)) throw syntaxError(this.bytes, start + at);
    }
    return start + word.length;
  }

  private spellsUri(start: number, end: number): boolean {
    const { bytes } = this;
    // Another spelling has an escape in the place of one of the three letters.
    const escaped = bytes[start + 1] === BACKSLASH || bytes[start + 2] === BACKSLASH || bytes[start + 3] === BACKSLASH;
    if (escaped) return end - start <= LONGEST_URI_KEY && this.text(start, end) === 'uri';
    return end - start === 5 && bytes[start + 1] === 0x75 && bytes[start + 2] === 0x72 && bytes[start + 3] === 0x69;
  }

  private text(start: number, end: number): string {
    return JSON.parse(this.bytes.toString('utf8', start, end)) as string;
  }
}
