import { formatSize, plural } from '../../base/format.js';
import { bytes, clip } from './cut.js';
import { outlineLines } from './lines.js';
import { outlineRows } from './rows.js';
import { rootOf, structureOf } from './structure.js';
import { below, isCollection, json, type Value } from './value.js';
import { finish, STEP, type Work } from './work.js';

const MOST_BYTES = 8000;
const DEEPEST = 16;

/** What a model gets in place of a large result, whose text blocks are `texts`. */
export function outline(texts: string[], uri: string): Promise<string> {
  return finish(write(texts, uri));
}

function* write(texts: string[], uri: string): Work<string> {
  let size = 0;
  for (const [index, text] of texts.entries()) {
    for (let at = 0; at < text.length; at += 8 * STEP) {
      size += bytes(text.slice(at, at + 8 * STEP));
      if (at > 0 || index % 256 === 0) yield;
    }
  }
  const parts = texts.length > 1 ? ` in ${plural(texts.length, 'part')}` : '';
  const intro =
    `This is an outline of a large result (${formatSize(size)}${parts}), kept whole as ${clip(uri, 500)}. "…" marks a cut.\n` +
    'For the rest, call read_resource with that uri and `find` (words or an id: gives whole items or lines), ' +
    '`pointer` (a JSON Pointer, as below) or `fields` (names to keep of each item).\n';
  return intro + (yield* describe(rootOf(texts), '', MOST_BYTES - bytes(intro), 0));
}

/** At most `budget` bytes about the value, in whole lines, or nothing. */
function* describe(value: Value, pointer: string, budget: number, depth: number): Work<string> {
  const label = `${pointer || 'The whole'}: `;
  const room = budget - bytes(label);
  const fits = (text: string): boolean => bytes(text) <= budget;
  if (value.size < room * 4 && (depth > 0 || value.kind !== 'string')) {
    const whole = `${label}${yield* json(value, room)}\n`;
    if (fits(whole)) return whole;
  }
  if (room >= 300 && depth < DEEPEST) {
    const detail = yield* detailOf(value, pointer, label, budget, depth);
    if (detail && fits(detail)) return detail;
  }
  const extent = value.count > 0 ? plural(value.count, 'item') : plural(value.size, 'character');
  const summary = `${label}${value.kind} of ${extent}, not shown`;
  const start = clip(yield* json(value, budget), budget - bytes(summary) - 12);
  const text = `${summary}${start && ` beyond ${start}`}\n`;
  return fits(text) ? text : '';
}

function* detailOf(value: Value, pointer: string, label: string, budget: number, depth: number): Work<string> {
  const room = budget - bytes(label);
  if (value.count === 0) {
    const text = yield* value.text();
    const structure = yield* structureOf(text);
    if (!structure) return label + (yield* outlineLines(text, room));
    const share = Math.floor(budget / 4);
    const prose =
      structure.prose &&
      (bytes(structure.prose) < share ? `${structure.prose}\n` : yield* outlineLines(structure.prose, share));
    const around = prose && `Around the data: ${prose}`;
    const data = yield* describe(structure.value, pointer, budget - bytes(around), depth + 1);
    return data && around + data;
  }
  const hasFewLargeRows = value.count <= 2 || (value.count <= 12 && hasLargeMember(value));
  if (isCollection(value) && !hasFewLargeRows) return label + (yield* outlineRows(value, pointer, room));

  // The smallest members come first, so that what they leave of their share goes to the largest.
  const members = [...value.entries()].map(([key, member]) => ({ key, member, text: '' }));
  const bySize = members.toSorted((a, b) => a.member.size - b.member.size);
  let weights = members.reduce((sum, { member }) => sum + Math.sqrt(member.size + 40), 0);
  let left = room - 40;
  for (const entry of bySize) {
    const weight = Math.sqrt(entry.member.size + 40);
    const share = Math.max((left * weight) / weights, Math.min(left / 4, pointer.length + 160));
    entry.text = yield* describe(entry.member, below(pointer, entry.key), Math.floor(Math.min(left, share)), depth + 1);
    left -= bytes(entry.text);
    weights -= weight;
    yield;
  }
  const missing = members.filter(({ text }) => text === '').length;
  return (
    members.map(({ text }) => text).join('') +
    (missing > 0 ? `${label}${plural(missing, 'more member')} not shown\n` : '')
  );
}

function hasLargeMember(value: Value): boolean {
  return [...value.entries()].some(([, { size }]) => size > 25_000 || size > value.size * 0.6);
}
