import { count, plural } from '../../base/format.js';
import { getOrAdd } from '../../base/maps.js';
import { bytes, clip } from './cut.js';
import { jsonIn } from './structure.js';
import { below, isContainer, json, type Value } from './value.js';
import { finishNow, STEP, type Work } from './work.js';

/** A place in a row. The elements of a nested array share one. */
interface Column {
  path: string;
  children: Map<string, Column>;
  /** By the row's position. */
  cells: Map<number, string[]>;
  isWanted: boolean;
}

const CELL_BYTES = 100;
const VALUES_SAMPLED = 5000;
const VALUES_IN_ROW = 600;
// The words by which APIs in general name a thing.
const IDENTIFYING =
  /(?:^|[^a-z])(?:id|uuid|key|name|title|number|path|sha|slug|email|code|symbol|label)$|(?:file|user)name$/;

const newColumn = (path: string): Column => ({ path, children: new Map(), cells: new Map(), isWanted: false });

/** A collection as one example, and a table of the fields that tell its rows apart. */
export function* outlineRows(collection: Value, pointer: string, budget: number): Work<string> {
  const root = newColumn('');
  const columns = [root];
  const rest = collection.entries()[Symbol.iterator]();
  const rows: [string, Value][] = [];
  let values = 0;
  let isSampling = true;
  let limit = 0;
  const collect = (value: Value, column: Column, depth: number): void => {
    values++;
    if (isContainer(value)) {
      let position = 0;
      for (const [key, member] of depth < 10 ? value.entries() : []) {
        if (values > limit || position++ > VALUES_IN_ROW) break;
        // A row that is an array is a tuple.
        const name = value.kind === 'array' && depth > 0 ? '*' : key;
        const child = isSampling
          ? getOrAdd(column.children, name, () => columns[columns.push(newColumn(below(column.path, name))) - 1]!)
          : column.children.get(name);
        if (child && (isSampling || child.isWanted)) collect(member, child, depth + 1);
      }
      return;
    }
    const text = value.size > 8 * STEP ? '…' : finishNow(value.text());
    const inner = value.kind === 'string' && (depth === 0 || /^[[{]/.test(text)) && finishNow(jsonIn(text));
    if (inner) collect(inner.value, column, inner.value.kind === 'array' ? depth + 1 : depth);
    else if (text !== '' && (value.kind === 'string' || (text !== 'null' && text !== 'None'))) {
      getOrAdd(column.cells, rows.length - 1, () => []).push(text);
    }
    values += text.length >> 9;
  };
  const readRow = (): boolean => {
    const next = rest.next();
    if (next.done) return false;
    limit = values + VALUES_IN_ROW;
    rows.push(next.value);
    collect(next.value[1], root, 0);
    return true;
  };
  while (values < VALUES_SAMPLED && rows.length < 300 && readRow()) yield;
  isSampling = false;

  const [firstKey, first] = rows[0]!;
  const example = yield* json(yield* opened(first), budget);
  const shortened = clip(example, Math.floor(budget / 5));
  let text = `${collection.kind} of ${plural(collection.count, 'item')}\n`;
  if (first.kind !== 'literal' && budget > 600) {
    text += `Example, ${clip(below(pointer, firstKey), 200)}${shortened === example ? '' : ' (its start)'}: ${shortened}\n`;
  }
  const filled = columns.filter(({ cells }) => cells.size > 0);
  const keyBytes = collection.kind === 'array' ? 3 : rows.reduce((sum, [key]) => sum + key.length + 1, 0) / rows.length;
  const room = budget - bytes(text) - 160;
  const chosen = yield* choose(filled, rows.length, (room * 0.9) / collection.count - keyBytes, room);
  const omitted = filled.filter((column) => !chosen.includes(column));
  const names = clip(omitted.map(nameOf).join(', '), Math.floor(budget / 25));
  if (omitted.length > 0) text += `${plural(omitted.length, 'field')} not in the table: ${names}\n`;
  for (const column of columns) column.isWanted = chosen.some(({ path }) => `${path}/`.startsWith(`${column.path}/`));

  text += `${[collection.kind === 'array' ? 'index' : 'key', ...chosen.map(nameOf)].join('\t')}\n`;
  let left = budget - bytes(text) - 80;
  let shown = 0;
  for (; shown < rows.length || readRow(); shown++) {
    const cells = chosen.map((column) => cellOf(column.cells.get(shown)));
    const line = `${[cellOf([rows[shown]![0]]), ...cells].join('\t').trimEnd()}\n`;
    left -= bytes(line);
    if (left < 0) break;
    text += line;
    if (shown % 16 === 0) yield;
  }
  const missing = collection.count - shown;
  return missing === 0 ? text : `${text}${count(missing)} of ${plural(collection.count, 'item')} not shown\n`;
}

function* opened(value: Value): Work<Value> {
  return (value.kind === 'string' && (yield* jsonIn(yield* value.text()))?.value) || value;
}

const nameOf = ({ path }: Column): string => cellOf([path.slice(1) || 'value']);

function cellOf(values: string[] = []): string {
  const distinct = values.length > 1 ? [...new Set(values)] : values;
  const more = distinct.length > 12 ? ` (+${distinct.length - 12})` : '';
  const cells = distinct.slice(0, 12).map((value) => clip(value, CELL_BYTES).replace(/[\t\r\n]+/g, ' '));
  return cells.join(', ') + more;
}

/** The columns that say most for their bytes, within `rowBytes` a row. The best one is taken whatever it costs. */
function* choose(columns: Column[], rows: number, rowBytes: number, room: number): Work<Column[]> {
  const rated: { column: Column; cost: number; worth: number }[] = [];
  for (const column of columns.slice(0, 500)) {
    const cells = [...column.cells.values()].map((values) => cellOf(values));
    const size = bytes(cells.join(''));
    const sample = cells[0]!;
    const name = column.path.replace(/([a-z])([A-Z])/g, '$1_$2').toLowerCase();
    const depth = name.split('/').length - 1;
    let worth = (new Set(cells).size - (rows > 1 ? 0.9 : 0)) / rows;
    if (IDENTIFYING.test(name)) worth *= /^\/[a-z]+$/.test(name) ? 12 : 4;
    if (/^\d{4}-\d\d-\d\d[T ]\d|^-?\d+\.\d+$|^https?:/.test(sample)) worth /= 4;
    if (sample.endsWith('…')) worth /= 2;
    const cost = size / rows + 1;
    rated.push({ column, cost, worth: worth / Math.sqrt(cost + 4) / Math.sqrt(Math.max(1, depth)) });
    yield;
  }
  const chosen: Column[] = [];
  let left = rowBytes;
  for (const { column, cost, worth } of rated.sort((a, b) => b.worth - a.worth)) {
    const total = cost + ((column.path.length + 1) * rowBytes) / room;
    // Where not every row fits, a row is of use only with both its id and its name.
    const isNeeded = chosen.length === 0 || (rowBytes < 4 && chosen.length < 2 && worth > 0.5);
    if (!isNeeded && (total > left || chosen.length >= 24)) continue;
    if (chosen.some((other) => repeats(column, other))) continue;
    chosen.push(column);
    left -= total;
  }
  return columns.filter((column) => chosen.includes(column));
}

function repeats(column: Column, other: Column): boolean {
  for (const [row, values] of column.cells) {
    if (values.some((value, at) => other.cells.get(row)?.[at] !== value)) return false;
  }
  return true;
}
