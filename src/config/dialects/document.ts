import { basename, resolve } from 'node:path';
import { isSamePath } from '../../base/system/spelling.js';
import { type Diagnostics, quoteAll, type Source } from '../checks/diagnostics.js';
import { isObject } from '../../protocol/json/json.js';
import type { Client } from '../clients/client.js';
import { identify } from '../clients/identify.js';
import { settingsSchema } from '../schema.js';
import { membersAt, type Dialect } from './dialect.js';
import type { Restriction, ServerEntry } from './entry.js';
import { inheritCallback, keepRedirectUri } from './oauth.js';
import { checkTopKey } from './stray-keys.js';
import { isSwitch, readSwitches, warnOfProfiles } from './switches.js';
import { freeName, readServers, readTable } from './tables.js';

/** Any client's file, in the proxy's own keys. */
export interface Translation {
  /** Unset when the file has no place for servers at all. */
  entries?: ServerEntry[];
  /** The proxy's own top-level keys, not yet validated. */
  settings: Record<string, unknown>;
}

/** One file by itself, with its switches applied. */
export function translateDocument(source: Source, diagnostics: Diagnostics): Translation {
  const { client, dialect } = identify(source);
  const here = [process.cwd(), client?.privateProject?.(process.cwd()) ?? []].flat();
  const { entries, settings, restrictions } = readDocument(source, diagnostics, client, dialect, here);
  const inEffect = entries && [...new Map(entries.map((entry) => [entry.name, entry])).values()];
  for (const restrict of restrictions) inEffect?.forEach(restrict);
  return { entries: inEffect, settings };
}

/**
 * Leaves `restrictions` unapplied, since a client applies them to the servers of its other files too.
 * `here` names the projects whose private servers are on. One of those may have the name of an earlier entry.
 */
export function readDocument(
  { file = '', value: document, repeated = [] }: Source,
  diagnostics: Diagnostics,
  client: Client | undefined,
  dialect: Dialect,
  here: string[],
): Translation & { restrictions: Restriction[] } {
  if (!isObject(document)) return { restrictions: [], settings: {} };
  const servers = readServers(file, document, dialect, diagnostics);

  const settings: Record<string, unknown> = {};
  const shared = client !== undefined || basename(file) === 'settings.json';
  const unrelated = new Set<unknown>();
  for (const [key, value] of Object.entries(document)) {
    if (servers?.topKeys.includes(key) || client?.ownKeys?.includes(key)) continue;
    if (!client?.switches && isSwitch(key, value)) continue;
    if (key === 'projects') {
      if (!client) settings[key] = value;
    } else if (Object.hasOwn(settingsSchema.shape, key)) settings[key] = value;
    else {
      checkTopKey(key, value, shared, diagnostics);
      if (shared) unrelated.add(key);
    }
  }
  // JSON parsers keep the last one, which would silently drop a first "deny".
  for (const path of repeated) {
    if (!unrelated.has(path[0])) diagnostics.error(path, 'appears twice. Merge the two or remove one.');
  }
  warnOfProfiles(document, diagnostics);

  const entries = servers?.entries ?? [];
  const names = new Set<string>();
  for (const entry of entries) {
    if (names.has(entry.name)) diagnostics.error(entry.locate([]), 'is defined twice. Rename or remove one.');
    inheritCallback(entry.keys, document);
    keepRedirectUri(entry.keys, entry.written, dialect);
    names.add(entry.name);
  }
  const restrictions = [
    client?.switches ? client.switches(document, diagnostics) : readSwitches(document, [], diagnostics),
    ...(client?.privateProject ? addProjects(document, entries, dialect, diagnostics, here) : []),
  ];
  return { entries: servers || entries.length > 0 ? entries : undefined, restrictions, settings };
}

/** The user's file keeps every project's private servers. Only those of `here` are on. */
function addProjects(
  document: Record<string, unknown>,
  entries: ServerEntry[],
  dialect: Dialect,
  diagnostics: Diagnostics,
  here: string[],
): Restriction[] {
  const folders = membersAt(document, ['projects']).map(([folder]) => folder);
  const serversOf = (workspace: string): ServerEntry[] =>
    readTable(document, ['projects', workspace, 'mcpServers'], { ...dialect, workspace }, diagnostics).map((entry) => ({
      ...entry,
      isPrivate: true,
    }));

  const current = folders.filter((folder) => here.some((each) => isSamePath(each, resolve(folder))));
  entries.push(...current.flatMap(serversOf));
  for (const folder of folders.filter((other) => !current.includes(other))) {
    const others = serversOf(folder);
    for (const entry of others) {
      const name = freeName(entry.name, (candidate) => entries.some((other) => other.name === candidate));
      entries.push({ ...entry, name, keys: { ...entry.keys, disabled: true }, ofOtherProject: true });
    }
    if (others.length > 0) {
      const listed = quoteAll(others.map(({ name }) => name));
      diagnostics.warn(['projects', folder], `${listed} switched off, because this project is not the current folder.`);
    }
  }
  return current.map((folder) => readSwitches(document, ['projects', folder], diagnostics));
}
