import { createRequire } from 'node:module';
import type * as SmolToml from 'smol-toml';
import type * as TomlParser from 'toml-eslint-parser';
import type { AST } from 'toml-eslint-parser';
import type { KeyPath } from '../../checks/diagnostics.js';
import { addItem, type Brackets, removeItem } from './brackets.js';
import { type Addition, EditError, type Editor, type Excerpt, indexAt, UNSUPPORTED_LAYOUT } from './editor.js';
import { below, lineEndOf, lineStart, nextLine, reindent, type Span, splice, startOfComments } from './lines.js';
import { isEmpty, isMapping, isSame, startsWith } from './values.js';

/** A table with its pairs, or one pair, in whole lines. */
interface Statement extends Span {
  path: KeyPath;
  /** The table that a pair stands in. */
  table: KeyPath;
  /** Absent for a table. */
  value?: AST.TOMLContentNode;
}

type Inline = AST.TOMLArray | AST.TOMLInlineTable;

/** The libraries load on use, which `serve` never makes. */
const load = (name: string): unknown => createRequire(import.meta.url)(name);

export const toml: Editor = {
  parse(text) {
    const { parse, TomlError } = load('smol-toml') as typeof SmolToml;
    try {
      return parse(text, { integersAsBigInt: 'asNeeded' });
    } catch (error) {
      // The library's message quotes the file, secrets included.
      throw error instanceof TomlError ? new EditError(`line ${error.line} is not valid TOML`) : error;
    }
  },

  add(text, addition) {
    const { parent, key, value, place, excerpt } = addition;
    const statements = statementsOf(text);
    const inline = inlineAt(statements, parent);
    if (inline) {
      return addItem(text, bracketsOf(inline), indexAt(place, keysOf(inline)), {
        render: () => (key === undefined ? renderValue(value) : renderPair([key], value)),
        excerpt: excerpt?.afterTable ? undefined : excerpt,
        step: '  ',
        expands: false,
        space: ' ',
      });
    }
    const inside = statements.filter(({ path }) => startsWith(path, parent));
    const members = inside.filter(({ path }) => path.length > parent.length);
    const pairs = members.filter((member) => member.value && member.table.length <= parent.length);
    const previous = typeof place === 'object' ? members.filter(({ path }) => path[parent.length] === place.after) : [];
    const likeNeighbours = parent.length > 0 && pairs.length === members.length && pairs.some(holdsTable);
    const isTable = excerpt ? excerpt.afterTable : key === undefined || (hasHeader(value) && !likeNeighbours);
    if (isTable) return addTables(text, statements, inside, previous, addition);

    const header = inside.find(({ path, value }) => !value && path.length === parent.length);
    const sibling =
      previous.findLast((member) => pairs.includes(member)) ?? (place === 'first' ? pairs[0] : pairs.at(-1));
    if (!sibling && !header && parent.length > 0) {
      return addTables(text, statements, inside, [], {
        parent: parent.slice(0, -1),
        key: String(parent.at(-1)),
        value: { [key ?? '']: value },
        place: 'last',
      });
    }
    const eol = lineEndOf(text);
    const indent = sibling ? indentOf(text, sibling) : '';
    const pair =
      excerpt?.text ?? `${renderPair([...parent.slice((sibling?.table ?? parent).length), key ?? ''], value)}\n`;
    const start = sibling
      ? place === 'first'
        ? startOfComments(text, sibling.start)
        : sibling.end
      : header
        ? nextLine(text, header.start)
        : 0;
    const at = below(text, start, excerpt?.above);
    return splice(text, at, at, (excerpt ? '' : indent) + reindent(pair, '', '', eol));
  },

  remove(text, path) {
    const statements = statementsOf(text);
    const inline = inlineAt(statements, path.slice(0, -1));
    if (inline) return removeItem(text, bracketsOf(inline), indexAt({ after: path.at(-1) ?? '' }, keysOf(inline)) - 1);

    const spans: Span[] = [];
    statements.forEach((statement, index) => {
      if (!startsWith(statement.path, path)) return;
      const open = startsWith(statements[index - 1]?.path ?? [], path) ? spans.at(-1) : undefined;
      if (open) open.end = Math.max(open.end, statement.end);
      else spans.push({ start: statement.start, end: statement.end });
    });
    const first = statements.find((statement) => startsWith(statement.path, path));
    if (!first) throw new EditError(UNSUPPORTED_LAYOUT);
    const excerpt: Excerpt = {
      text: spans.map(({ start, end }) => text.slice(start, end)).join(first.value ? '' : lineEndOf(text)),
      indent: '',
      above: text.slice(startOfComments(text, first.start), first.start),
    };
    if (first.value) {
      return { text: spans.reduceRight((rest, { start, end }) => splice(rest, start, end), text), excerpt };
    }
    excerpt.afterTable = statements.findLast(({ value, start }) => !value && start < first.start)?.path ?? [];
    excerpt.isTight = first.start > 0 && !blankLineBefore(text, first.start);
    return { text: spans.reduceRight(withoutTables, text), excerpt };
  },
};

