import { count, plural } from '../../base/format.js';
import { cellOf, choose, type Column, Columns, rate, type Rated } from './columns.js';
import { bytes, clip } from './cut.js';
import { opened } from './structure.js';
import { below, json, type Value } from './value.js';
import type { Work } from './work.js';

const VALUES_SAMPLED = 5000;
const ROWS_SAMPLED = 100;
const LAST_ROWS = 3;

const oneLine = (text: string): string => clip(text, 120).replace(/[\t\r\n]/g, ' ');
const nameOf = ({ path }: Column): string => oneLine(path.slice(1) || 'value');

/** A collection as one example, a table of the fields that tell its rows apart, and the values of other fields. */
export function* outlineRows(collection: Value, pointer: string, budget: number): Work<string> {
  const columns = new Columns();
  let sampled = 0;
  let keyBytes = 0;
  for (const [key, row] of collection.entries()) {
    columns.read(sampled++, row);
    keyBytes += collection.kind === 'array' ? String(collection.count).length : oneLine(key).length;
    if (sampled === ROWS_SAMPLED || columns.valuesRead > VALUES_SAMPLED) break;
    yield;
  }
  const intro = `${collection.kind} of ${plural(collection.count, 'item')}\n${yield* exampleOf(collection, pointer, budget)}`;
  const rated = yield* rate(columns.merged(), sampled);
  const room = budget - bytes(intro) - 150;
  const chosen = choose(rated, sampled, collection.count, room * 0.82 - (keyBytes / sampled) * collection.count);
  columns.readOnly(chosen);
  const others = rated.filter(({ column }) => !chosen.includes(column));

  let table = `${[collection.kind === 'array' ? 'index' : 'key', ...chosen.map(nameOf)].join('\t')}\n`;
  let left = room - bytes(table);
  function* lines(from: number, to: number, floor: number): Work<string[]> {
    const shown: string[] = [];
    for (const [key, row] of collection.entries(from)) {
      const at = from + shown.length;
      if (at === to) break;
      if (at >= sampled) columns.read(at, row);
      const line = `${[oneLine(key), ...chosen.map(({ cells }) => cellOf(cells.get(at)))].join('\t').trimEnd()}\n`;
      if (left - bytes(line) < floor) break;
      left -= bytes(line);
      if (shown.push(line) % 8 === 0) yield;
    }
    return shown;
  }
  const last = yield* lines(Math.max(0, collection.count - LAST_ROWS), collection.count, room / 2);
  const end = Math.max(0, collection.count - LAST_ROWS);
  const first = yield* lines(0, end, others.length > 0 ? room * 0.08 : 0);
  const missing = collection.count - first.length - last.length;
  table += first.join('');
  if (missing > 0) table += `… ${count(missing)} of ${plural(collection.count, 'item')} not shown\n`;
  table += last.join('');
  if (others.length === 0) return intro + table;
  const scope = sampled < collection.count ? ` from the first ${plural(sampled, 'item')}` : '';
  const note = `${plural(others.length, 'field')} not in the table, with some values${scope}:`;
  return `${intro}${table}${note}${valuesOf(others, intro + table, left)}\n`;
}

function* exampleOf(collection: Value, pointer: string, budget: number): Work<string> {
  const [entry] = collection.entries();
  const [key, row] = entry!;
  const value = row.size > 100_000 ? row : yield* opened(row);
  if (value.count === 0 || budget < 600 || key.length > 200) return '';
  const room = Math.floor(budget / 4);
  const whole = yield* json(value, room);
  if (bytes(whole) <= room) return `Example, ${below(pointer, key)}: ${whole}\n`;
  return `Example, ${below(pointer, key)} (shortened): ${clip(yield* json(value, room, 40), Math.floor(room * 0.8))}\n`;
}

/** Each field with those of its values that are not in `shown`, and then the bare names of the rest. */
function valuesOf(fields: Rated[], shown: string, budget: number): string {
  const listed = new Set<string>();
  const worth = ({ distinct, weight }: Rated): number =>
    weight / Math.sqrt(distinct.length * (distinct[0]!.length + 2));
  const bare: string[] = [];
  let text = '';
  let left = budget;
  for (const { column, distinct } of fields.toSorted((a, b) => worth(b) - worth(a))) {
    const values =
      left < 40
        ? []
        : distinct.slice(0, 40).filter((value) => value.length <= 60 && !listed.has(value) && !shown.includes(value));
    const more = distinct.length - values.length;
    const line = `\n${nameOf(column)}: ${values.join(', ')}${more > 0 ? ` (+${more})` : ''}`;
    if (values.length === 0 || bytes(line) > left) bare.push(nameOf(column));
    else {
      for (const value of values) listed.add(value);
      text += line;
      left -= bytes(line);
    }
  }
  return text + (bare.length > 0 && left > 20 ? clip(`\n${bare.join(', ')}`, Math.min(left, 600)) : '');
}
