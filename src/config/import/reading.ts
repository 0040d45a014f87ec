// A client's files in one folder, and which of their servers are in effect there.
import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { isObject } from '../../protocol/json/json.js';
import { Diagnostics } from '../checks/diagnostics.js';
import type { Client, Location, ParsedFile } from '../clients/client.js';
import { dialectOf } from '../clients/identify.js';
import type { Keys } from '../dialects/dialect.js';
import { translateEntry, type ServerEntry } from '../dialects/entry.js';
import { inheritCallback } from '../dialects/oauth.js';
import { ConfigError } from '../errors.js';
import {
  checkEntry,
  readSource,
  translateFile,
  type CheckedEntry,
  type ClientFile,
  type FileContext,
} from './client-file.js';

export interface Definition {
  /** After any merging, and with only its own switches and filters. */
  entry: CheckedEntry;
  file: ClientFile;
  /** Why the client does not load it at all. */
  ignored?: string;
  /** The definition that takes its place. */
  hiddenBy?: Definition;
}

export interface Reading {
  /** Every file that could be parsed. */
  parsed: ParsedFile[];
  files: ClientFile[];
  /** Those of `files` that the client ignores, and why. */
  untrusted: Map<ClientFile, string>;
  unreadable: (Location & { problems: readonly string[] })[];
  definitions: Definition[];
}

/** Those that exist, each once. In the home folder, a project's place is also the user's. */
export function existing(locations: Location[]): Location[] {
  const all = locations.map((location) => ({ ...location, file: resolve(location.file) }));
  const standIn = (file: string): Location | undefined =>
    all.find((other) => other.file === file && !other.project) ?? all.find((other) => other.file === file);
  return all.filter((location) => standIn(location.file) === location && hasContent(location.file));
}

function hasContent(file: string): boolean {
  try {
    return statSync(file).size > 0;
  } catch (error) {
    // A file that cannot be reached may still hold switches, so reading it must fail aloud.
    return !['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code ?? '');
  }
}

export async function readClient(locations: Location[], context: FileContext): Promise<Reading> {
  const { client, folder, read = readSource } = context;
  const reading: Reading = { parsed: [], files: [], untrusted: new Map(), unreadable: [], definitions: [] };
  const { parsed, files, untrusted, definitions } = reading;
  for (const location of existing(locations)) {
    try {
      const source = await read(location.file);
      parsed.push({ ...location, document: source.value });
      files.push(translateFile(location, source, context));
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      reading.unreadable.push({ ...location, problems: error.problems });
    }
  }
  for (const file of files) {
    const why = file.project && client?.whyUntrusted?.(file.project, parsed);
    if (why) untrusted.set(file, why);
  }

  for (const file of files) {
    for (const entry of file.entries) {
      const unapproved = file.project && folder && client?.whyUnapproved?.(entry, folder, parsed);
      const ignored = untrusted.get(file) || unapproved || (client && whyMisplaced(entry, client));
      definitions.push({ entry, file, ignored });
    }
  }
  settle(definitions);

  const trusted = files.filter((file) => !untrusted.has(file));
  const timeout = trusted.map(({ document }) => client?.callTimeout?.(document)).findLast(Boolean);
  if (timeout) for (const { entry } of definitions) entry.keys.requestTimeout ??= timeout;
  return reading;
}

/** The proxy takes every client's key for servers in any file, and a client only its own. */
function whyMisplaced(
  entry: ServerEntry,
  { name, dialect: { tables = [['mcpServers']] } }: Client,
): string | undefined {
  const table = entry.locate([]).slice(0, -1).join('.');
  if (entry.isPrivate || table === '' || tables.some((path) => path.join('.') === table)) return undefined;
  return `${name} does not read servers under "${table}"`;
}

/** Of the definitions of one name, the last that the client loads is in effect. A private one beats a shared one. */
function settle(definitions: Definition[]): void {
  const rank = ({ entry, file, ignored }: Definition): number =>
    ignored ? 0 : file.exclusive ? 3 : entry.isPrivate ? 2 : 1;
  const inEffect = new Map<string, Definition>();
  const candidates = definitions.filter(({ entry }) => !entry.ofOtherProject);
  for (const definition of candidates.sort((a, b) => rank(a) - rank(b))) {
    const key = JSON.stringify([definition.entry.name, definition.file.otherInstall && definition.file.file]);
    const earlier = inEffect.get(key);
    inEffect.set(key, definition);
    if (!earlier) continue;
    earlier.hiddenBy = definition;
    if (definition.file.dialect.merges && !earlier.ignored) definition.entry = mergeOnto(earlier, definition);
  }
}

function mergeOnto(base: Definition, { entry, file }: Definition): CheckedEntry {
  const diagnostics = new Diagnostics(file.source);
  const written = mergeDeeply(base.entry.written, entry.written);
  const merged = translateEntry(entry.name, entry.locate([]), written, file.dialect, diagnostics);
  for (const { document } of [file, base.file]) if (isObject(document)) inheritCallback(merged.keys, document);
  const checked = checkEntry(merged, diagnostics);
  // The merged keys no longer show a flaw such as a key that is written twice.
  return checked.flaws.length > 0 ? checked : { ...checked, flaws: [...base.entry.flaws, ...entry.flaws] };
}

function mergeDeeply(base: Keys, over: Keys): Keys {
  const merged = Object.entries(over).map(([key, value]) => {
    const under = Object.hasOwn(base, key) ? base[key] : undefined;
    return [key, isObject(under) && isObject(value) ? mergeDeeply(under, value) : value] as const;
  });
  return { ...base, ...Object.fromEntries(merged) };
}

/** A copy of `entry` with what `files` say about it, and why it is off if one of them switches it off. */
export function restrict<Entry extends ServerEntry>(entry: Entry, files: ClientFile[]): Entry & { off?: string } {
  const copy = { ...entry, keys: { ...entry.keys } };
  let off = entry.keys.disabled === true ? 'it is switched off' : undefined;
  for (const { file, managed, restrictions } of files) {
    for (const apply of restrictions) apply(copy);
    if (copy.keys.disabled === true) {
      off ??= managed ? `the policy in ${file} blocks it` : `it is switched off in ${file}`;
    }
  }
  return { ...copy, off };
}

/** The first of `files` that keeps the client from starting an entry. `written` has the client's keys. */
export function fileAgainst(name: string, written: Keys, client: Client, files: ClientFile[]): ClientFile | undefined {
  const dialect = dialectOf(client, client.userFile());
  const entry = translateEntry(name, [], written, dialect, new Diagnostics({ value: written }));
  return files.find((file) => file.exclusive || restrict(entry, [file]).off);
}

/** Why no server of `file` can be taken to run, whatever its name. */
export function whyAllOff({ files, unreadable }: Reading, file?: ClientFile): string | undefined {
  const broken = unreadable.find(({ holds }) => holds !== 'servers');
  if (broken) return `${broken.file} cannot be read, and may switch it off`;
  const exclusive = files.find((other) => other.exclusive && other !== file);
  return exclusive && `only the servers of ${exclusive.file} may run`;
}