function statementsOf(text: string): Statement[] {
  const { parseTOML } = load('toml-eslint-parser') as typeof TomlParser;
  const linesOf = ({ range }: AST.TOMLNode): Span => ({
    start: lineStart(text, range[0]),
    end: nextLine(text, range[1]),
  });
  const pairIn = (table: KeyPath, pair: AST.TOMLKeyValue): Statement => ({
    ...linesOf(pair),
    path: [...table, ...namesOf(pair)],
    table,
    value: pair.value,
  });
  return parseTOML(text, { tomlVersion: '1.1' }).body[0].body.flatMap((node) => {
    if (node.type === 'TOMLKeyValue') return pairIn([], node);
    const path = node.resolvedKey;
    return [{ ...linesOf(node), path, table: path }, ...node.body.map((pair) => pairIn(path, pair))];
  });
}

const namesOf = ({ key }: AST.TOMLKeyValue): string[] =>
  key.keys.map((part) => (part.type === 'TOMLBare' ? part.name : part.value));

const holdsTable = ({ value, path, table }: Statement): boolean =>
  value?.type === 'TOMLInlineTable' || path.length > table.length + 1;

const indentOf = (text: string, { start }: Span): string => /^[ \t]*/.exec(text.slice(start))?.[0] ?? '';

/** The array or inline table at `path`, unless headers and dotted keys define what is there. */
function inlineAt(statements: Statement[], path: KeyPath): Inline | undefined {
  const pair = statements.find((statement) => statement.value && startsWith(path, statement.path));
  if (!pair) return undefined;
  const asInline = (node: AST.TOMLNode | undefined): Inline => {
    const value = node?.type === 'TOMLKeyValue' ? node.value : node;
    if (value?.type === 'TOMLArray' || value?.type === 'TOMLInlineTable') return value;
    throw new EditError(UNSUPPORTED_LAYOUT);
  };
  return path
    .slice(pair.path.length)
    .reduce<Inline>((node, key) => asInline(itemsOf(node)[keysOf(node).indexOf(key)]), asInline(pair.value));
}

const itemsOf = (node: Inline): AST.TOMLNode[] => (node.type === 'TOMLArray' ? node.elements : node.body);

const keysOf = (node: Inline): unknown[] =>
  node.type === 'TOMLArray' ? [...node.elements.keys()] : node.body.map((pair) => namesOf(pair)[0]);

const spanOf = ({ range: [start, end] }: AST.TOMLNode): Span => ({ start, end });

const bracketsOf = (node: Inline): Brackets => ({ ...spanOf(node), items: itemsOf(node).map(spanOf) });

const blankLineBefore = (text: string, start: number): string => /\n(\r?\n)$/.exec(text.slice(0, start))?.[1] ?? '';

