import type { ComponentChild } from 'preact';

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;
const MAX_INDENT = 40;

export function isJson(text: string): boolean {
  try {
    return typeof JSON.parse(text) === 'object';
  } catch {
    return false;
  }
}

/** Indents and colours valid JSON by its tokens. Parsing and printing it would round long numbers. */
export function layOut(json: string): ComponentChild[] {
  const tokens = json.match(TOKEN) ?? [];
  let depth = 0;
  const newLine = (): string => `\n${'  '.repeat(Math.min(depth, MAX_INDENT))}`;
  return tokens.map((token, at) => {
    if (token === '{' || token === '[') depth++;
    if (token === '}' || token === ']') depth--;
    if (['{', '[', ','].includes(token)) return token + newLine();
    if (['}', ']'].includes(token)) return newLine() + token;
    if (token === ':') return ': ';
    const kind = tokens[at + 1] === ':' ? 'key' : token.startsWith('"') ? 'string' : 'literal';
    return <span class={kind}>{token}</span>;
  });
}
