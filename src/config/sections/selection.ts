// Which of a config's entries are on for one window: by its folder, and by its client.
import { dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { type Checkout, checkoutOf } from '../../base/checkout.js';
import { canonicalPath, isWithin } from '../../base/paths.js';
import { isObject } from '../../protocol/json/json.js';
import type { Diagnostics } from '../checks/diagnostics.js';
import type { ServerEntry } from '../dialects/entry.js';
import { escapeVariables, mapStrings } from '../dialects/references.js';
import { readTable } from '../dialects/tables.js';
import { expandHome } from '../values/variables.js';
import { defaultPrefix } from './servers.js';

export interface Selection {
  /** The id of the client whose servers are wanted. Unset, those of all clients are. */
  client?: string;
  /** The window's folder; by default the current one. */
  folder?: string;
}

/** An entry under `projects`, where it is on. */
interface ProjectEntry {
  entry: ServerEntry;
  /** The project's folder in the window's own checkout. */
  root: string;
}

export const prefixOf = (name: string, { prefix = name }: { prefix?: unknown }): string =>
  typeof prefix === 'string' ? defaultPrefix(prefix) : '';

export function isFor(client: string | undefined, { forClients }: { forClients?: unknown }): boolean {
  return !Array.isArray(forClients) || (client === undefined ? forClients.length > 0 : forClients.includes(client));
}

/** `entries` and those of the window's projects. What is not on for it is marked as disabled, so that rules may still name it. */
export function selectEntries(
  entries: ServerEntry[],
  projects: unknown,
  { client, folder = process.cwd() }: Selection,
  diagnostics: Diagnostics,
): ServerEntry[] {
  const { on, elsewhere } = projectEntries(projects, folder, diagnostics);
  let selected = entries.filter(({ keys }) => isFor(client, keys));
  for (const { entry, root } of on.filter((each) => isFor(client, each.entry.keys))) {
    const prefix = prefixOf(entry.name, entry.keys);
    const isReplaced = (outer: ServerEntry): boolean =>
      (outer.name === entry.name || prefixOf(outer.name, outer.keys) === prefix) &&
      (client !== undefined || !entry.keys.disabled || !entry.keys.forClients) &&
      (outer.name === entry.name || overlaps(outer, entry));
    selected = selected.filter((outer) => !isReplaced(outer));
    if (!selected.some(({ name }) => name === entry.name)) selected.push(inCheckout(entry, root));
  }
  const others = [...entries, ...on.map(({ entry }) => entry), ...elsewhere]
    .filter(({ name }) => !selected.some((each) => each.name === name))
    .map((entry) => ({ ...entry, keys: { disabled: true } }));
  return [...selected.map((entry, at) => withOwnPrefix(entry, selected.slice(0, at))), ...others];
}

function overlaps(a: ServerEntry, b: ServerEntry): boolean {
  const { forClients } = a.keys;
  return !Array.isArray(forClients) || forClients.some((client) => isFor(String(client), b.keys));
}

/** Two clients may each have a server of their own under one prefix. Where both are on, the later goes by its name. */
function withOwnPrefix(entry: ServerEntry, earlier: ServerEntry[]): ServerEntry {
  if (!entry.keys.forClients || entry.keys.prefix === undefined) return entry;
  const prefix = prefixOf(entry.name, entry.keys);
  const clashes = earlier.some((other) => prefixOf(other.name, other.keys) === prefix && !overlaps(other, entry));
  return clashes ? { ...entry, keys: { ...entry.keys, prefix: undefined } } : entry;
}

/** `on` has the outer projects first. */
function projectEntries(
  projects: unknown,
  folder: string,
  diagnostics: Diagnostics,
): { on: ProjectEntry[]; elsewhere: ServerEntry[] } {
  const [on, elsewhere] = [[] as ProjectEntry[], [] as ServerEntry[]];
  if (!isObject(projects)) return { on, elsewhere };
  const here = canonicalPath(folder);
  const checkout = checkoutOf(here);
  for (const key of Object.keys(projects).sort((a, b) => a.length - b.length)) {
    if (!isAbsolute(expandHome(key))) diagnostics.error(['projects', key], 'must be the absolute path of a folder.');
    const project = canonicalPath(expandHome(key));
    const table = isObject(projects[key]) && projects[key].mcpServers;
    if (!isObject(table)) continue;
    const rootFor = (within: unknown): string | undefined => rootIn(here, checkout, project, within);
    // Another project's entries cost a window nothing, and their flaws are none of its business.
    if (!rootFor('repository')) {
      elsewhere.push(...Object.keys(table).map((name) => ({ name, keys: {}, written: {}, locate: () => [] })));
      continue;
    }
    for (const entry of readTable(
      { projects },
      ['projects', key, 'mcpServers'],
      { variables: 'braced' },
      diagnostics,
    )) {
      const root = rootFor(entry.keys.within);
      if (root) on.push({ entry: { ...entry, project: key }, root });
      else elsewhere.push(entry);
    }
  }
  return { on, elsewhere };
}

/** Whether an entry of `project` is on in `folder`. */
export function reaches(project: string, within: unknown, folder: string): boolean {
  return rootIn(folder, checkoutOf(folder), project, within) !== undefined;
}

/** Where `project` is for a window in `here`, if the window is in it at all. */
function rootIn(here: string, checkout: Checkout | undefined, project: string, within: unknown): string | undefined {
  if (within === 'folder') return here === project ? project : undefined;
  const isWorktree = checkout && checkout.root !== checkout.main && isWithin(project, checkout.main);
  // A worktree may lie inside the main one.
  if (!isWorktree || isWithin(project, checkout.root)) return isWithin(here, project) ? project : undefined;
  const root = join(checkout.root, relative(checkout.main, project));
  return within !== 'checkout' && isWithin(here, root) ? root : undefined;
}

/** A project's server runs in `root`, and its relative paths start there. */
export function inCheckout<Entry extends { keys: Record<string, unknown> }>(entry: Entry, root: string): Entry {
  const folder = escapeVariables(root);
  const anchored = (path: string): string => (/^(~|\$\{)/.test(path) ? path : resolve(folder, path));
  const keys = mapStrings(entry.keys, (text) =>
    text
      .replace(/(?<!\$)\$\{workspace(?:Folder|Root)\}/g, () => folder)
      .replace(/(?<!\$)\$\{workspaceFolderBasename\}/g, () => relative(dirname(folder), folder))
      .replace(/(?<!\$)\$\{file:([^{}]+)\}/g, (_, path: string) => `\${file:${anchored(path)}}`),
  ) as Record<string, unknown>;
  if (keys.command) keys.cwd ??= '.';
  for (const key of ['cwd', 'envFile']) if (typeof keys[key] === 'string') keys[key] = anchored(keys[key]);
  return { ...entry, keys };
}
