// What a server that maps URIs to paths may make of one, beyond what URL parsers do. These are reduced to one spelling,
// such as `file:/hr/pay`, which is only ever matched against globs that are reduced alike.
import { percentDecoded } from '../../base/uri-tree.js';

/** Each round reads the whole URI, so without a limit `%252525…` would cost its length squared. */
const MAX_DECODINGS = 5;
const NOT_ASCII = /[^ -~]/;
const SCHEME = /^ *([a-z][a-z\d+.-]*:)/i;
const SEPARATORS = /[/\\]+/g;
const AUTHORITY = /^[/\\]{2}([^/\\]*)/;
/** Path parameters, an NTFS stream, and the dots and spaces that Windows and DNS drop from the end of a name. */
const DECORATION = /;.*|::\$.*|(?<=[^. ])[. ]+$|(?<=\.) +$/s;
/** Most URIs: plain names between single slashes and dots. They have one reduced spelling, and no `..`. */
const PLAIN = /^(?:file:\/\/\/|(?!file:)[a-z]+:\/\/)[\w-]+(?:[./][\w-]+)*$/;

/** Its patterns are built on first use, since their Unicode tables would slow every start. */
function unicodeFolded(text: string): string {
  if (!NOT_ASCII.test(text)) return text;
  const invisible = /(?!\0)[\p{Cc}\p{Default_Ignorable_Code_Point}]/gu;
  // Normalising sorts a run of marks in quadratic time. No writing has more than 30: https://unicode.org/reports/tr15/
  const excessMarks = /([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]+/gu;
  return text.replace(invisible, '').replace(excessMarks, '$1').normalize('NFKC');
}

/** As it is, and cut off where a server may stop reading: at its fragment, its query or a NUL. */
export function truncations(uri: string): string[] {
  const ends = [uri.indexOf('#'), uri.search(/[?#]/), uri.indexOf('\0')];
  return [uri, ...ends.filter((at) => at !== -1).map((at) => uri.slice(0, at))];
}

/** The URI after each round of decoding, cut short or not. Nothing if it is encoded too often to tell. */
export function decodings(uri: string): string[] | undefined {
  if (!/[%?#]|[^ -~]/.test(uri)) return [uri];
  const found = new Set(truncations(uri));
  let latest = [...found];
  for (let round = 0; latest.length > 0; round++) {
    if (round > MAX_DECODINGS) return undefined;
    const decoded = new Set(latest.flatMap((text) => truncations(unicodeFolded(percentDecoded(text)))));
    latest = [...decoded].filter((text) => !found.has(text));
    for (const text of latest) found.add(text);
  }
  return [...found];
}

function resolved(segments: string[]): string[] {
  const kept: string[] = [];
  for (const segment of segments) {
    if (segment === '..') kept.pop();
    else if (segment !== '' && segment !== '.') kept.push(segment);
  }
  return kept;
}

const undecorated = (segment: string): string => segment.replace(DECORATION, '').replace(DECORATION, '');

/** The reduced spellings of a decoded URI: read as one path, and as a host and a path. */
function reduced(uri: string): string[] {
  const [lead = '', scheme = ''] = SCHEME.exec(uri) ?? [];
  const rest = uri.slice(lead.length);
  const spelt = (segments: string[]): string => (scheme && `${scheme}/`) + segments.join('/');
  const segments = rest.split(SEPARATORS);
  const paths = [resolved(segments), resolved(segments.map(undecorated))];
  const [start, authority] = AUTHORITY.exec(rest) ?? [];
  if (start && authority) {
    const host = undecorated(authority.slice(authority.lastIndexOf('@') + 1).replace(/:$/, ''));
    const path = resolved(rest.slice(start.length).split(SEPARATORS).map(undecorated));
    paths.push([host, ...path]);
    // Servers of files tend to take the path and ignore the host.
    if (scheme.toLowerCase() === 'file:') paths.push(path);
  }
  return [...new Set(paths.map(spelt))];
}

/** The reduced spellings of every decoding, or nothing if those cannot be told. */
export function aliases(uri: string): string[] | undefined {
  return PLAIN.test(uri) ? [uri.replace(/:\/+/, ':/')] : decodings(uri)?.flatMap(reduced);
}

/** Those aliases of a URI's path that come from a `..` in it, and so may lie outside the folder that it begins with. */
export function traversalAliases(uri: string): string[] | undefined {
  if (PLAIN.test(uri)) return [];
  return decodings(uri.split(/[?#]/, 1)[0] ?? '')
    ?.filter((text) => /[/\\:]\.\.(?:[/\\; ]|$)/.test(text))
    .flatMap(reduced);
}

/**
 * A glob, for reduced spellings. After a wildcard, doubled slashes and backslashes stay: there they are what the glob is looking for.
 */
export function reducedGlob(pattern: string): string {
  // A full-width asterisk would become a wildcard.
  const folded = /[\ufe61\uff0a]/.test(pattern) ? pattern : unicodeFolded(pattern);
  const [, prefix = '', own = ''] = /^(mcp:\/\/[^/]*\/?)?(.*)$/is.exec(folded) ?? [];
  const glob = own
    .replace(SCHEME, '$1/')
    .replace(/^[^*]*/, (literal) => literal.replace(SEPARATORS, '/').replace(/^\//, ''))
    .replace(/:\/+/g, ':/');
  return prefix + glob;
}

/** A reduced spelling never ends in a slash, so a glob for a folder, or for all in it, must also match its bare name. */
export function withFolder(glob: string): string[] {
  const folder = /^(.*\/[^/*]+)\/\*?$/s.exec(glob)?.[1];
  return folder === undefined ? [glob] : [glob, folder];
}
