import { count, plural } from '../../base/format.js';
import { getOrAdd } from '../../base/maps.js';
import { boundary, bytes, clip, lineEnd } from './cut.js';
import type { Work } from './work.js';

const WIDTH = 200;
const MOST_KINDS = 1500;
// Headings, the files of a diff, and failures.
const LANDMARK =
  /^(?:#{1,6} |diff |Index: |={3,} ?\w|\s*- heading )|\b(?:ERROR|FATAL|FAIL(?:ED)?|WARN(?:ING)?|Traceback|panic)\b|(?:[Ee]rror|Exception):/;

/** The head, the tail, and between them the landmarks and the lines least like the others. */
export function* outlineLines(text: string, budget: number): Work<string> {
  const starts: number[] = [];
  const landmarks = new Map<string, number[]>();
  for (let start = 0, end = 0; start < text.length; start = end + 1) {
    if (starts.push(start) % 256 === 0) yield;
    end = lineEnd(text, start);
    const line = text.slice(start, Math.min(start + WIDTH, end));
    if (landmarks.size < 10 * MOST_KINDS && LANDMARK.test(line)) group(landmarks, line, starts.length - 1);
  }
  const lineAt = (index: number): string =>
    text.slice(starts[index], (starts[index + 1] ?? text.length + 1) - 1).trim();
  const others = new Map<string, number[]>();
  for (let index = 0; index < starts.length; index += Math.ceil(starts.length / MOST_KINDS)) {
    const line = lineAt(index).slice(0, WIDTH);
    if (/[\p{L}\d]/u.test(line)) group(others, line, index);
    if (index % 64 === 0) yield;
  }

  let left = budget - 80;
  const width =
    starts.length > 200
      ? WIDTH
      : widthFor(
          starts.map((_, index) => bytes(lineAt(index).slice(0, budget))),
          left,
        );
  const shown = new Map<number, string>();
  const show = (index: number, floor: number): boolean => {
    if (shown.has(index) || index >= starts.length || index < 0) return shown.has(index);
    const line = `${index + 1}: ${shorten(lineAt(index), Math.min(width, left - 50))}\n`;
    if (left - bytes(line) < floor || left < 60) return false;
    left -= bytes(line);
    shown.set(index, line);
    return true;
  };
  const last = starts.length - 1;
  for (let index = 0; show(index, index === 0 ? 0 : budget * 0.75); index++);
  for (let index = last, floor = left - budget * 0.1; show(index, index === last ? 0 : floor); index--);
  for (const index of inTurns(landmarks)) if (!show(index, budget * 0.15)) break;
  for (const index of inTurns(others)) if (!show(index, 0)) break;
  const lines = [...shown].sort(([a], [b]) => a - b).map(([, line]) => line);
  const missing = shown.size < starts.length ? `, of which ${count(starts.length - shown.size)} are not shown` : '';
  return `text of ${plural(starts.length, 'line')}${missing}\n${lines.join('')}`;
}

/** The width at which all lines together fill the budget. */
function widthFor(sizes: number[], budget: number): number {
  let left = budget;
  for (const [index, size] of sizes.sort((a, b) => a - b).entries()) {
    const share = Math.floor(left / (sizes.length - index)) - 45;
    if (size > share) return Math.max(WIDTH, share);
    left -= size + 6;
  }
  return budget;
}

/** Lines that differ only in their numbers are of one kind. */
function group(kinds: Map<string, number[]>, line: string, index: number): void {
  const indexes = getOrAdd(kinds, line.trim().replace(/\d[\da-f]*/g, '0'), () => []);
  if (indexes.length < 500) indexes.push(index);
}

/** One line of every kind, then a second, and so on. Any start of this order is spread over the whole text. */
function* inTurns(kinds: Map<string, number[]>): Iterable<number> {
  let left: number[][] = [];
  const all = [...kinds.values()];
  for (let step = 2 ** Math.ceil(Math.log2(all.length + 1)); step >= 1; step /= 2) {
    for (let at = step; at <= all.length; at += 2 * step) left.push(all[at - 1]!);
  }
  for (let turn = 0; left.length > 0; turn++) {
    for (const indexes of left) yield indexes[turn]!;
    left = left.filter((indexes) => indexes.length > turn + 1);
  }
}

function shorten(line: string, width: number): string {
  if (clip(line, width) === line) return line;
  const tail = width > 2 * WIDTH ? line.slice(boundary(line, line.length - Math.floor(width / 16))) : '';
  const head = clip(line, width - bytes(tail));
  return `${head}[${count(line.length - head.length + 1 - tail.length)} more characters]${tail}`;
}
