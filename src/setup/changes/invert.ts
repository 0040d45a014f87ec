// Takes one step's edits out of a file that has changed since. Doing so twice, or for a step that was never written, changes
// nothing more: after a kill it is not known whether the last write took place.
import { resolve } from 'node:path';
import { homeFolder } from '../../base/home.js';
import { printable } from '../../base/printable.js';
import { attempt } from '../../base/system-errors.js';
import { formatPath, type KeyPath } from '../../config/checks/diagnostics.js';
import { Draft, type Edit } from '../../config/files/edit/edit.js';
import type { Excerpt, Place } from '../../config/files/edit/editor.js';
import { depthIn, isEmpty, isMapping, isSame, valueAt, withValue } from '../../config/files/edit/values.js';
import { textOf } from './prepare.js';
import type { RecordedStep } from './record.js';

/** The name of the proxy's entry in a client. */
const PROXY = 'federate';
/** The key in the proxy's own config that says which clients an entry is for. */
const CLIENTS = 'forClients';

interface Circumstances {
  /** The file before the step and now, where undefined stands for no file. */
  before: Buffer | undefined;
  now: Buffer | undefined;
  backup: string | undefined;
  /** Whether a later step on this file stays. */
  inUse: boolean;
}

interface Outcome {
  bytes: Buffer | undefined;
  notes: string[];
  keepBackup: boolean;
}

/** An edit, with the document that it was made to, and the text that it removed. */
interface Made {
  edit: Edit;
  document: unknown;
  excerpt?: Excerpt;
}

export function invert(step: RecordedStep, circumstances: Circumstances): Outcome {
  const { before, now, backup } = circumstances;
  if (!now) {
    const keepBackup = step.state === 'begun' && step.edits.some(({ op }) => op === 'remove');
    return {
      bytes: now,
      notes: keepBackup ? [`${step.file} is gone, and stays so. A copy is in ${backup}.`] : [],
      keepBackup,
    };
  }
  const replay = new Draft(step.file, textOf(step.file, before));
  const original = replay.document;
  const made = step.edits.map((edit): Made => {
    const { document } = replay;
    if (edit.op === 'remove') return { edit, document, excerpt: replay.remove(edit.path) };
    replay.apply(edit);
    return { edit, document };
  });

  const inversion = new Inversion(step, circumstances, original);
  for (const one of made.reverse()) inversion.takeBack(one);
  const { draft, notes, keepBackup } = inversion;
  const isLeftover = !before && /^\s*(\{\s*\})?\s*$/.test(draft.text);
  // Steps that are undone out of order may leave other white space than there was.
  const isAsBefore =
    step.state === 'shared' &&
    isSame(draft.document, original) &&
    withoutSpace(draft.text) === withoutSpace(String(before));
  if (before && isAsBefore) return { bytes: before, notes, keepBackup };
  return { bytes: isLeftover ? undefined : Buffer.from(draft.text), notes, keepBackup };
}

const withoutSpace = (text: string): string => text.replace(/\s+/g, '');

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

const countOf = (item: unknown, list: unknown): number => listOf(list).filter((other) => isSame(other, item)).length;

const isProxyItem = (item: unknown): boolean => valueAt(item, ['name']) === PROXY;

class Inversion {
  readonly draft: Draft;
  readonly notes: string[] = [];
  keepBackup = false;
  readonly #step: RecordedStep;
  readonly #circumstances: Circumstances;
  readonly #original: unknown;

  constructor(step: RecordedStep, circumstances: Circumstances, original: unknown) {
    this.draft = new Draft(step.file, textOf(step.file, circumstances.now));
    this.#step = step;
    this.#circumstances = circumstances;
    this.#original = original;
  }

  takeBack({ edit, document, excerpt }: Made): void {
    // Of a shared step only what other clients used is left. A later `setup` may have made its other edits again.
    const isWhole = this.#step.state === 'begun';
    const path = this.#locate(edit.path, document);
    if (edit.op === 'remove' && isWhole) {
      if (path) this.#putBack(path, valueAt(document, edit.path.slice(0, -1)), excerpt);
      else this.#giveUp(edit.path, 'the entry that it was in is gone');
    }
    if (edit.op === 'remove' || !path) return;
    const isOwnConfig = this.#step.file === resolve(homeFolder(), 'config.json');
    if (edit.op === 'insert' && isOwnConfig) this.#leave(path, edit.value, isWhole);
    else if (isWhole && edit.op === 'insert') this.#removeMember(path, edit.value);
    else if (isWhole) this.#removeItem(path, edit.value, valueAt(document, edit.path));

    const innermost = edit.op === 'append' ? path.length : path.length - 1;
    for (let length = innermost; length > depthIn(document, edit.path); length--) {
      if (isEmpty(this.draft.at(path.slice(0, length)))) this.draft.remove(path.slice(0, length));
    }
  }

