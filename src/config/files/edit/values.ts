// Parsed documents, whatever their format.
import type { KeyPath } from '../../checks/diagnostics.js';

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

export const isContainer = (value: unknown): value is object => Array.isArray(value) || isMapping(value);

export const isEmpty = (value: unknown): boolean => isContainer(value) && Object.keys(value).length === 0;

export function valueAt(document: unknown, path: KeyPath): unknown {
  return path.reduce<unknown>(
    (parent, key) => (isContainer(parent) && Object.hasOwn(parent, key) ? Reflect.get(parent, key) : undefined),
    document,
  );
}

/** Deep equality that ignores the order of members, and the prototypes that parsers give. */
export function isSame(a: unknown, b: unknown): boolean {
  if (a instanceof Date && b instanceof Date) return a.getTime() === b.getTime();
  if (!isContainer(a) || !isContainer(b)) return a === b || Object.is(a, b);
  const entries = Object.entries(a);
  return (
    Array.isArray(a) === Array.isArray(b) &&
    entries.length === Object.keys(b).length &&
    entries.every(([key, value]) => isSame(value, valueAt(b, [key])))
  );
}

/** A copy with `value` at `path`, or without the member or item if it is undefined. What YAML's aliases share is not changed. */
export function withValue(document: unknown, [key, ...rest]: KeyPath, value: unknown): unknown {
  if (key === undefined) return value;
  const child = withValue(valueAt(document, [key]), rest, value);
  if (Array.isArray(document)) return document.toSpliced(Number(key), 1, ...(child === undefined ? [] : [child]));
  const members = Object.entries({ ...(document as object), [key]: child });
  return Object.fromEntries(members.filter(([, member]) => member !== undefined));
}

/** How many keys of `path` lead to something. YAML's `key:` leads to null, and counts. */
export function depthIn(document: unknown, path: KeyPath): number {
  const missing = path.findIndex((_, index) => valueAt(document, path.slice(0, index + 1)) === undefined);
  return missing < 0 ? path.length : missing;
}

export const startsWith = (path: KeyPath, prefix: KeyPath): boolean =>
  prefix.every((key, index) => key === path[index]);

/** Without the members that are undefined, as in JSON. */
export function defined(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(defined);
  if (!isMapping(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, member]) => (member === undefined ? [] : [[key, defined(member)]])),
  );
}
