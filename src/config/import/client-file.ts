import { Diagnostics, type Source } from '../checks/diagnostics.js';
import { valueAt, type FileOrigin } from '../dialects/dialect.js';
import { translateDocument, type Translation } from '../dialects/document.js';
import type { Restriction, ServerEntry } from '../dialects/entry.js';
import { allowOnly, denyTools } from '../dialects/tool-rules.js';
import { formatOf, readJsonSource } from '../files/json.js';
import { parseServer } from '../sections/servers.js';
import { readSwitchFile } from './switch-files.js';

export interface ClientFile extends Translation {
  file: string;
  /** Without the flawed ones, each of which has a warning in `diagnostics`. */
  entries: ServerEntry[];
  diagnostics: Diagnostics;
}

/** Throws `ConfigError` for a flaw that is not within one server's entry. */
export async function readClientFile(file: string, origin: FileOrigin): Promise<ClientFile> {
  const source = await readSource(file);
  const diagnostics = new Diagnostics(source);
  const switches = origin.client && readSwitchFile(source, diagnostics);
  if (switches) {
    return { file, diagnostics, dialect: { variables: 'none' }, entries: [], restrictions: [switches], settings: {} };
  }

  const { entries: all = [], restrictions, ...translation } = translateDocument(source, diagnostics, origin);
  const entries = all.filter((entry) => {
    parseServer(entry, diagnostics);
    const flaws = diagnostics.takeErrors(entry.locate([]));
    diagnostics.warnings.push(...flaws.map((flaw) => `${flaw} The server was left out.`));
    return flaws.length === 0;
  });
  diagnostics.throwIfAny();
  const overriding = all.filter(
    ({ workspace, unsupported, ofOtherProject }) => (workspace || unsupported) && !ofOtherProject,
  );
  return { ...translation, file, diagnostics, entries, restrictions: [...restrictions, ...overriding.map(override)] };
}

async function readSource(file: string): Promise<Source> {
  const format = formatOf(file);
  if (format === 'TOML') return (await import('../files/toml.js')).readTomlSource(file);
  if (format === 'YAML') return (await import('../files/yaml.js')).readYamlSource(file);
  return readJsonSource(file);
}

/** A project's entry, or one that only has switches, takes the place of the user's entry of that name. */
function override(over: ServerEntry): Restriction {
  const [allowed, denied] = ['allow', 'deny'].map((key) => valueAt(over.keys, [key, 'tools']));
  return ({ name, keys, workspace }) => {
    if (name !== over.name || (workspace && !over.unsupported)) return;
    if (over.keys.disabled === true) keys.disabled = true;
    if (Array.isArray(allowed)) allowOnly(keys, allowed.map(String));
    if (Array.isArray(denied)) denyTools(keys, denied.map(String));
  };
}