  /** Where `path` is now: a list's item on the way may have moved, and is known by its name if it has one. */
  #locate(path: KeyPath, document: unknown): KeyPath | undefined {
    const located = [...path];
    for (const [depth, key] of path.slice(0, -1).entries()) {
      const name = typeof key === 'number' ? valueAt(document, [...path.slice(0, depth + 1), 'name']) : undefined;
      if (name === undefined) continue;
      const index = listOf(this.draft.at(located.slice(0, depth))).findIndex(
        (item) => valueAt(item, ['name']) === name,
      );
      if (index < 0) return undefined;
      located[depth] = index;
    }
    return located;
  }

  #removeMember(path: KeyPath, inserted: unknown): void {
    const value = this.draft.at(path);
    if (value === undefined) return;
    if (isSame(value, inserted) || path.at(-1) === PROXY) this.draft.remove(path);
    // What was inserted empty is there to be filled.
    else if (!isEmpty(inserted) && !isSame(value, valueAt(this.#original, path))) {
      this.#note(path, 'has changed since setup added it, and stays');
    }
  }

  #removeItem(path: KeyPath, item: unknown, formerList: unknown): void {
    const list = listOf(this.draft.at(path));
    let index = -1;
    if (isProxyItem(item)) index = list.findLastIndex(isProxyItem);
    else if (countOf(item, list) > countOf(item, formerList)) {
      index = list.findLastIndex((other) => isSame(other, item));
    }
    if (index >= 0) this.draft.remove([...path, index]);
  }

  /** An entry or a setting of the proxy's own config goes with the last client that uses it. */
  #leave(path: KeyPath, inserted: unknown, isWhole: boolean): void {
    if (!Array.isArray(valueAt(inserted, [CLIENTS]))) {
      if (!this.#circumstances.inUse) this.#removeMember(path, inserted);
      return;
    }
    const clients = [...path, CLIENTS];
    if (isWhole) for (const id of listOf(valueAt(inserted, [CLIENTS]))) this.#removeItem(clients, id, []);
    const entry = this.draft.at(path);
    if (entry === undefined) return;
    if (isSame(entry, withValue(inserted, [CLIENTS], []))) this.draft.remove(path);
    else if (isEmpty(this.draft.at(clients))) {
      this.#note(path, 'has changed since setup added it, and stays, for no client');
    } else if (!this.#circumstances.inUse) this.#note(path, 'has changed since setup added it, and stays');
  }

  /** `former` is the mapping or list that it was removed from. */
  #putBack(path: KeyPath, former: unknown, excerpt: Excerpt | undefined): void {
    const [parent, key] = [path.slice(0, -1), path.at(-1) ?? ''];
    const value = valueAt(former, [key]);
    const siblings = this.draft.at(parent);
    const name = valueAt(value, ['name']);
    const isItem = Array.isArray(former);
    if (isItem ? countOf(value, siblings) >= countOf(value, former) : isSame(this.draft.at(path), value)) return;

    const isNamesake = (item: unknown): boolean =>
      name !== undefined && valueAt(item, ['name']) === name && countOf(item, former) === 0;
    if (isItem ? listOf(siblings).some(isNamesake) : this.draft.at(path) !== undefined) {
      return this.#giveUp(path, 'there is another of that name now');
    }

    const place = placeAmong(siblings, former, key);
    const add = (draft: Draft, text?: Excerpt): void =>
      isItem ? draft.append(parent, value, place, text) : draft.insert(path, value, place, text);
    // An excerpt is of the member alone, so it needs its parent, unless it is TOML tables with their whole names.
    if (siblings === undefined && !excerpt?.afterTable) this.draft.insert(parent, isItem ? [] : {}, 'last');
    // The client may have rewritten the file in a style that the former text does not fit.
    if (!attempt(() => add(this.draft, excerpt))) add(this.draft);
  }

  #giveUp(path: KeyPath, cause: string): void {
    this.keepBackup = true;
    this.#note(path, `does not come back, since ${cause}. It is in ${this.#circumstances.backup}`);
  }

  #note(path: KeyPath, what: string): void {
    this.notes.push(printable(`${this.#step.file}: ${formatPath(path)} ${what}.`));
  }
}

/** After the nearest sibling that came before `key` and is still there. */
function placeAmong(siblings: unknown, former: unknown, key: string | number): Place {
  const keys = isMapping(former) ? Object.keys(former) : [];
  const earlier = isMapping(former)
    ? keys.slice(0, keys.indexOf(String(key))).filter((name) => valueAt(siblings, [name]) !== undefined)
    : listOf(former)
        .slice(0, Number(key))
        .map((item) => listOf(siblings).findIndex((other) => isSame(other, item)))
        .filter((index) => index >= 0);
  const after = earlier.at(-1);
  return after === undefined ? 'first' : { after };
}
