import { count, plural } from '../../base/format.js';
import { boundary, bytes, clip, lineEnd } from './cut.js';
import type { Work } from './work.js';

const WIDTH = 200;
const MOST_CANDIDATES = 1500;
// Headings, the files of a diff, and failures.
const LANDMARK =
  /^(?:#{1,6} |diff |Index: |={3,} ?\w|\s*- heading )|\b(?:ERROR|FATAL|FAIL(?:ED)?|WARN(?:ING)?|Traceback|panic)\b|(?:[Ee]rror|Exception):/;

/** The head, the tail, and between them the landmarks and the lines least like the others. */
export function* outlineLines(text: string, budget: number): Work<string> {
  const starts: number[] = [];
  const landmarks = new Map<string, number[]>();
  for (let start = 0; start < text.length; start = lineEnd(text, start) + 1) {
    if (starts.push(start) % 256 === 0) yield;
    const line = text.slice(start, Math.min(start + WIDTH, lineEnd(text, start)));
    if (landmarks.size < MOST_CANDIDATES && LANDMARK.test(line)) group(landmarks, line, starts.length - 1);
  }
  const lineAt = (index: number): string => text.slice(starts[index], lineEnd(text, starts[index]!));
  const width = Math.max(WIDTH, Math.floor((budget - 100) / starts.length) - 50);
  const shown = new Map<number, string>();
  let left = budget - 90;
  const show = (index: number, floor: number): boolean => {
    if (shown.has(index) || index >= starts.length || index < 0) return shown.has(index);
    const line = `${index + 1}: ${shorten(lineAt(index), width)}\n`;
    if (left - bytes(line) < floor) return false;
    left -= bytes(line);
    shown.set(index, line);
    return true;
  };
  for (let index = 0; show(index, index === 0 ? 0 : budget * 0.75); index++);
  for (
    let index = starts.length - 1, floor = left - budget * 0.1;
    show(index, index === starts.length - 1 ? 0 : floor);
    index--
  );
  for (const index of inTurns(landmarks)) if (!show(index, budget * 0.15)) break;
  const others = new Map<string, number[]>();
  for (let index = 0; index < starts.length; index += Math.ceil(starts.length / MOST_CANDIDATES)) {
    const line = lineAt(index).slice(0, WIDTH);
    if (/[\p{L}\d]/u.test(line)) group(others, line, index);
  }
  yield;
  for (const index of inTurns(others)) if (!show(index, 0) && left < 100) break;
  const lines = [...shown].sort(([a], [b]) => a - b).map(([, line]) => line);
  return `text of ${plural(starts.length, 'line')}, ${count(starts.length - shown.size)} not shown (see the line numbers)\n${lines.join('')}`;
}

/** Lines that differ only in their numbers are of one kind. */
function group(kinds: Map<string, number[]>, line: string, index: number): void {
  const kind = line.trim().replace(/\d[\da-f]*/g, '0');
  const indexes = kinds.get(kind);
  if (!indexes) kinds.set(kind, [index]);
  else if (indexes.length < 300) indexes.push(index);
}

/** The first line of every kind, then the second, and so on. */
function* inTurns(kinds: Map<string, number[]>): Iterable<number> {
  for (let turn = 0, left = [...kinds.values()]; left.length > 0; turn++) {
    for (const indexes of left) yield indexes[turn]!;
    left = left.filter((indexes) => indexes.length > turn + 1);
  }
}

function shorten(line: string, width: number): string {
  const text = line.trim();
  const head = clip(text, width);
  if (head === text) return text;
  const tail = width > 2 * WIDTH ? text.slice(boundary(text, text.length - Math.floor(width / 16))) : '';
  const start = clip(text, width - bytes(tail));
  return `${start}[${count(text.length - start.length + 1 - tail.length)} more characters]${tail}`;
}
