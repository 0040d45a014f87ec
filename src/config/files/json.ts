import { readFileSync } from 'node:fs';
import { parseTree, printParseErrorCode, type Node, type ParseError } from 'jsonc-parser';
import { getOrAdd } from '../../base/maps.js';
import { ConfigError } from '../errors.js';
import type { KeyPath, Source } from '../checks/diagnostics.js';

const UNREADABLE: Record<string, string> = {
  ENOENT: 'no such file',
  EISDIR: 'a folder, not a file',
  EACCES: 'no permission to read it',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'not UTF-8 text; save it as UTF-8',
};

const SYNTAX_REMEDIES: Partial<Record<ReturnType<typeof printParseErrorCode>, string>> = {
  InvalidSymbol: 'unexpected text. Put keys and strings in straight double quotes, and use plain spaces between them',
  InvalidEscapeCharacter: 'a lone backslash in a string. Double it, as in "C:\\\\Users"',
  InvalidUnicode: 'a lone backslash before "u" in a string. Double it, as in "C:\\\\users"',
  InvalidCharacter: 'a tab or control character in a string. Escape it, as in "\\t"',
  UnexpectedEndOfString: 'a string is not closed on its line. Add the missing quote',
  CommaExpected: 'a comma is missing before this point',
  EndOfFileExpected: 'text after the end of the config. Check that the braces pair up and enclose everything',
};

/** Numbers here become strings for a server, so `1.10` and a 19-digit id must keep their digits. */
const VERBATIM_NUMBERS = new Set<unknown>(['env', 'environment', 'args', 'command', 'headers']);

/** The text of a UTF-8 file, without its byte-order mark. */
export function readText(file: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    throw new ConfigError(`${file}: ${UNREADABLE[code] ?? message}.`);
  }
}

export function formatOf(file: string): 'JSON' | 'TOML' | 'YAML' {
  return /\.toml$/i.test(file) ? 'TOML' : /\.ya?ml$/i.test(file) ? 'YAML' : 'JSON';
}

/** Reads JSON with comments and trailing commas. */
export function readJsonSource(file: string): Source {
  if (formatOf(file) !== 'JSON') {
    const remedy = `Convert this ${formatOf(file)} file with "mcp-federate import ${file}".`;
    throw new ConfigError(`${file}: the config must be JSON. ${remedy}`);
  }
  const text = readText(file);
  const lines = new Map<number, number>();
  const lineAt = (offset: number): number =>
    getOrAdd(lines, offset, () => text.slice(0, offset).split(/\r\n?|\n/).length);
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });

  // Errors after the first mostly follow from it.
  if (errors[0]) throw new ConfigError(`${file}:${lineAt(errors[0].offset)}: invalid JSON: ${explain(errors[0])}.`);
  if (!root) throw new ConfigError(`${file}: the file is empty. Start with { "mcpServers": {} }.`);

  const lineOf = (path: KeyPath): number => lineAt(nearestNode(root, path).offset);
  const repeated: KeyPath[] = [];
  return { file, value: valueOf(root, []), lineOf, repeated };

  function valueOf(node: Node, path: KeyPath): unknown {
    const children = node.children ?? [];
    if (node.type === 'array') return children.map((child, index) => valueOf(child, [...path, index]));
    if (node.type === 'number' && VERBATIM_NUMBERS.has(path.at(-2))) {
      return text.slice(node.offset, node.offset + node.length);
    }
    if (node.type !== 'object') return node.value;

    const members = new Map<string, unknown>();
    for (const property of children) {
      const [{ value: key }, member] = property.children as [Node & { value: string }, Node];
      if (key === '//') continue;
      if (members.has(key)) repeated.push([...path, key]);
      members.set(key, valueOf(member, [...path, key]));
    }
    return Object.fromEntries(members);
  }
}

function explain({ error }: ParseError): string {
  const code = printParseErrorCode(error);
  return SYNTAX_REMEDIES[code] ?? code.replace(/\B[A-Z]/g, ' $&').toLowerCase();
}

function nearestNode(node: Node, [key, ...rest]: KeyPath): Node {
  const parent = node.type === 'property' ? node.children?.[1] : node;
  const child =
    parent?.type === 'array'
      ? parent.children?.[Number(key)]
      : parent?.children?.findLast((property) => property.children?.[0]?.value === key);
  return child ? nearestNode(child, rest) : node;
}
