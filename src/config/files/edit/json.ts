// The edits of `jsonc-parser` would reformat the lines around them, so it only gives positions.
import { findNodeAtLocation, type Node, type ParseError, parseTree } from 'jsonc-parser';
import { attempt } from '../../../base/system-errors.js';
import type { KeyPath } from '../../checks/diagnostics.js';
import { addItem, type Brackets, removeItem } from './brackets.js';
import { EditError, type Editor, indexAt, UNSUPPORTED_LAYOUT } from './editor.js';
import { beginsLine, indentAt, lineAt, lineEndOf, reindent, type Span, spansLines, splice } from './lines.js';
import { isContainer, isEmpty } from './values.js';

interface Layout {
  step: string;
  /** After a colon or a comma: none in a minified file. */
  space: string;
  /** Whether a list of strings stands on one line. */
  shortLists: boolean;
}

const LONG_INTEGER = /[^\d.]\d{16,}[^\d"]/;

export const json: Editor = {
  parse(text) {
    // A client's file may have megabytes, and is parsed after every edit. Node's own parser is several times faster.
    let plain: unknown;
    if (!LONG_INTEGER.test(text) && attempt(() => (plain = JSON.parse(text)))) return plain;
    const root = treeOf(text);
    return root ? valueOf(root, text) : {};
  },

  add(original, { parent, key, value, place, excerpt }) {
    const text = /^\s*[{[]/.test(original) || treeOf(original) ? original : `${original}{}${lineEndOf(original)}`;
    const container = nodeAt(text, parent);
    const children = container.children ?? [];
    const index = indexAt(place, keysOf(container));
    const layout = layoutOf(text);
    const neighbour = children[index - 1] ?? children[index];
    const name = key === undefined ? '' : `${JSON.stringify(key)}:${layout.space}`;
    const isShort = neighbour !== undefined && isOneLineObject(text, neighbour);
    return addItem(text, bracketsOf(container), index, {
      ...layout,
      excerpt,
      expands: beginsLine(text, (container.parent?.type === 'property' ? container.parent : container).offset),
      render: (onOwnLine) => name + render(value, layout, onOwnLine && !isShort),
    });
  },

  remove(text, path) {
    const container = nodeAt(text, path.slice(0, -1));
    return removeItem(text, bracketsOf(container), indexAt({ after: path.at(-1) ?? '' }, keysOf(container)) - 1);
  },
};

/** Makes the member at `path` the only item of a list, unless it is a list. */
export function wrappedInList(text: string, path: KeyPath): string {
  const node = nodeAt(text, path);
  if (node.type === 'array') return text;
  const { start, end } = spanOf(node);
  const [item, eol, indent] = [text.slice(start, end), lineEndOf(text), indentAt(text, start)];
  const inner = indent + layoutOf(text).step;
  const list = beginsLine(text, (node.parent ?? node).offset)
    ? `[${eol}${inner}${reindent(item, indent, inner, eol)}${eol}${indent}]`
    : `[${item}]`;
  return splice(text, start, end, list);
}

function treeOf(text: string): Node | undefined {
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (errors[0]) throw new EditError(`line ${lineAt(text, errors[0].offset)} is not valid JSON`);
  return root;
}

function valueOf(node: Node, text: string): unknown {
  const children = node.children ?? [];
  if (node.type === 'array') return children.map((child) => valueOf(child, text));
  if (node.type === 'object') {
    return Object.fromEntries(children.map(({ children: pair = [] }) => pair.map((part) => valueOf(part, text))));
  }
  if (node.type !== 'number' || Number.isSafeInteger(node.value)) return node.value;
  const digits = text.slice(node.offset, node.offset + node.length);
  return /^-?\d+$/.test(digits) ? BigInt(digits) : node.value;
}

function nodeAt(text: string, path: KeyPath): Node {
  const root = treeOf(text);
  const node = root && findNodeAtLocation(root, [...path]);
  if (!node) throw new EditError(UNSUPPORTED_LAYOUT);
  return node;
}

const keysOf = ({ type, children = [] }: Node): unknown[] =>
  children.map((child, index) => (type === 'object' ? child.children?.[0]?.value : index));

const spanOf = ({ offset, length }: Node): Span => ({ start: offset, end: offset + length });

const bracketsOf = (node: Node): Brackets => ({ ...spanOf(node), items: (node.children ?? []).map(spanOf) });

function isOneLineObject(text: string, node: Node): boolean {
  const { type, children = [], offset, length } = (node.type === 'property' && node.children?.[1]) || node;
  return type === 'object' && children.length > 0 && !spansLines(text.slice(offset, offset + length));
}

function layoutOf(text: string): Layout {
  return {
    step: /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ',
    space: /^\s*\{"[^"]*":\S/.test(text) ? '' : ' ',
    shortLists: /": *\[ *"/.test(text) || !/": *\[\s+"/.test(text),
  };
}

function render(value: unknown, layout: Layout, mayBreak: boolean): string {
  if (typeof value === 'bigint') return String(value);
  if (!isContainer(value) || isEmpty(value)) return JSON.stringify(value);
  const { step, space, shortLists } = layout;
  const isList = Array.isArray(value);
  const breaks = mayBreak && !(isList && shortLists && !value.some(isContainer));
  const items = Object.entries(value).map(
    ([key, member]) => (isList ? '' : `${JSON.stringify(key)}:${space}`) + render(member, layout, breaks),
  );
  const padding = isList ? '' : space;
  const inside = breaks
    ? `${`\n${items.join(',\n')}`.replaceAll('\n', `\n${step}`)}\n`
    : padding + items.join(`,${space}`) + padding;
  return isList ? `[${inside}]` : `{${inside}}`;
}
