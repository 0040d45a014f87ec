import type { Value } from './value.js';
import { STEP, type Work } from './work.js';

// A token is four integers. An object's tokens alternate between key and value.
const [START, END, NEXT, COUNT, WIDTH] = [0, 1, 2, 3, 4];
const [QUOTE, APOSTROPHE, COMMA, COLON, BACKSLASH] = [34, 39, 44, 58, 92];
const [PAREN, ZERO, NINE, BRACKET, BRACE] = [40, 48, 57, 91, 123];
// After JSON's literals come Python's, and its calls, such as Decimal('1.10').
const LITERAL =
  /-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null|True|False|None|NaN|[\w.]{1,40}\((?:[^()\n]|\([^()\n]{0,200}\)){0,200}\)/y;

const AFTER_STRING = / *(?:[\t\r\n,:\]})]|$)/y;
const LONGEST_REPAIR = 1000;

/**
 * The positions of the JSON values, or Python reprs, in one text. `JSON.parse` would round numbers, could not
 * pause, and would build millions of objects to show a hundred.
 */
export class Tokens {
  data = new Int32Array(16);
  length = 0;
  /** Where reading has stopped. */
  position = 0;
  private open: number[] = [];
  private expects: 'value' | 'colon' | 'comma' = 'value';

  constructor(readonly source: string) {}

  /** Reads the container at `from`, and says whether it was whole. If not, the tokens hold what came before the flaw. */
  *read(from: number): Work<boolean> {
    this.position = from;
    this.expects = 'value';
    while (this.advance(this.position + STEP)) yield;
    const whole = this.open.length === 0;
    for (const token of this.open.splice(0)) this.close(token, this.position, this.length);
    return whole;
  }

  private close(token: number, end: number, next: number): void {
    this.data[token + END] = end;
    this.data[token + NEXT] = next;
  }

  /** Says whether there is more to read. */
  private advance(until: number): boolean {
    const { source, open } = this;
    let { position: at, expects, data, length } = this;
    let parent = open.at(-1) ?? -1;
    let opener = parent < 0 ? 0 : source.charCodeAt(data[parent]!);
    const last = Math.min(until, source.length);
    while (at < last) {
      const code = source.charCodeAt(at);
      if (code <= 32) at++;
      else if (code === (expects === 'colon' ? COLON : COMMA) && expects !== 'value') {
        expects = 'value';
        at++;
      } else if (code === opener + (opener === PAREN ? 1 : 2)) {
        if (opener === BRACE && data[parent + COUNT]! % 2 === 1) break;
        this.close(open.pop()!, ++at, length);
        if (open.length === 0) break;
        parent = open[open.length - 1]!;
        opener = source.charCodeAt(data[parent]!);
        expects = 'comma';
      } else {
        const opens = code === BRACE || code === BRACKET || code === PAREN;
        const isKey = opener === BRACE && data[parent + COUNT]! % 2 === 0;
        if (expects !== 'value' || (opens && isKey)) break;
        const end = opens ? at + 1 : scalarEnd(source, at, code);
        if (end < 0) break;
        if (length === data.length) {
          // Room for the rest of the text at the same density, so that little is ever copied.
          const expected = length < 4096 ? 0 : Math.ceil(((source.length / at) * length * 1.2) / WIDTH) * WIDTH;
          this.data = new Int32Array(Math.max(length * 2, expected));
          this.data.set(data);
          data = this.data;
        }
        if (parent >= 0) data[parent + COUNT]!++;
        data[length + START] = at;
        data[length + END] = end;
        data[length + NEXT] = length + WIDTH;
        data[length + COUNT] = 0;
        if (opens) {
          open.push((parent = length));
          opener = code;
        } else expects = isKey ? 'colon' : 'comma';
        length += WIDTH;
        at = end;
      }
    }
    this.position = at;
    this.expects = expects;
    this.length = length;
    return at >= until && open.length > 0;
  }
}

