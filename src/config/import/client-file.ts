import { Diagnostics, type Source } from '../checks/diagnostics.js';
import type { Client, ParsedFile, Location } from '../clients/client.js';
import { dialectOf } from '../clients/identify.js';
import type { Dialect } from '../dialects/dialect.js';
import { readDocument } from '../dialects/document.js';
import type { Restriction, ServerEntry } from '../dialects/entry.js';
import { formatOf, readJsonSource } from '../files/json.js';
import { parseServer } from '../sections/servers.js';

/** An entry that was checked by itself. */
export interface CheckedEntry extends ServerEntry {
  flaws: string[];
}

export interface ClientFile extends ParsedFile {
  source: Source;
  dialect: Dialect;
  entries: CheckedEntry[];
  /** Not yet applied, also not to `entries`. */
  restrictions: Restriction[];
  /** The proxy's own top-level keys. */
  settings: Record<string, unknown>;
  warnings: string[];
}

export interface FileContext {
  client: Client | undefined;
  /** The folder that the client is opened in. */
  folder: string | undefined;
  /** Leaves `${workspaceFolder}` in place of a project's path. */
  relocatable?: boolean;
  /** Takes the place of `readSource`. */
  read?: typeof readSource;
}

/** Throws `ConfigError`. */
export async function readSource(file: string): Promise<Source> {
  const format = formatOf(file);
  if (format === 'TOML') return (await import('../files/toml.js')).readTomlSource(file);
  if (format === 'YAML') return (await import('../files/yaml.js')).readYamlSource(file);
  return readJsonSource(file);
}

/** Throws `ConfigError` for a flaw that is not within one server's entry. */
export function translateFile(location: Location, source: Source, context: FileContext): ClientFile {
  const { client, folder, relocatable } = context;
  const diagnostics = new Diagnostics(source);
  const dialect = { ...dialectOf(client, location.file), workspace: location.project, relocatable };
  const here = folder === undefined ? [] : [client?.privateProject?.(folder) ?? folder];
  const {
    entries = [],
    restrictions,
    settings,
  } = location.read
    ? { entries: [], restrictions: [location.read(source.value, diagnostics)], settings: {} }
    : readDocument(source, diagnostics, client, dialect, here);
  const checked = entries.map((entry) => checkEntry(entry, diagnostics));
  diagnostics.throwIfAny();
  return {
    ...location,
    document: source.value,
    source,
    dialect,
    entries: location.holds === 'switches' ? [] : checked,
    restrictions,
    settings,
    warnings: diagnostics.warnings,
  };
}

export function checkEntry(entry: ServerEntry, diagnostics: Diagnostics): CheckedEntry {
  parseServer(entry, diagnostics);
  return { ...entry, flaws: diagnostics.takeErrors(entry.locate([])) };
}
