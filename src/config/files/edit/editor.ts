import type { KeyPath } from '../../checks/diagnostics.js';

/** Where a member or item goes among its siblings. */
export type Place = 'first' | 'last' | { after: string | number };

/** The text of a removed member or item, from which it can be put back as it was written. */
export interface Excerpt {
  text: string;
  /** The indentation that it had. */
  indent: string;
  /** The comments and blank lines above it, which stayed in the file. */
  above?: string;
  /** The comment at the end of its last line, if `text` lacks it. */
  comment?: string;
  /** TOML: it consists of tables, and this one came before them. */
  afterTable?: KeyPath;
  /** TOML: no blank line set its tables apart. */
  isTight?: boolean;
}

export interface Addition {
  /** A mapping or list that exists. */
  parent: KeyPath;
  /** Absent for an item of a list. */
  key?: string;
  value: unknown;
  place: Place;
  excerpt?: Excerpt;
}

/** Edits one format's text. It may get an unusual layout wrong, since `edit.ts` checks every result. */
export interface Editor {
  /** Integers that a double would round are bigints. */
  parse(text: string): unknown;
  add(text: string, addition: Addition): string;
  remove(text: string, path: KeyPath): { text: string; excerpt: Excerpt };
}

/** Its message completes "FILE cannot be edited:", and quotes no value. */
export class EditError extends Error {}

export const UNSUPPORTED_LAYOUT =
  'it is written in a way that cannot be changed safely, such as with a repeated key, an anchor or a dotted key in an inline table';

/** The position that a new sibling of `keys` gets. */
export function indexAt(place: Place, keys: unknown[]): number {
  if (typeof place === 'string') return place === 'first' ? 0 : keys.length;
  const index = keys.indexOf(place.after);
  if (index < 0) throw new EditError(UNSUPPORTED_LAYOUT);
  return index + 1;
}
