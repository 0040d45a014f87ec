// The library would write the whole document in its own layout, so it only gives positions and the text of new values.
import { createRequire } from 'node:module';
import type * as Yaml from 'yaml';
import type { KeyPath } from '../../checks/diagnostics.js';
import { addItem, type Brackets, removeItem } from './brackets.js';
import { type Addition, EditError, type Editor, indexAt, UNSUPPORTED_LAYOUT } from './editor.js';
import {
  beginsLine,
  below,
  lineAt,
  lineEndOf,
  lineStart,
  nextLine,
  reindent,
  type Span,
  splice,
  startOfComments,
} from './lines.js';

type Collection = Yaml.YAMLMap.Parsed | Yaml.YAMLSeq.Parsed;
type Item = Yaml.ParsedNode | Yaml.Pair<Yaml.ParsedNode, Yaml.ParsedNode | null>;

/** The library loads on use, which `serve` never makes. */
const library = (): typeof Yaml => createRequire(import.meta.url)('yaml') as typeof Yaml;

export const yaml: Editor = {
  parse(text) {
    const document = documentOf(text);
    const exact = (_: unknown, value: unknown): unknown =>
      typeof value === 'bigint' && Number.isSafeInteger(Number(value)) ? Number(value) : value;
    try {
      return document.toJS({ reviver: exact }) ?? {};
    } catch {
      throw new EditError('its aliases cannot be resolved');
    }
  },

  add(text, addition) {
    const { parent, key, value, place, excerpt } = addition;
    const node = nodeAt(text, parent);
    if (!isCollection(node) || node.items.length === 0) {
      const outer = parent.length > 0 ? collectionAt(text, parent.slice(0, -1)) : undefined;
      if (!outer?.flow) return addFirst(text, node, outer, addition);
    }
    const collection = collectionAt(text, parent);
    const index = indexAt(place, keysOf(collection));
    if (collection.flow) {
      const name = key === undefined ? '' : `${JSON.stringify(key)}: `;
      const render = (): string => name + JSON.stringify(value);
      return addItem(text, bracketsOf(collection), index, { render, excerpt, step: '  ', expands: false, space: ' ' });
    }
    const spans = blockSpans(text, collection);
    const first = (spans[0] as Span).start;
    const indent = columnOf(text, first);
    const block = renderBlock(text, addition, indent);
    if (index === 0 && !beginsLine(text, first)) return splice(text, first, first, block + indent);
    const at = below(text, spans[index - 1]?.end ?? startOfComments(text, lineStart(text, first)), excerpt?.above);
    return splice(text, at, at, indent + block);
  },

  remove(text, path) {
    const collection = collectionAt(text, path.slice(0, -1));
    const index = indexAt({ after: path.at(-1) ?? '' }, keysOf(collection)) - 1;
    if (collection.flow) return removeItem(text, bracketsOf(collection), index);

    const spans = blockSpans(text, collection);
    const { start, end } = spans[index] as Span;
    const line = lineStart(text, start);
    const above = text.slice(spans[index - 1]?.end ?? startOfComments(text, line), line);
    const excerpt = { text: text.slice(start, end), indent: columnOf(text, start), above };
    const empty = library().isSeq(collection) ? '[]' : '{}';
    if (!beginsLine(text, start)) {
      const next = spans[1]?.start;
      return { text: splice(text, start, next ?? end, next ? '' : empty + lineEndOf(text)), excerpt };
    }
    const rest = splice(text, line, end);
    if (spans.length > 1 || path.length === 1) return { text: rest, excerpt };
    // Without brackets the parent would be null, which a client may refuse.
    const { end: colon } = indicatorOf(collectionAt(text, path.slice(0, -2)), path.at(-2));
    return { text: splice(rest, colon, colon, ` ${empty}`), excerpt };
  },
};

function documentOf(text: string): Yaml.Document.Parsed {
  const options = { merge: true, intAsBigInt: true, keepSourceTokens: true, logLevel: 'error' } as const;
  const document = library().parseDocument(text, options);
  const [error] = document.errors;
  if (!error) return document;
  // The library's messages quote the file, secrets included.
  const fault = error.code === 'DUPLICATE_KEY' ? 'repeats a key' : 'is not valid YAML';
  throw new EditError(`line ${lineAt(text, error.pos[0])} ${fault}`);
}

const isCollection = (node: unknown): node is Collection => library().isCollection(node);

