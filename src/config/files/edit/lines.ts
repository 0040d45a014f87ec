export interface Span {
  start: number;
  end: number;
}

export const lineEndOf = (text: string): string => /\r\n?|\n/.exec(text)?.[0] ?? '\n';

export const spansLines = (text: string): boolean => /[\r\n]/.test(text);

export const lineAt = (text: string, offset: number): number => text.slice(0, offset).split(/\r\n?|\n/).length;

export const splice = (text: string, start: number, end: number, inserted = ''): string =>
  text.slice(0, start) + inserted + text.slice(end);

export function lineStart(text: string, offset: number): number {
  let start = offset;
  while (start > 0 && !spansLines(text.charAt(start - 1))) start--;
  return start;
}

/** The start of the line after the one that `offset` is in. */
export function nextLine(text: string, offset: number): number {
  return offset + (/^[^\r\n]*(?:\r\n?|\n)?/.exec(text.slice(offset))?.[0].length ?? 0);
}

/** The indentation of the line that `offset` is in. */
export function indentAt(text: string, offset: number): string {
  return /^[ \t]*/.exec(text.slice(lineStart(text, offset), offset))?.[0] ?? '';
}

export const beginsLine = (text: string, offset: number): boolean =>
  lineStart(text, offset) + indentAt(text, offset).length === offset;

/** Moves the lines after the first from one indentation to another, and gives them the line end `eol`. */
export function reindent(text: string, from: string, to: string, eol: string): string {
  const move = (line: string, index: number): string =>
    index > 0 && line !== '' && line.startsWith(from) ? to + line.slice(from.length) : line;
  return text
    .split(/\r\n?|\n/)
    .map(move)
    .join(eol);
}

/** Moves `offset` past the comments that stood above a removed member, if they are still there. */
export const below = (text: string, offset: number, above = ''): number =>
  text.startsWith(above, offset) ? offset + above.length : offset;

/** The start of the `#` comments directly above the line at `start`. */
export function startOfComments(text: string, start: number): number {
  const above = lineStart(text, text.slice(0, start).replace(/\r?\n$/, '').length);
  return above < start && /^[ \t]*#/.test(text.slice(above, start)) ? startOfComments(text, above) : start;
}
