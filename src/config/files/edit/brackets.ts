// Items between brackets, with commas: JSON, TOML's arrays and inline tables, and YAML's flow style.
import type { Excerpt } from './editor.js';
import {
  beginsLine,
  below,
  indentAt,
  lineEndOf,
  lineStart,
  nextLine,
  reindent,
  type Span,
  spansLines,
  splice,
} from './lines.js';

export interface Brackets extends Span {
  items: Span[];
}

export interface NewItem {
  /** Its text, with line ends and indentation as if it began in the first column. */
  render(onOwnLine: boolean): string;
  excerpt?: Excerpt;
  /** How much deeper than its brackets an item is indented. */
  step: string;
  /** Whether it gets a line of its own between empty brackets. */
  expands: boolean;
  /** What follows a comma within a line. */
  space: string;
}

/** Only white space, a comma and comments stand between items, so one pattern serves every format. */
const COMMENT = /(?:\/\/|#)[^\r\n]*|\/\*[^]*?\*\//g;

const blanked = (text: string, start: number, end: number): string =>
  text.slice(start, end).replace(COMMENT, (comment) => ' '.repeat(comment.length));

/** What stands before the item at `index`, or before the closing bracket. Offsets are -1 for what it lacks. */
function gapBefore(text: string, list: Brackets, index: number): Span & { comma: number; lineEnd: number } {
  const start = list.items[index - 1]?.end ?? list.start + 1;
  const end = list.items[index]?.start ?? list.end - 1;
  const gap = blanked(text, start, end);
  const find = (pattern: RegExp): number => (pattern.test(gap) ? start + gap.search(pattern) : -1);
  return { start, end, comma: find(/,/), lineEnd: find(/[\r\n]/) };
}

export function addItem(text: string, list: Brackets, index: number, item: NewItem): string {
  const { excerpt, step, space } = item;
  const gap = gapBefore(text, list, index);
  const [previous, next] = [list.items[index - 1], list.items[index]];
  const eol = lineEndOf(text);
  const outer = indentAt(text, list.start);
  const neighbour = [previous, next].find((span) => span && beginsLine(text, span.start));
  const indent = neighbour ? indentAt(text, neighbour.start) : outer + step;
  const body = (onOwnLine: boolean): string =>
    reindent(excerpt?.text ?? item.render(onOwnLine), excerpt?.indent ?? '', onOwnLine ? indent : outer, eol);
  const comma = next || gap.comma >= 0 ? ',' : '';
  const line = indent + body(true) + comma + (excerpt?.comment ?? '') + eol;
  const endOfGap = gap.start + text.slice(gap.start, gap.end).trimEnd().length;
  const padding = text[list.start] === '{' ? space : '';

  let result: string;
  if (gap.lineEnd > gap.comma) {
    const start = nextLine(text, gap.lineEnd);
    const isBehindComments = !next && excerpt?.above === undefined && spansLines(text.slice(endOfGap, gap.end));
    const at = isBehindComments ? nextLine(text, endOfGap) : below(text, start, excerpt?.above);
    result = splice(text, at, at, line);
  } else if (next) result = splice(text, next.start, next.start, `${body(false)},${space}`);
  else if (previous) result = splice(text, endOfGap, endOfGap, space + body(false) + comma);
  else if (item.expands || excerpt?.comment) result = splice(text, endOfGap, gap.end, eol + line + outer);
  else result = splice(text, endOfGap, gap.end, padding + body(false) + padding);
  return previous && gap.comma < 0 ? splice(result, previous.end, previous.end, ',') : result;
}

/** Comments above the item stay, since they may be about something else. One at the end of its line goes with it. */
export function removeItem(text: string, list: Brackets, index: number): { text: string; excerpt: Excerpt } {
  const { start, end } = list.items[index] as Span;
  const [before, after] = [gapBefore(text, list, index), gapBefore(text, list, index + 1)];
  const excerpt: Excerpt = { text: text.slice(start, end), indent: indentAt(text, start), above: '' };
  const cuts: Span[] = [];
  if (after.comma < 0 && before.comma >= 0) cuts.push({ start: before.comma, end: before.comma + 1 });

  if (beginsLine(text, start) && after.lineEnd > after.comma) {
    const rest = text.slice(end, after.lineEnd);
    excerpt.comment = after.comma < 0 ? rest : splice(rest, after.comma - end, after.comma - end + 1);
    excerpt.above = text.slice(nextLine(text, before.lineEnd), lineStart(text, start));
    cuts.push({ start: lineStart(text, start), end: nextLine(text, after.lineEnd) });
  } else if (after.comma >= 0 && index < list.items.length - 1) {
    const spaces = /^[ \t]*/.exec(text.slice(after.comma + 1))?.[0].length ?? 0;
    cuts.push({ start, end }, { start: after.comma, end: after.comma + 1 + spaces });
  } else {
    cuts.push({ start: before.start + text.slice(before.start, start).replace(/[ \t]+$/, '').length, end });
    if (after.comma >= 0) cuts.push({ start: after.comma, end: after.comma + 1 });
  }

  const result = cuts.reduceRight((rest, cut) => splice(rest, cut.start, cut.end), text);
  const closer = list.end - 1 - (text.length - result.length);
  const isBlank = result.slice(list.start + 1, closer).trim() === '';
  return { text: isBlank ? splice(result, list.start + 1, closer) : result, excerpt };
}
