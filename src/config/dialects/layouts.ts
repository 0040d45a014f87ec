// Entries that a client lays out in its own way, brought into the flat form that the others share.
import { isObject } from '../../protocol/json/json.js';
import type { KeyPath } from '../checks/diagnostics.js';
import { valueAt, type Dialect, type Keys } from './dialect.js';

interface FlatEntry {
  keys: Keys;
  /** For each key that was moved, where it stands within the written entry. */
  origins: Map<unknown, KeyPath>;
}

export function flatten(written: Keys, dialect: Dialect): FlatEntry {
  const keys = { ...written };
  const origins = new Map<unknown, KeyPath>();
  const moves = Object.entries(dialect.moves ?? {}).map(([from, to]) => ({ from: from.split('.'), to }));
  if (isObject(written.transport)) {
    // Cline, and Continue's older config.json.
    moves.push(...Object.keys(written.transport).map((key) => ({ from: ['transport', key], to: key })));
    delete keys.transport;
  }
  for (const { from, to } of moves) {
    const value = valueAt(written, from);
    if (value === undefined) continue;
    if (from.length === 1) delete keys[String(from[0])];
    keys[to] = value;
    origins.set(to, from);
  }

  for (const [key, value] of Object.entries(keys)) {
    if (/^timeout$|_timeout_/.test(key) && typeof value === 'string' && /^\d+(\.\d+)?$/.test(value)) {
      keys[key] = Number(value);
    }
  }
  if (typeof keys.tools === 'string') keys.tools = keys.tools.split(/\s*,\s*/).filter(Boolean);
  dropUnusedHalf(keys);
  dialect.finish?.(keys);
  return { keys, origins };
}

/** A client's form for new servers saves the fields of both kinds, and leaves those of the other kind empty. */
function dropUnusedHalf(keys: Keys): void {
  if (keys.command && keys.url === '') for (const key of ['url', 'headers', 'oauth', 'oauthScopes']) delete keys[key];
  if (keys.url && keys.command === '') for (const key of ['command', 'args', 'env', 'cwd']) delete keys[key];
}
