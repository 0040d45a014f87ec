import { dirname, resolve } from 'node:path';
import { isSamePath } from '../../base/system/spelling.js';
import { Diagnostics, quoteAll, type KeyPath } from '../checks/diagnostics.js';
import type { Client, Location, Variables } from '../clients/client.js';
import { identify } from '../clients/identify.js';
import { CLIENTS } from '../clients/index.js';
import { valueAt } from '../dialects/dialect.js';
import type { ServerEntry } from '../dialects/entry.js';
import { allowOnly, denyTools } from '../dialects/tool-rules.js';
import { ConfigError } from '../errors.js';
import { readSource, type ClientFile } from './client-file.js';
import { mergeServers, type ImportedServer } from './merge.js';
import { isTheProxy, passNamedVariables, portableKeys } from './portable.js';
import { existing, readClient, restrict, whyAllOff, type Definition, type Reading } from './reading.js';

/** A file that gave at least one server, or a project's section of one. */
export interface ImportSource {
  file: string;
  section?: KeyPath;
  client?: Client;
  project?: string;
  /** The client's names for the servers that it gave. */
  names: string[];
  /** All that the client reads along with it. */
  reading: Reading;
}

interface Gathered {
  sources: ImportSource[];
  servers: ImportedServer[];
  /** The variables that replace VS Code's inputs. */
  inputs: Variables;
  notes: string[];
}

/** One client's files in one folder, and those of them to import. */
interface Batch {
  client?: Client;
  folder: string;
  reading: Reading;
  chosen: ClientFile[];
}

/** The servers of `named` files, or of every client's when none is named. Throws `ConfigError`. */
export async function gatherServers(named: string[]): Promise<Gathered> {
  const paths = [...new Set(named)];
  const batches = paths.length > 0 ? await readNamed(paths) : await Promise.all(CLIENTS.map(readUsual));
  const notes = new Set<string>();
  const inputs: Variables = new Map();
  const sources: ImportSource[] = [];
  const found: ImportedServer[] = [];

  for (const { reading, chosen } of batches) {
    const read = reading.files.filter(
      (file) => chosen.includes(file) || (chosen.length > 0 && file.holds === 'switches'),
    );
    for (const warning of read.flatMap(({ warnings }) => warnings)) notes.add(warning);
    // One client's broken file should not keep the user from importing the others.
    for (const { holds, problems } of reading.unreadable) {
      if (paths.length === 0 || holds !== 'servers') {
        for (const problem of problems) notes.add(`${problem} The file was skipped.`);
      }
    }
  }
  const all = batches.flatMap((batch) =>
    batch.reading.definitions
      .filter(({ file }) => batch.chosen.includes(file))
      .map((definition) => ({ batch, definition })),
  );
  // A project's servers come first, and so keep their names.
  if (paths.length === 0) all.sort((a, b) => Number(!a.definition.file.project) - Number(!b.definition.file.project));

  for (const { batch, definition } of all) {
    const { client, reading } = batch;
    const { file } = definition;
    const note = (text: string): void => void notes.add(noteAt(file, definition.entry.locate([]), text));
    for (const flaw of definition.entry.flaws) notes.add(`${flaw} The server was left out.`);
    if (definition.entry.flaws.length > 0 || isLeftOut(definition, paths, note)) continue;

    const entry = await restricted(definition, batch, paths.length > 0, note);
    const { name, workspace: project, isPrivate, ofOtherProject } = entry;
    found.push({
      name,
      keys: portableKeys(entry, file, client, inputs),
      from: [file.file],
      projects: [project],
      ofOtherProject,
    });
    if (ofOtherProject) continue;
    const source = sources.find((other) => other.file === file.file && other.project === project);
    const section = isPrivate ? entry.locate([]).slice(0, 2) : undefined;
    if (source) source.names.push(name);
    else sources.push({ file: file.file, section, client, project, names: [name], reading });
    const unread = Object.keys(file.settings).filter((key) => key !== '$schema');
    if (unread.length > 0) notes.add(noteAt(file, [], `only servers are imported. Copy ${quoteAll(unread)} yourself.`));
  }
  if (found.length === 0) {
    const read = batches.flatMap(({ chosen }) => chosen.map(({ file }) => file));
    const where = read.join(', ') || paths.join(', ') || 'the usual places';
    throw new ConfigError([
      ...notes,
      `No server to import in ${where}. Name a client's file: mcp-federate import FILE`,
    ]);
  }

  const servers = mergeServers(found, (note) => notes.add(note));
  passNamedVariables(servers.map(({ keys }) => keys));
  return { sources, servers, inputs, notes: [...notes] };
}

async function readUsual(client: Client): Promise<Batch> {
  const folder = process.cwd();
  const reading = await readClient(
    client.locations(folder).filter(({ borrowed }) => !borrowed),
    { client, folder },
  );
  return {
    client,
    folder,
    reading,
    chosen: reading.files.filter(({ entries, managed }) => entries.length > 0 && !managed),
  };
}

