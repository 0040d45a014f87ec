import { basename, resolve } from 'node:path';
import { type Diagnostics, quoteAll, type Source } from '../checks/diagnostics.js';
import { isObject } from '../../protocol/json/json.js';
import { settingsSchema } from '../schema.js';
import { dialectOf, type Dialect, type FileOrigin } from './dialect.js';
import type { Restriction, ServerEntry } from './entry.js';
import { inheritCallback } from './oauth.js';
import { checkTopKey } from './stray-keys.js';
import { isSwitch, readClientSwitches, readSwitches, warnOfProfiles } from './switches.js';
import { freeName, readServers, readTable } from './tables.js';

/** Any client's file, in the proxy's own keys. */
export interface Translation {
  dialect: Dialect;
  /** Unset when the file has no place for servers at all. */
  entries?: ServerEntry[];
  /** Already applied to `entries`. The client applies them to the servers of its other files too. */
  restrictions: Restriction[];
  /** The proxy's own top-level keys, not yet validated. */
  settings: Record<string, unknown>;
}

export function translateDocument(source: Source, diagnostics: Diagnostics, origin: FileOrigin = {}): Translation {
  const { file, value: document, repeated = [] } = source;
  if (!isObject(document)) return { dialect: { variables: 'braced' }, restrictions: [], settings: {} };
  const dialect = dialectOf(file, document, origin);
  const servers = readServers(file ?? '', document, dialect, diagnostics);

  const settings: Record<string, unknown> = {};
  const shared = dialect.client !== undefined || basename(file ?? '') === 'settings.json';
  const unrelated = new Set<unknown>();
  for (const [key, value] of Object.entries(document)) {
    // Codex and Zed have profiles of their own, for models and the like.
    if (/^profiles?$/.test(key) && (dialect.client === 'Codex' || dialect.client === 'Zed')) continue;
    if (servers?.topKeys.includes(key) || isSwitch(key, value, dialect.client)) continue;
    if (Object.hasOwn(settingsSchema.shape, key)) settings[key] = value;
    else {
      checkTopKey(key, value, shared, diagnostics);
      if (shared && key !== 'projects') unrelated.add(key);
    }
  }
  // JSON parsers keep the last one, which would silently drop a first "deny".
  for (const path of repeated) {
    if (!unrelated.has(path[0])) diagnostics.error(path, 'appears twice. Merge the two or remove one.');
  }
  warnOfProfiles(document, diagnostics);

  const entries = new Map<string, ServerEntry>();
  for (const entry of servers?.entries ?? []) {
    if (entries.has(entry.name)) diagnostics.error(entry.locate([]), 'is defined twice. Rename or remove one.');
    inheritCallback(entry.keys, document);
    entries.set(entry.name, entry);
  }
  const restrictions = [
    readClientSwitches(document, dialect.client, diagnostics),
    ...(dialect.client === 'Claude Code' ? addProjects(document, entries, dialect, diagnostics, origin) : []),
  ];
  for (const restrict of restrictions) entries.forEach(restrict);

  return { dialect, entries: servers || entries.size > 0 ? [...entries.values()] : undefined, restrictions, settings };
}

/** Claude Code keeps every project's private servers in the user's file. Only the current project's are on. */
function addProjects(
  document: Record<string, unknown>,
  entries: Map<string, ServerEntry>,
  dialect: Dialect,
  diagnostics: Diagnostics,
  { project = process.cwd() }: FileOrigin,
): Restriction[] {
  const folders = Object.keys(document.projects ?? {});
  const serversOf = (workspace: string): ServerEntry[] =>
    readTable(document, ['projects', workspace, 'mcpServers'], { ...dialect, workspace }, diagnostics);

  const current = folders.filter((folder) => resolve(folder) === project);
  for (const entry of current.flatMap(serversOf)) entries.set(entry.name, entry);
  for (const folder of folders.filter((other) => !current.includes(other))) {
    const others = serversOf(folder);
    for (const entry of others) {
      const name = freeName(entry.name, (candidate) => entries.has(candidate));
      entries.set(name, { ...entry, name, keys: { ...entry.keys, disabled: true }, ofOtherProject: true });
    }
    if (others.length > 0) {
      const listed = quoteAll(others.map(({ name }) => name));
      diagnostics.warn(['projects', folder], `${listed} switched off, because this project is not the current folder.`);
    }
  }
  return current.map((folder) => readSwitches(document, ['projects', folder], diagnostics));
}
