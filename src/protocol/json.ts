import { isAscii, isUtf8 } from 'node:buffer';
import { randomUUID } from 'node:crypto';
import { scan } from './json-scan.js';
import { LARGE, type Payload, payloadText, type Text } from './payload.js';

export type Json = null | boolean | number | string | ExactNumber | LongString | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json | undefined;
}

// Node 20 can neither read a value's source text nor write raw JSON, so such values pass through it as marked strings.
const MARK = randomUUID();
/** Set while `encode` runs: the values whose marks it must replace, in order. */
let written: Text[] | undefined;

/** A value that is written as it was read. */
abstract class Verbatim<Source extends Text> {
  constructor(readonly source: Source) {}

  toJSON(): unknown {
    if (!written) return JSON.parse(this.source.toString());
    written.push(this.source);
    return MARK;
  }
}

/** A number whose digits a double would change, such as a 19-digit id or `1.10`. */
export class ExactNumber extends Verbatim<string> {}

/** Content that is checked and passed on, but decoded only if something reads it, through `asString`. */
class LongString extends Verbatim<Text> {
  override toString(): string {
    return JSON.parse(this.source.toString()) as string;
  }
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Verbatim);
}

export function asObject(value: Json | undefined): JsonObject | undefined {
  return isObject(value) ? value : undefined;
}

export function asString(value: Json | undefined): string | undefined {
  if (typeof value === 'string') return value;
  return value instanceof LongString ? value.toString() : undefined;
}

export function asNumber(value: Json | undefined): number | undefined {
  if (typeof value === 'number') return value;
  return value instanceof ExactNumber ? Number(value.source) : undefined;
}

export function asArray(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

/** `JSON.stringify` that writes kept values as they were read, and copies none of their bytes. */
export function encode(value: Json): Payload {
  const sources: Text[] = (written = []);
  let text: string;
  try {
    text = JSON.stringify(value);
  } finally {
    written = undefined;
  }
  if (sources.length === 0) return text;
  const pieces = text
    .split(`"${MARK}"`)
    .flatMap((piece, at) => [piece, sources[at] ?? ''])
    .filter((piece) => piece.length > 0);
  return sources.every((source) => typeof source === 'string') ? pieces.join('') : pieces;
}

export function stringify(value: Json): string {
  return payloadText(encode(value));
}

/**
 * `JSON.parse` that keeps every number's digits and refuses nesting beyond `maxDepth`.
 * For a message that is to be `relayed`, long strings become `LongString`s.
 */
export function parse(source: Text, maxDepth = Infinity, relayed = false): Json {
  const bytes = typeof source !== 'string' && isUtf8(source) ? source : undefined;
  // Read as Latin-1, which is a plain copy, UTF-8 has the same structure at the same offsets.
  const text = source.toString(bytes && 'latin1');
  const decoded = (start: number, end: number): string => bytes?.toString('utf8', start, end) ?? text.slice(start, end);
  const spans = scan(text, maxDepth, relayed ? LARGE : Infinity);
  if (!spans) return JSON.parse(bytes && !isAscii(bytes) ? bytes.toString() : text) as Json;

  const kept: Json[] = [];
  let marked = '';
  let from = 0;
  for (const [start, end] of spans) {
    const literal = text.slice(start, end);
    const isString = typeof JSON.parse(literal) === 'string';
    // An array is valid wherever a value is, and unlike a string not as a key.
    marked += `${decoded(from, start)}["${MARK}",${kept.length}]`;
    kept.push(isString ? new LongString(bytes?.subarray(start, end) ?? literal) : new ExactNumber(literal));
    from = end;
  }
  try {
    return revive(JSON.parse(marked + decoded(from, text.length)) as Json, kept);
  } catch {
    // The error must be about the text as it was sent, and not give the mark away.
    return JSON.parse(source.toString()) as Json;
  }
}

function revive(value: Json, kept: Json[]): Json {
  if (Array.isArray(value)) {
    return value[0] === MARK ? (kept[value[1] as number] as Json) : value.map((item) => revive(item, kept));
  }
  if (isObject(value)) for (const key in value) value[key] = revive(value[key] as Json, kept);
  return value;
}
