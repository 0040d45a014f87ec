import { getOrAdd } from '../../base/maps.js';
import { bytes, clip } from './cut.js';
import { jsonIn } from './structure.js';
import { below, isContainer, type Value } from './value.js';
import { finishNow, STEP, type Work } from './work.js';

/** A place in a row. The elements of a nested array share one. */
export interface Column {
  path: string;
  children: Map<string, Column>;
  /** By the row's position. */
  cells: Map<number, string[]>;
}

const CELL_BYTES = 100;
const VALUES_IN_CELL = 12;
const VALUES_IN_ROW = 600;
// The words by which APIs in general name a thing.
const IDENTIFYING = /(?:^|[^a-z])(?:id|uuid|key|name|title|number|path|sha|slug|email|code|label)$|(?:file|user)name$/;
const NAMING = /\/(?:name|title)\/.*text$/;
const MEASURE_OR_LINK = /^\d{4}-\d\d-\d\d[T ]\d|^-?\d+\.\d+$|^https?:/;

/** The values of a collection's rows, by column. */
export class Columns {
  valuesRead = 0;
  private readonly root: Column = { path: '', children: new Map(), cells: new Map() };
  private readonly all = [this.root];
  /** Once set, the only columns that are read. */
  private wanted: Set<Column> | undefined;

  read(row: number, value: Value, column = this.root, depth = 0, limit = this.valuesRead + VALUES_IN_ROW): void {
    if (isContainer(value) && depth < 10) {
      for (const [key, member] of value.entries()) {
        if (this.valuesRead++ > limit) break;
        // A row that is an array is a tuple.
        const child = this.child(column, value.kind === 'array' && depth > 0 ? '*' : key);
        if (child) this.read(row, member, child, depth + 1, limit);
      }
      return;
    }
    const text = isContainer(value) ? '…' : finishNow(value.text(STEP)).slice(0, 2 * STEP);
    this.valuesRead += text.length >> 9;
    const inner = value.kind === 'string' && (depth === 0 || /^[[{]/.test(text)) && finishNow(jsonIn(text));
    if (inner) this.read(row, inner.value, column, inner.value.kind === 'array' ? depth + 1 : depth, limit);
    else if (value.kind === 'string' ? text !== '' : text !== 'null' && text !== 'None') {
      const line = clip(text, CELL_BYTES).replace(/[\t\r\n]+/g, ' ');
      getOrAdd(column.cells, row, () => []).push(line);
    }
  }

  private child(parent: Column, name: string): Column | undefined {
    let child = parent.children.get(name);
    if (this.wanted) return child && this.wanted.has(child) ? child : undefined;
    if (!child && this.all.length < 1000 && name.length < 200) {
      child = { path: below(parent.path, name), children: new Map(), cells: new Map() };
      parent.children.set(name, child);
      this.all.push(child);
    }
    return child;
  }

  /** The columns that have values. Rows of different types that hold a thing under different keys share a column. */
  merged(): Column[] {
    const byEnding = new Map<string, Column[]>();
    const columns: Column[] = [];
    for (const { path, children, cells } of this.all.filter((column) => column.cells.size > 0)) {
      const keys = path.split('/');
      const alike = getOrAdd(byEnding, `${keys.length}/${keys.slice(-3).join('/')}`, () => []);
      const other = alike.slice(0, 4).find((column) => [...cells.keys()].every((row) => !column.cells.has(row)));
      if (other) {
        for (const [row, values] of cells) other.cells.set(row, values);
        for (const column of this.all) if (column.cells === cells) column.cells = other.cells;
        other.path = other.path
          .split('/')
          .map((key, at) => (key === keys[at] ? key : '*'))
          .join('/');
      } else alike.push(columns[columns.push({ path, children, cells }) - 1]!);
    }
    return columns;
  }

  readOnly(columns: Column[]): void {
    const wanted = new Set<Column>();
    // Children come after their parents.
    for (const column of this.all.toReversed()) {
      const isChosen = columns.some(({ cells }) => cells === column.cells);
      if (isChosen || [...column.children.values()].some((child) => wanted.has(child))) wanted.add(column);
    }
    this.wanted = wanted;
  }
}

export function cellOf(values: string[] = []): string {
  if (values.length <= 1) return values[0] ?? '';
  const distinct = [...new Set(values)];
  const more = distinct.length - VALUES_IN_CELL;
  return distinct.slice(0, VALUES_IN_CELL).join(', ') + (more > 0 ? ` (+${more})` : '');
}

export interface Rated {
  column: Column;
  distinct: string[];
  /** Bytes in an average row. */
  cost: number;
  /** How likely a model is to use one of the values, by the column's name and their look. */
  weight: number;
}

export function* rate(columns: Column[], rows: number): Work<Rated[]> {
  const rated: Rated[] = [];
  for (const column of columns) {
    const distinct = new Set<string>();
    let text = '';
    for (const values of column.cells.values()) {
      for (const value of values) distinct.add(value);
      text += cellOf(values);
    }
    const [sample = ''] = distinct;
    const name = column.path.replace(/([a-z])([A-Z])/g, '$1_$2').toLowerCase();
    let weight = IDENTIFYING.test(name) ? (/^\/[a-z]+$/.test(name) ? 12 : 4) : 1;
    if (NAMING.test(name)) weight = 12;
    else weight /= Math.sqrt(Math.max(1, name.split('/').length - 1));
    if (MEASURE_OR_LINK.test(sample)) weight /= 4;
    if (sample.endsWith('…')) weight /= 2;
    if (rated.push({ column, distinct: [...distinct], cost: bytes(text) / rows + 1, weight }) % 16 === 0) yield;
  }
  return rated;
}

/** The columns that tell most rows apart for their bytes. The best is taken whatever it costs. */
export function choose(rated: Rated[], rows: number, total: number, room: number): Column[] {
  const spread = ({ column, distinct }: Rated): number => (Math.min(distinct.length, column.cells.size) - 0.9) / rows;
  const worth = (one: Rated): number => (spread(one) * one.weight) / Math.sqrt(one.cost + 4);
  const chosen: Column[] = [];
  let left = room;
  for (const one of rated.toSorted((a, b) => worth(b) - worth(a))) {
    const size = one.cost * total + one.column.path.length;
    const isCrowded = left < 0 || room / total < 12;
    // Where hardly anything fits for every row, fewer rows with an id and a name are of more use.
    const isNeeded = chosen.length === 0 || (isCrowded && chosen.length < 3 && spread(one) * one.weight > 0.3);
    if (!isNeeded && (size > left || chosen.length >= 24 || (rows > 1 && one.distinct.length === 1))) continue;
    if (chosen.some((other) => repeats(one.column, other))) continue;
    chosen.push(one.column);
    left -= size;
  }
  return rated.map(({ column }) => column).filter((column) => chosen.includes(column));
}

function repeats(column: Column, other: Column): boolean {
  for (const [row, values] of column.cells) {
    if (values.some((value, at) => other.cells.get(row)?.[at] !== value)) return false;
  }
  return true;
}
