// Edits JSON with comments, TOML and YAML as text, so that everything else stays byte for byte.
import { printable } from '../../../base/printable.js';
import { formatPath, type KeyPath } from '../../checks/diagnostics.js';
import { ConfigError } from '../../errors.js';
import { formatOf } from '../json.js';
import { EditError, type Editor, type Excerpt, type Place, UNSUPPORTED_LAYOUT } from './editor.js';
import { json } from './json.js';
import { lineEndOf } from './lines.js';
import { toml } from './toml.js';
import { defined, depthIn, isEmpty, isMapping, isSame, valueAt, withValue } from './values.js';
import { yaml } from './yaml.js';

export type Edit =
  /** A new member, directly after the sibling `after`, or else last. Missing parents are made. */
  | { op: 'insert'; path: KeyPath; value: unknown; after?: string }
  /** An item of the list at `path`, which is made if it is missing: after the item equal to `after`, or else last. */
  | { op: 'append'; path: KeyPath; value: unknown; after?: unknown }
  /** A member, or an item by its index. */
  | { op: 'remove'; path: KeyPath };

const EDITORS = { JSON: json, TOML: toml, YAML: yaml };

/** `text` is empty for a new file. Throws a `ConfigError` unless the result parses to exactly what the edits mean. */
export function edited(file: string, text: string, edits: Edit[]): string {
  const draft = new Draft(file, text);
  for (const edit of edits) draft.apply(edit);
  return draft.text;
}

/** A file's text and what it parses to, through a series of edits. One that throws changes nothing. */
export class Draft {
  readonly #file: string;
  readonly #editor: Editor;
  readonly #mark: string;
  /** The line end that the editors need after the last line, and that the file lacks. */
  readonly #addedEnd: string;
  #text: string;
  #document: unknown;

  constructor(file: string, text: string) {
    this.#file = file;
    this.#editor = EDITORS[formatOf(file)];
    this.#mark = text.startsWith('\uFEFF') ? '\uFEFF' : '';
    const body = text.slice(this.#mark.length);
    this.#addedEnd = /[^\r\n]/.test(body.slice(-1)) ? lineEndOf(body) : '';
    this.#text = body + this.#addedEnd;
    this.#document = this.#explained([], () => this.#editor.parse(this.#text));
  }

  get text(): string {
    return this.#mark + (this.#addedEnd ? this.#text.replace(/\r?\n$|\r$/, '') : this.#text);
  }

  get document(): unknown {
    return this.#document;
  }

  at(path: KeyPath): unknown {
    return valueAt(this.#document, path);
  }

  apply(edit: Edit): void {
    if (edit.op === 'remove') this.remove(edit.path);
    else if (edit.op === 'insert') {
      this.insert(edit.path, edit.value, edit.after === undefined ? 'last' : { after: edit.after });
    } else {
      const list = this.at(edit.path);
      const after = Array.isArray(list) ? list.findIndex((item) => isSame(item, edit.after)) : -1;
      this.append(edit.path, edit.value, after < 0 ? 'last' : { after });
    }
  }

  insert(path: KeyPath, value: unknown, place: Place, excerpt?: Excerpt): void {
    this.#explained(path, () => {
      const parent = path.slice(0, -1);
      if (this.at(path) !== undefined) throw new EditError('it exists already');
      if (typeof place === 'object' && this.at([...parent, place.after]) === undefined) {
        throw new EditError(`${formatPath([place.after])}, which it must follow, is missing`);
      }
      this.#add(path, defined(value), place, excerpt);
    });
  }

  append(path: KeyPath, value: unknown, place: Place, excerpt?: Excerpt): void {
    this.#explained(path, () => {
      const item = defined(value);
      const list = this.at(path);
      if (list === undefined) return this.#add(path, [item], 'last');
      if (!Array.isArray(list) && !this.#isBlank(list)) throw new EditError('it is not a list');
      const items = (list ?? []) as unknown[];
      const index = typeof place === 'object' ? Number(place.after) + 1 : place === 'first' ? 0 : items.length;
      const text = this.#editor.add(this.#text, { parent: path, value: item, place, excerpt });
      this.#accept(text, withValue(this.#document, path, items.toSpliced(index, 0, item)));
    });
  }

  remove(path: KeyPath): Excerpt {
    return this.#explained(path, () => {
      if (path.length === 0 || this.at(path) === undefined) throw new EditError('it is missing');
      const { text, excerpt } = this.#editor.remove(this.#text, path);
      this.#accept(text, withValue(this.#document, path, undefined), path.slice(0, -1));
      return excerpt;
    });
  }

  #add(path: KeyPath, value: unknown, place: Place, excerpt?: Excerpt): void {
    const depth = depthIn(this.#document, path);
    const parent = path.slice(0, depth);
    if (!isMapping(this.at(parent)) && !this.#isBlank(this.at(parent))) {
      throw new EditError(`${formatPath(parent) || 'the document'} is not an object`);
    }
    const expected = withValue(this.#document, path, value);
    const key = String(path[depth]);
    const text = this.#editor.add(this.#text, {
      parent,
      key,
      value: valueAt(expected, [...parent, key]),
      place,
      excerpt,
    });
    this.#accept(text, expected);
  }

  /** YAML's `key:` with nothing after it is how people write an empty list or mapping. */
  #isBlank(value: unknown): boolean {
    return value === null && this.#editor === yaml;
  }

  /** `emptied` may go with its last member, as a TOML table without a header of its own does. */
  #accept(text: string, expected: unknown, emptied: KeyPath = []): void {
    let document: unknown;
    try {
      document = this.#editor.parse(text);
    } catch {
      throw new EditError(UNSUPPORTED_LAYOUT);
    }
    let wanted = expected;
    for (let path = emptied; this.#editor === toml && path.length > 0; path = path.slice(0, -1)) {
      if (isEmpty(valueAt(wanted, path)) && valueAt(document, path) === undefined) {
        wanted = withValue(wanted, path, undefined);
      }
    }
    if (!isSame(document, wanted)) throw new EditError(UNSUPPORTED_LAYOUT);
    this.#text = text;
    this.#document = document;
  }

  #explained<T>(path: KeyPath, work: () => T): T {
    try {
      return work();
    } catch (error) {
      // A library's message may quote the file.
      const cause = error instanceof EditError ? error.message : UNSUPPORTED_LAYOUT;
      const subject = path.length > 0 ? `${this.#file}: ${formatPath(path)}` : this.#file;
      throw new ConfigError(printable(`${subject} cannot be edited: ${cause}.`));
    }
  }
}