async function readNamed(paths: string[]): Promise<Batch[]> {
  const batches: Batch[] = [];
  const problems: string[] = [];
  for (const path of paths) {
    try {
      batches.push(await readWithRelated(path));
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      problems.push(...error.problems);
    }
  }
  if (problems.length > 0) throw new ConfigError(problems);
  return batches;
}

async function readWithRelated(path: string): Promise<Batch> {
  const file = resolve(path);
  const { client: shown, dialect } = identify(await readSource(path));
  const isOwn = (location: Location): boolean => isSamePath(resolve(location.file), file) && !location.borrowed;
  // A variable such as COPILOT_HOME can put a file where its path does not show its client.
  const client = CLIENTS.find(({ locations }) => locations(process.cwd()).some(isOwn)) ?? shown;
  const isInUse = client?.locations(process.cwd()).some(isOwn);
  const folder = (isInUse ? undefined : dialect.workspace) ?? process.cwd();
  const usual = [...(client?.locations(folder) ?? []), ...(client?.beside?.(dirname(file)) ?? [])].filter(
    ({ borrowed }) => !borrowed,
  );
  const locations: Location[] = usual.some(isOwn)
    ? usual.map((location) => (isOwn(location) ? { ...location, holds: 'servers' } : location))
    : [...usual, { file, holds: 'servers', project: dialect.workspace, otherInstall: true }];

  const reading = await readClient(locations, { client, folder });
  const failure = reading.unreadable.find(isOwn);
  if (failure) throw new ConfigError(failure.problems);
  return { client, folder, reading, chosen: reading.files.filter(isOwn) };
}

function isLeftOut({ entry, hiddenBy, ignored }: Definition, named: string[], note: (text: string) => void): boolean {
  const other = hiddenBy?.file.file;
  if (isTheProxy(entry)) note('left out: it is the proxy itself.');
  else if (hiddenBy && (named.length === 0 || named.some((path) => resolve(path) === other))) {
    if (ignored) note(`left out: ${ignored}.`);
    else if (!hiddenBy.entry.workspace) note(`${other} takes its place. Remove both from the client.`);
    else {
      note(
        `left out: ${other} takes its place here. Keep it for other folders, and switch that entry off instead of removing it.`,
      );
    }
  } else if (entry.unsupported) note(`left out: ${entry.unsupported}. Keep it in the client.`);
  else return false;
  return true;
}

/** The stricter file wins, also if the client ignores it for now. */
async function restricted(
  { entry: own, file, ignored }: Definition,
  { client, folder, reading }: Batch,
  isNamed: boolean,
  note: (text: string) => void,
): Promise<ServerEntry> {
  const borrowers = CLIENTS.filter(
    (other) => other !== client && existing(other.locations(folder)).some((at) => at.borrowed && at.file === file.file),
  );
  const readings = [reading, ...(await Promise.all(borrowers.map((other) => readSwitchFiles(other, folder))))];
  // The printed entry also serves the project's top folder, whose switches a subfolder may not have.
  if (client && own.workspace && own.workspace !== folder) readings.push(await readSwitchFiles(client, own.workspace));
  const entry = restrict(
    own,
    readings.flatMap(({ files }) => files),
  );
  for (const other of reading.definitions) {
    const overrides =
      other.entry.workspace && (!own.workspace || other.entry.unsupported) && !other.entry.ofOtherProject;
    if (!overrides || other.entry.name !== own.name) continue;
    adoptLimits(entry, other.entry);
    if (file.dialect.merges) note(`${other.file.file} builds on this entry. Complete or remove that one as well.`);
  }
  // Naming a file approves its servers.
  const why = readings.map((each) => whyAllOff(each, file)).find(Boolean) ?? (isNamed ? undefined : ignored);
  if (why && !entry.keys.disabled) note(`imported as "disabled", because ${why}.`);
  if (why) entry.keys.disabled = true;
  return entry;
}

function readSwitchFiles(client: Client, folder: string): Promise<Reading> {
  return readClient(
    client.locations(folder).filter(({ holds }) => holds === 'switches'),
    { client, folder },
  );
}

function adoptLimits({ keys }: ServerEntry, over: ServerEntry): void {
  const [allowed, denied] = ['allow', 'deny'].map((key) => valueAt(over.keys, [key, 'tools']));
  if (over.keys.disabled === true) keys.disabled = true;
  if (Array.isArray(allowed)) allowOnly(keys, allowed.map(String));
  if (Array.isArray(denied)) denyTools(keys, denied.map(String));
}

function noteAt({ source }: ClientFile, path: KeyPath, text: string): string {
  const diagnostics = new Diagnostics(source);
  diagnostics.warn(path, text);
  return diagnostics.warnings.join();
}
