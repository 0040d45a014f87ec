import { statSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import type { ClientApp, FileOrigin } from '../dialects/dialect.js';
import type { Restriction } from '../dialects/entry.js';
import { ConfigError } from '../errors.js';
import { quoteAll } from '../checks/diagnostics.js';
import type { ServerInput } from '../schema.js';
import { variablesIn } from '../values/variables.js';
import { readClientFile, type ClientFile } from './client-file.js';
import { findClientFiles, findRelatedFiles } from './locations.js';
import { mergeServers, type ImportedServer } from './merge.js';
import { isTheProxy, passNamedVariables, portableKeys, type Variables } from './portable.js';

interface Gathered {
  /** The files that gave at least one server. */
  sources: { file: string; client?: ClientApp }[];
  servers: ImportedServer[];
  variables: Variables;
  notes: string[];
}

/** The servers of `named` files, or of every client's when none is named. Throws `ConfigError`. */
export async function gatherServers(named: string[]): Promise<Gathered> {
  const usual = findClientFiles();
  const paths = [...new Set(named.length > 0 ? named : usual.map(({ file }) => file))];
  // A variable such as COPILOT_HOME can put a file where its path does not show its client.
  const results = await Promise.all(
    paths.map((path) => tryToRead(path, { fallback: usual.find(({ file }) => file === resolve(path))?.client })),
  );
  const files = results.flatMap((result) => (result instanceof ConfigError ? [] : result));
  const problems = results.flatMap((result) => (result instanceof ConfigError ? result.problems : []));
  if (named.length > 0 && problems.length > 0) throw new ConfigError(problems);

  // One client's broken file should not keep the user from importing the others.
  const notes = new Set(problems.map((problem) => `${problem} The file was skipped.`));
  const inputs: Variables = new Map();
  const found: ImportedServer[] = [];
  for (const file of files.filter(({ entries }) => entries.length > 0)) {
    const { client } = file.dialect;
    const siblings = files.filter(({ dialect }) => client !== undefined && dialect.client === client);
    const restrictions = [...siblings.flatMap((other) => other.restrictions), ...(await switchesFor(file, notes))];
    for (const restrict of restrictions) file.entries.forEach(restrict);
    found.push(...serversOf(file, inputs));
  }
  for (const warning of files.flatMap(({ diagnostics }) => diagnostics.warnings)) notes.add(warning);
  if (found.length === 0) {
    const where = paths.length > 0 ? paths.join(', ') : 'the usual places';
    throw new ConfigError([
      ...notes,
      `No server to import in ${where}. Name a client's file: mcp-federate import FILE`,
    ]);
  }

  const sources = files.filter(({ file }) => found.some(({ from }) => from.includes(file)));
  const servers = mergeServers(found, (note) => notes.add(note));
  passNamedVariables(servers.map(({ keys }) => keys));
  const used = variablesIn(JSON.stringify(servers.filter(({ keys }) => !keys.disabled).map(({ keys }) => keys)));
  return {
    sources: sources.map(({ file, dialect }) => ({ file, client: dialect.client })),
    servers,
    variables: new Map(used.map((name) => [name, inputs.get(name)])),
    notes: [...notes],
  };
}

async function tryToRead(file: string, origin: FileOrigin): Promise<ClientFile | ConfigError> {
  try {
    return await readClientFile(file, origin);
  } catch (error) {
    if (error instanceof ConfigError) return error;
    throw error;
  }
}

/** What the client's other files, named or not, say about the servers in this one. */
async function switchesFor({ file, dialect }: ClientFile, notes: Set<string>): Promise<Restriction[]> {
  const project = dialect.workspace ?? process.cwd();
  const clients: ClientApp[] = dialect.client ? [dialect.client] : [];
  if (basename(file) === '.mcp.json') clients.push('Copilot CLI');
  const related = clients
    .flatMap((client) => findRelatedFiles(client, client === dialect.client ? resolve(file) : undefined, project))
    .filter((other) => other.file !== resolve(file) && statSync(other.file).size > 0);

  const restrictions: Restriction[] = [];
  for (const { client, file: other, holds } of related) {
    const result = await tryToRead(other, { client, project });
    if (!(result instanceof ConfigError)) {
      // Another client's servers of the same name are other servers.
      if (client === dialect.client || holds === 'switches') restrictions.push(...result.restrictions);
      if (holds === 'switches') for (const warning of result.diagnostics.warnings) notes.add(warning);
    } else if (holds !== 'servers') {
      const remedy = 'Repair it and import again, or remove their "disabled".';
      notes.add(`${result.problems[0]} It may switch servers off, so those of ${file} are off. ${remedy}`);
      restrictions.push(({ keys }) => (keys.disabled = true));
    }
  }
  return restrictions;
}

function serversOf(source: ClientFile, inputs: Variables): ImportedServer[] {
  const { file, entries, settings, diagnostics } = source;
  const unread = Object.keys(settings).filter((key) => key !== '$schema');
  if (unread.length > 0) diagnostics.warn([], `only servers are imported. Copy ${quoteAll(unread)} yourself.`);

  return entries.flatMap((entry) => {
    const { name, unsupported, ofOtherProject, locate } = entry;
    if (isTheProxy(entry)) diagnostics.warn(locate([]), 'left out: it is the proxy itself.');
    else if (unsupported) diagnostics.warn(locate([]), `left out: ${unsupported}. Keep it in the client.`);
    else return { name, keys: portableKeys(entry, source, inputs) as ServerInput, from: [file], ofOtherProject };
    return [];
  });
}