function nodeAt(text: string, path: KeyPath): Yaml.ParsedNode | null {
  return path.reduce<Yaml.ParsedNode | null>((node, key) => {
    const item = isCollection(node) ? node.items[keysOf(node).indexOf(key)] : undefined;
    if (!item) throw new EditError(UNSUPPORTED_LAYOUT);
    return library().isPair(item) ? (item.value as Yaml.ParsedNode | null) : item;
  }, documentOf(text).contents);
}

function collectionAt(text: string, path: KeyPath): Collection {
  const node = nodeAt(text, path);
  if (!isCollection(node)) throw new EditError(UNSUPPORTED_LAYOUT);
  return node;
}

function keysOf(collection: Collection): unknown[] {
  return library().isMap(collection) ? collection.items.map(({ key }) => String(key)) : [...collection.items.keys()];
}

/** The `-` before an item of a block, or the `:` after a key. */
function indicatorOf(collection: Collection, key: unknown): Span {
  const { items } = collection.srcToken as Yaml.CST.BlockMap | Yaml.CST.BlockSequence;
  const tokens = items.flatMap(({ start, sep = [] }) => [...start, ...sep]);
  const indicators = tokens.filter(({ type }) => type === 'seq-item-ind' || type === 'map-value-ind');
  const start = indicators[keysOf(collection).indexOf(key)]?.offset;
  if (start === undefined) throw new EditError(UNSUPPORTED_LAYOUT);
  return { start, end: start + 1 };
}

const startOf = (item: Item): number => ('range' in item ? item : item.key).range[0];

/** The library's range of a block takes in the comments after it, which are about what follows. */
function endOf(item: Item): number {
  if (!('range' in item)) return endOf(item.value ?? item.key);
  const last = isCollection(item) && !item.flow ? item.items.at(-1) : undefined;
  return last ? endOf(last) : item.range[1];
}

function bracketsOf({ range: [start, end], items }: Collection): Brackets {
  return { start, end, items: items.map((item) => ({ start: startOf(item), end: endOf(item) })) };
}

/** From each key or `-` to the start of the line after its value. */
function blockSpans(text: string, collection: Collection): Span[] {
  return collection.items.map((item, index) => ({
    start: 'range' in item ? indicatorOf(collection, index).start : startOf(item),
    end: nextLine(text, endOf(item) - 1),
  }));
}

const columnOf = (text: string, offset: number): string => ' '.repeat(offset - lineStart(text, offset));

/** The first item of an empty document, of `key:` or of `key: []` begins a block. */
function addFirst(
  text: string,
  node: Yaml.ParsedNode | null,
  outer: Collection | undefined,
  addition: Addition,
): string {
  if (!outer) {
    const rest = isCollection(node) ? splice(text, node.range[0], nextLine(text, node.range[1])) : text;
    return rest + renderBlock(text, addition, '');
  }
  const { parent, key, excerpt } = addition;
  const { end: colon } = indicatorOf(outer, parent.at(-1));
  const rest = node && node.range[1] > node.range[0] ? splice(text, colon, node.range[1]) : text;
  const { indent: step, indentSeq } = layoutOf(text);
  const column = columnOf(text, (blockSpans(text, outer)[0] as Span).start);
  const isFlush = key === undefined && !indentSeq && library().isMap(outer);
  const former =
    excerpt && excerpt.indent.length + Number(key === undefined) > column.length ? excerpt.indent : undefined;
  const indent = former ?? column + ' '.repeat(isFlush ? 0 : step);
  const at = below(rest, nextLine(rest, colon), excerpt?.above);
  return splice(rest, at, at, indent + renderBlock(text, addition, indent));
}

function layoutOf(text: string): { indent: number; indentSeq: boolean } {
  return {
    indent: /^[^\s#-].*:\s*\n( +)[^\s#]/m.exec(text)?.[1]?.length ?? 2,
    indentSeq: !/^( *)\w+:\r?\n\1- /m.test(text),
  };
}

/** Whole lines, of which the first lacks its indentation. */
function renderBlock(text: string, { key, value, excerpt }: Addition, indent: string): string {
  const eol = lineEndOf(text);
  if (excerpt?.text.endsWith('\n')) return reindent(excerpt.text, excerpt.indent, indent, eol);
  // Clients that read YAML 1.1 would take an unquoted `yes` or `on` for a boolean.
  const options = {
    ...layoutOf(text),
    lineWidth: 0,
    blockQuote: false,
    aliasDuplicateObjects: false,
    compat: 'yaml-1.1',
  } as const;
  if (key !== undefined) return reindent(library().stringify({ [key]: value }, options), '', indent, eol);
  return `- ${reindent(library().stringify(value, options), '', `${indent}  `, eol)}`;
}
