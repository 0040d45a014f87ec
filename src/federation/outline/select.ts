import { count, plural } from '../../base/format.js';
import { invalidParams } from '../../protocol/errors.js';
import { clip } from './cut.js';
import { Search } from './search.js';
import { jsonIn, opened, rootOf, structureOf } from './structure.js';
import { arrayValue, below, isCollection, isContainer, json, objectValue, stringValue, type Value } from './value.js';
import { finish, type Work } from './work.js';

export interface Query {
  find?: string;
  pointer?: string;
  fields?: string[];
}

/** A larger value is searched by its parts. */
const LARGEST_ITEM = 20_000;
const DEEPEST = 40;

/** What `query` asks for of a resource whose parts are `texts`. */
export function select(texts: string[], query: Query): Promise<string> {
  return finish(answer(rootOf(texts), query));
}

function* answer(root: Value, { find, pointer = '', fields = [] }: Query): Work<string> {
  const value = yield* resolve(root, pointer);
  const wanted = new Fields(fields);
  if (find?.trim()) {
    const search = new Search(find);
    yield* visit(search, wanted, { key: '', value, pointer, depth: 0, isInRow: false });
    const report = yield* search.report();
    wanted.check();
    return report ?? `No match for ${quoted(find)}${pointer && ` in ${quoted(pointer)}`}. Try fewer or shorter words.`;
  }
  if (fields.length === 0) {
    const text = value.kind === 'string' ? yield* value.text() : yield* json(value);
    // Gemini CLI fails on a text that is a bare JSON array.
    return value.kind === 'string' && /^\s*[^[\s]/.test(text) ? text : `${at(pointer)}:\n${text}`;
  }
  const lines = yield* listed(yield* opened(value), pointer, wanted, 0);
  wanted.check();
  if (!lines) throw invalidParams(`${at(pointer)} has no items with fields. Use "find" to search text`);
  return `${at(pointer)}, with only the fields asked for:${lines}`;
}

const quoted = (text: string): string => JSON.stringify(clip(text, 200));
const at = (pointer: string): string => (pointer ? `The value at ${quoted(pointer)}` : 'The whole');
const tokensOf = (path: string): string[] =>
  path.split('/').map((token) => token.replaceAll('~1', '/').replaceAll('~0', '~'));

function* memberOf(value: Value, name: string): Work<Value | undefined> {
  let seen = 0;
  for (const [key, member] of value.entries()) {
    if (key === name) return member;
    if (++seen % 256 === 0) yield;
  }
  return undefined;
}

function* resolve(root: Value, pointer: string): Work<Value> {
  if (pointer && !pointer.startsWith('/')) {
    throw invalidParams(`A pointer begins with "/", as in ${quoted(`/${pointer}`)}`);
  }
  let value = root;
  let path = '';
  for (const token of tokensOf(pointer).slice(1)) {
    const parent = yield* opened(value);
    const member = yield* memberOf(parent, token);
    if (!member) throw invalidParams(`${at(path)} has no ${quoted(token)}. ${contentsOf(parent)}`);
    value = member;
    path = below(path, token);
    yield;
  }
  return value;
}

function contentsOf(value: Value): string {
  if (!isContainer(value)) return 'It is not JSON with members: use "find" to search it';
  if (value.count === 0) return 'It is empty';
  if (value.kind === 'array') return `It is an array with the indexes 0 to ${value.count - 1}`;
  const keys: string[] = [];
  for (const [key] of value.entries()) if (keys.push(quoted(key)) === 50) break;
  return `Its keys are ${keys.join(', ')}${value.count > keys.length ? ` and ${count(value.count - keys.length)} more` : ''}`;
}

/** A field is a member's name, or a path as the outline's tables write it, such as `user/login` or `tags/*`. */
class Fields {
  private readonly names: Set<string>;
  private readonly paths: string[];
  private example: Value | undefined;
  private isFound = false;

  constructor(names: string[]) {
    this.names = new Set(names);
    this.paths = [...this.names].filter((name) => /[/.~]/.test(name));
    if (this.paths.length > 50) throw invalidParams('"fields" takes at most 50 paths');
  }

  *of(value: Value): Work<Value> {
    const item = this.names.size > 0 ? yield* opened(value) : value;
    if (this.names.size === 0 || !isContainer(item)) return value;
    const members: [string, Value][] = [];
    let seen = 0;
    for (const entry of item.entries()) {
      if (this.names.has(entry[0])) members.push(entry);
      if (++seen % 256 === 0) yield;
    }
    for (const path of this.paths) {
      if (members.some(([key]) => key === path)) continue;
      const member = yield* follow(item, path.includes('/') ? tokensOf(path.replace(/^\//, '')) : path.split('.'));
      if (member) members.push([path, member]);
    }
    if (!this.example || isCollection(this.example) || (item.count > this.example.count && !isCollection(item))) {
      this.example = item;
    }
    this.isFound ||= members.length > 0;
    return objectValue(members);
  }

  check(): void {
    if (this.example && !this.isFound) {
      throw invalidParams(`No item has any of these fields. Here is one item. ${contentsOf(this.example)}`);
    }
  }
}

function* follow(value: Value, [token, ...rest]: string[]): Work<Value | undefined> {
  if (token === undefined) return value;
  if (rest.length > DEEPEST) return undefined;
  const parent = yield* opened(value);
  if (token !== '*') {
    const member = yield* memberOf(parent, token);
    return member && (yield* follow(member, rest));
  }
  const found: Value[] = [];
  for (const [, element] of parent.entries()) {
    const member = yield* follow(element, rest);
    if (member) found.push(member);
    yield;
  }
  if (parent.kind !== 'array' && found.length <= 1) return found[0];
  return arrayValue(found.length, parent.size, (index) => found[index]!);
}

/** One line for each item that has a wanted field. The items may be below the value, as in `{ "rows": [...] }`. */
function* listed(value: Value, pointer: string, fields: Fields, depth: number, isRow = false): Work<string> {
  const hasRows = !isRow && isCollection(value);
  let lines = '';
  if (!hasRows || value.kind === 'object') {
    const kept = yield* fields.of(value);
    if (kept.count > 0) lines = `\n${pointer || 'The whole'}: ${yield* json(kept)}`;
    if (kept.count > 0 && isRow) return lines;
  }
  const hasField = lines !== '';
  for (const [key, member] of depth < DEEPEST ? value.entries() : []) {
    const inner = yield* opened(member);
    const holdsRows = isContainer(inner) && (!hasField || (inner.kind === 'array' && inner.size > value.size / 2));
    if (hasRows || holdsRows) lines += yield* listed(inner, below(pointer, key), fields, depth + 1, hasRows);
    yield;
  }
  return lines;
}

interface Place {
  key: string;
  value: Value;
  pointer: string;
  depth: number;
  isInRow: boolean;
}

const standIn = ({ size }: Value, pointer: string): Value =>
  stringValue(`… ${plural(size, 'character')} at ${pointer}`);

function* visit(search: Search, fields: Fields, place: Place): Work<void> {
  const { key, value, pointer, depth, isInRow } = place;
  const item = (searched: Value, shown: Value): Work<void> =>
    search.item(key, searched, function* () {
      const escapedKey = /[~/]/.test(key) ? ` (key ${JSON.stringify(key)})` : '';
      const inner = shown.kind === 'string' ? yield* jsonIn(yield* shown.text()) : undefined;
      const kept = yield* fields.of(inner && !inner.prose ? inner.value : shown);
      return `${pointer || 'The whole'}${escapedKey}: ${yield* json(kept)}`;
    });
  const isSmall = value.size <= LARGEST_ITEM;
  if (value.kind === 'literal' || (isSmall && (isInRow || (key !== '' && !isCollection(value))))) {
    return yield* item(value, value);
  }
  if (key) yield* item(stringValue(''), isSmall ? value : standIn(value, pointer));
  if (value.kind === 'string' || depth > DEEPEST) {
    const text = yield* value.text();
    const structure = depth > DEEPEST ? undefined : yield* structureOf(text);
    if (!structure) return yield* search.lines(text, pointer && `In ${pointer}:\n`);
    yield* search.lines(structure.prose, `Around the data${pointer && ` in ${pointer}`}:\n`);
    return yield* visit(search, fields, { ...place, key: '', value: structure.value, depth: depth + 1 });
  }
  const hasRows = isCollection(value);
  const small: [string, Value][] = [];
  const shown: [string, Value][] = [];
  let seen = 0;
  for (const [name, member] of value.entries()) {
    if (++seen % 32 === 0 || member.size > 1000) yield;
    if (hasRows && member.size <= LARGEST_ITEM && search.rulesOut(value.kind === 'object' ? name : '', member)) {
      continue;
    }
    const isApart = hasRows || member.size > LARGEST_ITEM || (!isInRow && member.count > 0);
    if (isApart) {
      const inner = { value: member, pointer: below(pointer, name), depth: depth + 1 };
      // One of a few long texts is no row: it has lines or rows of its own.
      const isRow = hasRows && (member.kind !== 'string' || member.size < 2000 || value.count > 12);
      yield* visit(search, fields, {
        ...inner,
        key: hasRows && value.kind === 'object' ? name : '',
        isInRow: isInRow || isRow,
      });
    }
    if (hasRows) continue;
    small.push([name, isApart ? stringValue('') : member]);
    shown.push([name, member.size > LARGEST_ITEM ? standIn(member, below(pointer, name)) : member]);
  }
  if (!hasRows) yield* item(objectValue(small), objectValue(shown));
}