/** Takes the blank line that set the tables apart with them. */
function withoutTables(text: string, { start, end }: Span): string {
  const before = blankLineBefore(text, start);
  const after = start === 0 ? (/^\r?\n/.exec(text.slice(end))?.[0] ?? '') : '';
  return splice(text, start - before.length, end + after.length);
}

/** `inside` defines the parent, and `previous` the sibling to follow. */
function addTables(
  text: string,
  statements: Statement[],
  inside: Statement[],
  previous: Statement[],
  addition: Addition,
): string {
  const { parent, key, value, place, excerpt } = addition;
  const eol = lineEndOf(text);
  const tables = statements.filter((statement) => !statement.value);
  const path = key === undefined ? parent : [...parent, key];
  const body = reindent(
    excerpt?.text ?? renderTables(path, key === undefined ? [value] : value).join('\n'),
    '',
    '',
    eol,
  );

  const firstSibling = inside.find((member) => !member.value && member.path.length > parent.length);
  const formerly = tables.findLast((table) => isSame(table.path, excerpt?.afterTable));
  let anchor =
    previous.at(-1) ?? inside.at(-1) ?? formerly ?? (excerpt?.afterTable?.length === 0 ? undefined : statements.at(-1));
  if (place === 'first' && firstSibling) anchor = statements[statements.indexOf(firstSibling) - 1];
  if (place === 'first' && key !== undefined && formerly) anchor = formerly;
  // A header takes in the pairs below it, so it goes behind those of the anchor's table.
  const following = tables.find(({ start }) => start > (anchor?.start ?? -1));
  const end = statements[following ? statements.indexOf(following) - 1 : statements.length - 1]?.end ?? 0;

  const comments = excerpt?.above ? text.slice(end, following?.start).indexOf(excerpt.above) : -1;
  if (excerpt?.above && comments >= 0) {
    const at = end + comments + excerpt.above.length;
    return splice(text, at, at, body);
  }
  const at = following ? end : text.length;
  if (at === 0) return body + (text === '' ? '' : eol) + text;
  return splice(text, at, at, (excerpt?.isTight ? '' : eol) + body);
}

const isTableList = (value: unknown): value is Record<string, unknown>[] =>
  Array.isArray(value) && value.length > 0 && value.every(isMapping);

const hasHeader = (value: unknown): boolean => isMapping(value) || isTableList(value);

/** One text for each header. */
function renderTables(path: KeyPath, value: unknown, isItem = false): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => renderTables(path, item, true));
  const members = Object.entries(value as object);
  const pairs = members
    .filter(([, member]) => !hasHeader(member))
    .map(([key, member]) => `${renderPair([key], member)}\n`);
  const nested = members
    .filter(([, member]) => hasHeader(member))
    .flatMap(([key, member]) => renderTables([...path, key], member));
  const name = renderKey(path.filter((key) => typeof key === 'string'));
  if (!isItem && pairs.length === 0 && nested.length > 0) return nested;
  return [(isItem ? `[[${name}]]\n` : `[${name}]\n`) + pairs.join(''), ...nested];
}

/** JSON's escapes are TOML's, which also forbids a bare DEL. */
const quote = (text: string): string => JSON.stringify(text).replaceAll('\x7f', '\\u007f');

const renderKey = (path: KeyPath): string =>
  path.map((key) => (/^[\w-]+$/.test(String(key)) ? key : quote(String(key)))).join('.');

const renderPair = (path: KeyPath, value: unknown): string => `${renderKey(path)} = ${renderValue(value)}`;

function renderValue(value: unknown): string {
  if (typeof value === 'string') return quote(value);
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return `[${value.map(renderValue).join(', ')}]`;
  if (value === null) throw new EditError('TOML has no null');
  if (!isMapping(value)) return String(value as number | bigint | boolean);
  return isEmpty(value)
    ? '{}'
    : `{ ${Object.entries(value)
        .map(([key, member]) => renderPair([key], member))
        .join(', ')} }`;
}
