import { randomUUID } from 'node:crypto';

export type Json = null | boolean | number | string | ExactNumber | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json | undefined;
}

// Node 20 can neither read a number's source text nor write raw JSON, so such numbers travel as marked strings.
const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}([^"]+)"`, 'g');
let wroteMark = false;

/** A number whose digits a double would change, such as a 19-digit id or `1.10`. */
export class ExactNumber {
  constructor(readonly digits: string) {}

  toJSON(): string {
    wroteMark = true;
    return MARK + this.digits;
  }
}

export class NestingError extends Error {}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

export function asObject(value: Json | undefined): JsonObject | undefined {
  return isObject(value) ? value : undefined;
}

export function asString(value: Json | undefined): string | undefined {
  return typeof value === 'string' ? value : undefined;
}

export function asNumber(value: Json | undefined): number | undefined {
  if (typeof value === 'number') return value;
  return value instanceof ExactNumber ? Number(value.digits) : undefined;
}

export function asArray(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

/** `JSON.stringify` that writes an `ExactNumber` as its digits. */
export function stringify(value: Json): string {
  wroteMark = false;
  const text = JSON.stringify(value);
  return wroteMark ? text.replace(MARKED, '$1') : text;
}

/** `JSON.parse` that keeps every number's digits and refuses nesting beyond `maxDepth`. */
export function parse(text: string, maxDepth = Infinity): Json {
  const inexact = scan(text, maxDepth);
  // The marked text would accept some invalid numbers, so the original is always parsed.
  const value = JSON.parse(text) as Json;
  if (!inexact) return value;
  let marked = '';
  let from = 0;
  for (const [start, end] of inexact) {
    marked += `${text.slice(from, start)}"${MARK}${text.slice(start, end)}"`;
    from = end;
  }
  return revive(JSON.parse(marked + text.slice(from)) as Json);
}

function revive(value: Json): Json {
  if (typeof value === 'string') return value.startsWith(MARK) ? new ExactNumber(value.slice(MARK.length)) : value;
  if (Array.isArray(value)) return value.map(revive);
  if (isObject(value)) for (const key in value) value[key] = revive(value[key] as Json);
  return value;
}

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const MINUS = 0x2d;
const EXACT_INTEGER_DIGITS = 15;

const isDigit = (code: number): boolean => code >= 0x30 && code <= 0x39;
const isNumberSign = (code: number): boolean =>
  code === 0x2e || code === 0x2b || code === MINUS || (code | 0x20) === 0x65;

/** Checks the depth, and finds the numbers that would not survive a round trip through a double. */
function scan(text: string, maxDepth: number): [number, number][] | undefined {
  let inexact: [number, number][] | undefined;
  let depth = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = closingQuote(text, at);
    else if (code === 0x7b || code === 0x5b) {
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
      if (String(Number(digits)) !== digits) (inexact ??= []).push([start, at + 1]);
    }
  }
  return inexact;
}

function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at !== -1; at = text.indexOf('"', at + 1)) {
    let before = at - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((at - before) % 2 === 1) return at;
  }
  return text.length;
}
