import { clip } from './cut.js';
import { STEP, type Work } from './work.js';

/** A part of a result, which is decoded only when it is read. */
export interface Value {
  readonly kind: 'object' | 'array' | 'string' | 'literal';
  /** Characters in the source. */
  readonly size: number;
  /** Members or elements. */
  readonly count: number;
  /** A string's content, or anything else as it was written. It may end once it has `enough` characters. */
  text(enough?: number): Work<string>;
  entries(from?: number): Iterable<[string, Value]>;
}

export const isContainer = ({ kind }: Value): boolean => kind === 'object' || kind === 'array';

export const below = (pointer: string, key: string): string =>
  `${pointer}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;

export function stringValue(text: string): Value {
  return { kind: 'string', size: text.length, count: 0, text: () => given(text), entries: () => [] };
}

export function objectValue(members: [string, Value][]): Value {
  const size = members.reduce((sum, [key, value]) => sum + key.length + value.size + 6, 2);
  const value: Value = {
    kind: 'object',
    size,
    count: members.length,
    text: () => json(value),
    entries: (from) => members.slice(from),
  };
  return value;
}

export function arrayValue(count: number, size: number, element: (index: number) => Value): Value {
  function* entries(from = 0): Iterable<[string, Value]> {
    for (let index = from; index < count; index++) yield [String(index), element(index)];
  }
  const value: Value = { kind: 'array', size, count, text: () => json(value), entries };
  return value;
}

function* given(text: string): Work<string> {
  if (text.length > STEP) yield;
  return text;
}

/** Whether the members are rows, as in an array or an object keyed by id, and not the fields of one thing. */
export function isCollection(value: Value): boolean {
  if (value.kind !== 'object') return value.kind === 'array';
  if (value.count > 150) return true;
  const firstKeys = new Set<string | undefined>();
  for (const [, member] of value.entries()) {
    if (member.kind !== 'object') return false;
    const [first] = member.entries();
    firstKeys.add(first?.[0]);
  }
  return value.count >= 4 * Math.max(1, firstKeys.size);
}

const JSON_LITERAL = /^(?:-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null)$/;
const PYTHON = new Map(Object.entries({ True: 'true', False: 'false', None: 'null' }));

/** Compact JSON in which numbers keep their digits. It gives up soon after `limit` characters, and cuts strings at `width` bytes. */
export function* json(root: Value, limit = Infinity, width = Infinity): Work<string> {
  const open: { rest: Iterator<[string, Value]>; isObject: boolean; started: boolean }[] = [];
  let written = '';
  let pieces: string[] = [];
  let length = 0;
  const write = (piece: string): void => {
    pieces.push(piece);
    length += piece.length;
  };
  for (let value: Value | undefined = root; length <= limit;) {
    if (value && isContainer(value)) {
      open.push({ rest: value.entries()[Symbol.iterator](), isObject: value.kind === 'object', started: false });
      write(value.kind === 'object' ? '{' : '[');
    } else if (value) {
      const text: string = yield* value.text(Math.min(limit, width) + 8);
      const literal = value.kind === 'literal' && (JSON_LITERAL.test(text) ? text : PYTHON.get(text));
      write(literal || JSON.stringify(clip(text, Math.min(width, limit + 8))));
    }
    const parent = open.at(-1);
    if (!parent) break;
    const next = parent.rest.next();
    value = next.done ? undefined : next.value[1];
    if (next.done) write(open.pop()?.isObject ? '}' : ']');
    else write(`${parent.started ? ',' : ''}${parent.isObject ? `${JSON.stringify(next.value[0])}:` : ''}`);
    parent.started = true;
    if (pieces.length > 1000) {
      written += pieces.join('');
      pieces = [];
      yield;
    }
  }
  return written + pieces.join('');
}