function scalarEnd(source: string, start: number, code: number): number {
  if (code !== QUOTE && code !== APOSTROPHE) {
    // Most literals are integers, for which a loop is several times as fast.
    let end = start;
    while (code >= ZERO && code <= NINE) code = source.charCodeAt(++end);
    if (end > start && (code === COMMA || code === BRACE + 2)) return end;
    LITERAL.lastIndex = start;
    return LITERAL.test(source) ? LITERAL.lastIndex : -1;
  }
  const quote = code === QUOTE ? '"' : "'";
  for (let at = source.indexOf(quote, start + 1); at >= 0; at = source.indexOf(quote, at + 1)) {
    if (isEscaped(source, start, at)) continue;
    const next = source.charCodeAt(at + 1);
    if (next === COMMA || next === COLON || next === BRACE + 2 || at - start > LONGEST_REPAIR) return at + 1;
    // Servers that write JSON by hand leave quotes in strings unescaped.
    AFTER_STRING.lastIndex = at + 1;
    if (AFTER_STRING.test(source)) return at + 1;
  }
  return -1;
}

function isEscaped(source: string, start: number, at: number): boolean {
  let run = at;
  while (run > start && source.charCodeAt(run - 1) === BACKSLASH) run--;
  return (at - run) % 2 === 1;
}

const ESCAPE = /\\(u[\da-fA-F]{4}|x[\da-f]{2}|U000[\da-f]{5}|["'\\/bfnrt])/g;
const CONTROLS: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' };

function unescaped(text: string): string {
  if (!text.includes('\\')) return text;
  try {
    return JSON.parse(`"${text}"`) as string;
  } catch {
    return text.replace(ESCAPE, (_, code: string) =>
      code.length > 1 ? String.fromCodePoint(parseInt(code.slice(1), 16)) : (CONTROLS[code] ?? code),
    );
  }
}

function keyAt({ data, source }: Tokens, token: number): string {
  const [start, end] = [data[token + START]!, data[token + END]!];
  const code = source.charCodeAt(start);
  return code === QUOTE || code === APOSTROPHE ? unescaped(source.slice(start + 1, end - 1)) : source.slice(start, end);
}

export class TokenValue implements Value {
  readonly kind: Value['kind'];
  readonly size: number;
  readonly count: number;
  private readonly start: number;

  constructor(
    private readonly tokens: Tokens,
    private readonly token: number,
  ) {
    const { data, source } = tokens;
    this.start = data[token + START]!;
    const code = source.charCodeAt(this.start);
    if (code === QUOTE || code === APOSTROPHE) this.kind = 'string';
    else this.kind = code === BRACE ? 'object' : code === BRACKET || code === PAREN ? 'array' : 'literal';
    this.size = data[token + END]! - this.start;
    this.count = data[token + COUNT]! >> (code === BRACE ? 1 : 0);
  }

  *text(enough = Infinity): Work<string> {
    const { source } = this.tokens;
    if (this.kind !== 'string') return source.slice(this.start, this.start + this.size);
    const end = this.start + this.size - 1;
    let text = '';
    for (let from = this.start + 1; text.length <= enough; yield) {
      if (end - from <= STEP) return text + unescaped(source.slice(from, end));
      // A piece ends before an escape, never within one.
      const near = source.slice(from + STEP - 10, from + STEP).lastIndexOf('\\');
      let to = from + STEP - (near < 0 ? 0 : 10 - near);
      if (isEscaped(source, from, to)) to--;
      text += unescaped(source.slice(from, to));
      from = to;
    }
    return text;
  }

  *entries(from = 0): Iterable<[string, Value]> {
    const { tokens } = this;
    for (let index = 0, token = this.token + WIDTH; index < this.count; index++, token = tokens.data[token + NEXT]!) {
      if (this.kind === 'object') token += WIDTH;
      if (index < from) continue;
      const key = this.kind === 'object' ? keyAt(tokens, token - WIDTH) : String(index);
      yield [key, new TokenValue(tokens, token)];
    }
  }
}
