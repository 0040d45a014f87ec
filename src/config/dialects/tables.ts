// Where a file keeps its servers.
import { basename } from 'node:path';
import { isObject } from '../../protocol/json/json.js';
import type { Diagnostics, KeyPath } from '../checks/diagnostics.js';
import { valueAt, type Dialect } from './dialect.js';
import { translateEntry, type ServerEntry } from './entry.js';

const COMMON: KeyPath[] = [['mcpServers'], ['servers'], ['mcp', 'servers'], ['context_servers'], ['mcp_servers']];

const isServer = (value: unknown): boolean => isObject(value) && ('command' in value || 'url' in value);

/** The servers of a document, and the top-level keys that hold them. Unset if it has no place for any. */
export function readServers(
  file: string,
  document: Record<string, unknown>,
  dialect: Dialect,
  diagnostics: Diagnostics,
): { entries: ServerEntry[]; topKeys: unknown[] } | undefined {
  const particular = (dialect.tables ?? []).filter((path) => !COMMON.some((other) => other.join() === path.join()));
  const tables = [...COMMON, ...particular].filter((path) => valueAt(document, path) !== undefined);
  if (tables.length > 0) {
    const entries = tables.flatMap((path) => readTable(document, path, dialect, diagnostics));
    return { entries, topKeys: tables.map(([top]) => top) };
  }
  if (dialect.loneEntries && isServer(document)) {
    const name = basename(file).replace(/\.\w+$/, '');
    return { entries: [translateEntry(name, [], document, dialect, diagnostics)], topKeys: Object.keys(document) };
  }
  // A plugin's file has no outer key. General settings are not read so: a status line has a "command" too.
  const bare = /mcp.*\.json$/i.test(basename(file))
    ? Object.keys(document).filter((key) => isServer(document[key]))
    : [];
  if (bare.length === 0) return undefined;
  return { entries: bare.map((name) => readEntry(name, [name], document[name], dialect, diagnostics)), topKeys: bare };
}

export function readTable(document: unknown, path: KeyPath, dialect: Dialect, diagnostics: Diagnostics): ServerEntry[] {
  const table = valueAt(document, path) ?? {};
  if (Array.isArray(table) && dialect.lists) {
    const taken = new Set<string>();
    return table.map((written, index) => {
      const label = valueAt(written, ['name']);
      const name = freeName(typeof label === 'string' ? label : 'server', (candidate) => taken.has(candidate));
      taken.add(name);
      return readEntry(name, [...path, index], written, dialect, diagnostics);
    });
  }
  if (!isObject(table)) {
    diagnostics.error(path, 'must be an object of servers by name, as in { "docs": { "command": "npx" } }.');
    return [];
  }
  // opencode's newer layout has these two beside its servers.
  const isSetting = (name: string): boolean =>
    path.join() === 'mcp' && ['servers', 'timeout'].includes(name) && !isServer(table[name]);
  return Object.keys(table)
    .filter((name) => !isSetting(name))
    .map((name) => readEntry(name, [...path, name], table[name], dialect, diagnostics));
}

function readEntry(
  name: string,
  at: KeyPath,
  written: unknown,
  dialect: Dialect,
  diagnostics: Diagnostics,
): ServerEntry {
  diagnostics.entryPaths.push(at);
  if (isObject(written)) return translateEntry(name, at, written, dialect, diagnostics);
  diagnostics.error(at, 'must be an object with a "command" or a "url".');
  return { ...translateEntry(name, at, { disabled: true }, dialect, diagnostics), isMalformed: true };
}

export function freeName(name: string, taken: (candidate: string) => boolean): string {
  let candidate = name;
  for (let n = 2; taken(candidate); n++) candidate = `${name}-${n}`;
  return candidate;
}
