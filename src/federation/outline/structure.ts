import { lineEnd } from './cut.js';
import { Tokens, TokenValue } from './tokens.js';
import { arrayValue, objectValue, stringValue, type Value } from './value.js';
import { STEP, type Work } from './work.js';

/** The data that makes up most of a text, and the prose around it. */
export interface Structure {
  value: Value;
  prose: string;
}

/** Several parts are the elements of an array, so that a pointer begins with a part's number. */
export function rootOf(texts: string[]): Value {
  if (texts.length <= 1) return stringValue(texts[0] ?? '');
  const size = texts.reduce((sum, text) => sum + text.length + 1, 0);
  return arrayValue(texts.length, size, (index) => stringValue(texts[index]!));
}

export function* structureOf(text: string): Work<Structure | undefined> {
  return (yield* quotedIn(text)) ?? (yield* jsonIn(text)) ?? (yield* tableIn(text));
}

/** A text that is one JSON string. */
function* quotedIn(text: string): Work<Structure | undefined> {
  if (!text.startsWith('"') || !text.endsWith('"')) return undefined;
  const tokens = new Tokens(text);
  yield* tokens.read(0);
  const value = new TokenValue(tokens, 0);
  if (value.size !== text.length) return undefined;
  return (yield* structureOf(yield* value.text())) ?? { value, prose: '' };
}

/** The data in a string, or else the value itself. */
export function* opened(value: Value): Work<Value> {
  return (value.kind === 'string' && (yield* structureOf(yield* value.text()))?.value) || value;
}

/** One value, or several as an array, as in JSON lines. */
export function* jsonIn(text: string): Work<Structure | undefined> {
  const opener = /[[{]/g;
  if (!opener.test(text)) return undefined;
  const tokens = new Tokens(text);
  const roots: number[] = [];
  let prose = '';
  let covered = 0;
  let proseFrom = 0;
  for (let tries = 1, start = opener.lastIndex - 1; start - covered <= text.length * 0.4; tries++) {
    const root = tokens.length;
    const whole = yield* tokens.read(start);
    const end = tokens.position;
    // A server may cut its JSON short. "[1]" in a sentence is no data.
    const startsLine = start === proseFrom || text[start - 1] === '\n';
    const standsAlone = startsLine && /^[\r\n[{]?$/.test(text.charAt(end));
    if (
      whole
        ? standsAlone || end - start > Math.min(40, text.length / 2)
        : end - start > Math.max(1000, text.length * 0.6)
    ) {
      const gap = text.slice(proseFrom, start).trim();
      if (gap) prose += `${gap}\n`;
      if (!whole) prose += '(The JSON breaks off, and the rest is text.)\n';
      roots.push(root);
      covered += end - start;
      proseFrom = end;
    } else tokens.length = root;
    opener.lastIndex = Math.max(end, start + 1);
    if (!opener.test(text)) break;
    start = opener.lastIndex - 1;
    if (tries % 64 === 0) yield;
  }
  prose = (prose + text.slice(proseFrom)).trim();
  // Where each of many values has its own prose, as in a log, that prose must stay beside it.
  if (roots.length === 0 || prose.length > Math.min(text.length * 0.4, roots.length > 20 ? 2000 : Infinity)) {
    return undefined;
  }
  const element = (index: number): Value => new TokenValue(tokens, roots[index]!);
  return { value: roots.length === 1 ? element(0) : arrayValue(roots.length, covered, element), prose };
}

const RULE = /^[\s|:+-]*--[\s|:+-]*$/;

/** A CSV, TSV or Markdown table, as an array of objects. */
function* tableIn(text: string): Work<Structure | undefined> {
  for (let start = 0, line = 0; line < 12 && start < text.length / 5; line++, start = lineEnd(text, start) + 1) {
    for (const separator of ['\t', '|', ',', ';']) {
      const header = rowAt(text, start, separator);
      const names = header.cells;
      if (names.length < 2 || new Set(names).size < names.length) continue;
      if (names.some((name) => name.length > 60 || /^[\d\s:.TZ+-]+$|\d\d:\d\d/.test(name))) continue;
      const starts: number[] = [];
      const framedCount = text.slice(start, header.end).split(separator).length;
      let end = header.end;
      while (end < text.length) {
        const next = lineEnd(text, end) + 1;
        // Splitting every row of a long table would cost more than all the rest.
        if (starts.length > 50 && isPlainRow(text.slice(end, next), separator, framedCount)) {
          if (starts.push(end) % 256 === 0) yield;
          end = next;
          continue;
        }
        const row = rowAt(text, end, separator);
        if (starts.length > 0 || !RULE.test(text.slice(end, Math.min(row.end, end + 200)))) {
          if (row.cells.length !== names.length) break;
          if (starts.push(end) % 64 === 0) yield;
        }
        end = row.end;
      }
      if (starts.length < 5 || end - start < text.length * 0.8) continue;
      const element = (index: number): Value =>
        objectValue(rowAt(text, starts[index]!, separator).cells.map((cell, at) => [names[at]!, stringValue(cell)]));
      return {
        value: arrayValue(starts.length, end - start, element),
        prose: (text.slice(0, start) + text.slice(end)).trim(),
      };
    }
  }
  return undefined;
}

function isPlainRow(line: string, separator: string, parts: number): boolean {
  if (line.length >= STEP) return false;
  let found = 1;
  for (let at = line.indexOf(separator); at >= 0; at = line.indexOf(separator, at + 1)) found++;
  return found === parts && !line.includes('"');
}

const CELLS: Record<string, RegExp> = {
  '\t': /[^\t\n]*/y,
  '|': /(?:\\\||[^|\n])*/y,
  ',': /"(?:[^"]|"")*"\r?(?=[,\n]|$)|[^,\n]*/y,
  ';': /"(?:[^"]|"")*"\r?(?=[;\n]|$)|[^;\n]*/y,
};

/** A row of more than `STEP` characters has no cells. */
function rowAt(text: string, start: number, separator: string): { cells: string[]; end: number } {
  const rest = text.slice(start, start + STEP);
  const pattern = CELLS[separator]!;
  const cells: string[] = [];
  let at = -1;
  do {
    pattern.lastIndex = at + 1;
    const cell = pattern.exec(rest)![0].trim();
    at = pattern.lastIndex;
    if (separator === '|') cells.push(cell.replaceAll('\\|', '|'));
    else cells.push(separator !== '\t' && /^".*"$/s.test(cell) ? cell.slice(1, -1).replaceAll('""', '"') : cell);
  } while (rest[at] === separator);
  const isFramed = rest[0] === '|' && separator === '|' && cells.at(-1) === '';
  return { cells: at === STEP ? [] : isFramed ? cells.slice(1, -1) : cells, end: start + at + 1 };
}
