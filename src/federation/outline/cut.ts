export const bytes = (text: string): number => Buffer.byteLength(text);

const encoder = new TextEncoder();
// Made on first use, because it loads ICU's data.
let graphemes: Intl.Segmenter | undefined;

/** The last position up to `at` that is between two characters, where a flag or a letter with accents is one. */
export function boundary(text: string, at: number): number {
  if (at <= 0 || at >= text.length) return Math.max(0, Math.min(at, text.length));
  if (text.charCodeAt(at) < 0x300 && text.charCodeAt(at - 1) < 0x300) return at;
  let from = Math.max(0, at - 64);
  if (from > 0 && (text.charCodeAt(from) & 0xfc00) === 0xdc00) from--;
  graphemes ??= new Intl.Segmenter();
  return from + (graphemes.segment(text.slice(from, at + 2)).containing(at - from)?.index ?? 0);
}

/** At most `limit` bytes of `text`, ending in an ellipsis if there is more. */
export function clip(text: string, limit: number): string {
  if (text.length * 3 <= limit || (text.length <= limit && bytes(text) <= limit)) return text;
  if (limit < 3) return '';
  const start = text.slice(0, limit - 3);
  const read = bytes(start) === start.length ? start.length : encoder.encodeInto(start, new Uint8Array(limit - 3)).read;
  return `${text.slice(0, boundary(text, read))}…`;
}

export function lineEnd(text: string, from: number): number {
  const end = text.indexOf('\n', from);
  return end < 0 ? text.length : end;
}
