// `add`, `remove`, `enable` and `disable`: edits to one server's entry in a config.
import { existsSync, readFileSync } from 'node:fs';
import { checkoutOf } from '../../base/checkout.js';
import { canonicalPath } from '../../base/paths.js';
import { printable } from '../../base/printable.js';
import type { KeyPath } from '../../config/checks/diagnostics.js';
import { suggest } from '../../config/checks/validate.js';
import { ConfigError } from '../../config/errors.js';
import { type Edit, edited } from '../../config/files/edit/edit.js';
import { resolveConfig } from '../../config/resolve.js';
import type { ServerInput } from '../../config/schema.js';
import { isFor, prefixOf, reaches } from '../../config/sections/selection.js';
import { writeAtomically } from '../../setup/changes/changes.js';
import { clientsNamed } from '../../setup/clients.js';
import { type ConfigEntry, entriesOf, NEW_CONFIG, prepareHome } from '../../setup/own-config.js';
import { UsageError } from '../usage-error.js';

interface ServerOptions {
  config: string;
  project?: boolean;
  client?: string[];
}

interface AddOptions extends ServerOptions {
  env?: string[];
  header?: string[];
}

export async function addCommand(name: string, words: string[], options: AddOptions): Promise<void> {
  const keys = { ...launchOf(words, options), forClients: options.client && idsOf(options.client) };
  resolveConfig({ mcpServers: { [name]: keys } });
  const project = options.project ? currentProject() : undefined;
  const clashes = (other: ConfigEntry): boolean =>
    other.name === name ||
    (prefixOf(other.name, other.keys) === prefixOf(name, {}) &&
      (keys.forClients ?? [undefined]).some((id) => isFor(id, other.keys)));
  const other = entriesOf(options.config).find((entry) => entry.project === project && clashes(entry));
  if (other) {
    throw new ConfigError(`There is already a server "${other.name}". Choose another name, or remove that one`);
  }
  const key = entriesOf(options.config).find((entry) => entry.project === project)?.path[1];
  const path = project === undefined ? ['mcpServers', name] : ['projects', key ?? project, 'mcpServers', name];
  change(options.config, [{ op: 'insert', path, value: JSON.parse(JSON.stringify(keys)) }]);
  say(`Added ${name}${scopeOf(project, keys.forClients)}. To try it, run: mcp-federate check`);
}

export async function removeCommand(name: string, options: ServerOptions): Promise<void> {
  const entry = findEntry(name, options);
  const left = options.client && without(entry, options.client);
  change(options.config, left?.length ? setting(entry, 'forClients', left) : [{ op: 'remove', path: entry.path }]);
  say(`Removed ${name}${scopeOf(entry.project, options.client)}.`);
}

export async function disableCommand(name: string, options: ServerOptions): Promise<void> {
  const entry = findEntry(name, options);
  const edits = options.client
    ? setting(entry, 'forClients', without(entry, options.client))
    : setting(entry, 'disabled', true);
  change(options.config, edits);
  say(`Disabled ${name}${scopeOf(entry.project, options.client)}.`);
}

export async function enableCommand(name: string, options: ServerOptions): Promise<void> {
  const entry = findEntry(name, options, entriesOf(options.config));
  const { project, keys, path } = entry;
  if (isSwitch(entry)) {
    const left = options.client && without(entry, options.client);
    change(options.config, left?.length ? setting(entry, 'forClients', left) : [{ op: 'remove', path }]);
    return say(`Enabled ${name}${scopeOf(project, options.client)}.`);
  }
  const named = options.client && idsOf(options.client);
  const rivals = entriesOf(options.config).filter(
    (other) =>
      other.project === project && other.name !== name && prefixOf(other.name, other.keys) === prefixOf(name, keys),
  );
  const isFree = (id: string): boolean => !rivals.some((other) => isFor(id, other.keys));
  const taken = named?.find((id) => !isFree(id));
  if (taken) throw new ConfigError(`${taken} already has another server with the prefix of "${name}"`);
  const present = keys.disabled ? [] : (keys.forClients ?? allIds());
  const ids = named ? [...new Set([...present, ...named])] : allIds().filter(isFree);
  const forClients = ids.length === allIds().length ? undefined : ids;
  change(options.config, [...setting(entry, 'disabled', undefined), ...setting(entry, 'forClients', forClients)]);
  say(`Enabled ${name}${scopeOf(project, named)}.`);
}

function launchOf([first, ...args]: string[], { env = [], header = [] }: AddOptions): ServerInput {
  if (first === undefined) throw new UsageError('Give a URL, or "--" and a command: add NAME -- COMMAND ARG…');
  if (/^https?:\/\//i.test(first)) {
    if (args.length > 0 || env.length > 0) throw new UsageError('A URL takes no arguments and no --env. Use --header');
    return { url: first, headers: pairs(header, ':', '--header takes "Name: value"') };
  }
  if (header.length > 0) throw new UsageError('--header is for a URL. A command takes --env');
  return { command: first, args: args.length > 0 ? args : undefined, env: pairs(env, '=', '--env takes NAME=value') };
}

/** The message does not quote what was given, which may be a secret. */
function pairs(given: string[], separator: string, usage: string): Record<string, string> | undefined {
  const split = (text: string): [string, string] => {
    const at = text.indexOf(separator);
    if (at < 1) throw new UsageError(usage);
    const value = text.slice(at + 1);
    return [text.slice(0, at).trim(), separator === ':' ? value.trim() : value];
  };
  return given.length > 0 ? Object.fromEntries(given.map(split)) : undefined;
}

/** A worktree's project is the main one's, so that the server is on in all of them. */
function currentProject(): string {
  const here = canonicalPath('.');
  return checkoutOf(here)?.main ?? here;
}

/** All that such an entry does is to switch off a user-wide server in its project. Without it, that one is on. */
const isSwitch = ({ project, keys }: ConfigEntry): boolean => project !== undefined && !keys.command && !keys.url;

/** The entry of that name which is nearest to the current folder. */
function findEntry(
  name: string,
  { config, project }: ServerOptions,
  all = entriesOf(config).filter((entry) => !isSwitch(entry)),
): ConfigEntry {
  const isHere = (entry: ConfigEntry): boolean =>
    entry.project === undefined ? !project : reaches(entry.project, entry.keys.within, canonicalPath('.'));
  const named = all.filter((entry) => entry.name === name);
  const [nearest] = named.filter(isHere).sort((a, b) => (b.project?.length ?? 0) - (a.project?.length ?? 0));
  if (nearest) return nearest;
  const other = named.find((entry) => entry.project !== undefined);
  const names = all.filter(isHere).map((entry) => entry.name);
  const hint = other ? `It belongs to ${other.project}, so run this there.` : suggest(name, names);
  throw new ConfigError(`There is no server "${name}" here. ${hint}`);
}

const idsOf = (names: string[]): string[] => clientsNamed(names).map(({ id }) => id);
const allIds = (): string[] => idsOf([]);

function without({ keys }: ConfigEntry, names: string[]): string[] {
  return (keys.forClients ?? allIds()).filter((id) => !idsOf(names).includes(id));
}

/** Sets a key of an entry, or removes it if `value` is unset. */
function setting({ path, keys }: ConfigEntry, key: keyof ServerInput, value: unknown): Edit[] {
  const at: KeyPath = [...path, key];
  const edits: Edit[] = key in keys ? [{ op: 'remove', path: at }] : [];
  return value === undefined ? edits : [...edits, { op: 'insert', path: at, value }];
}

function change(file: string, edits: Edit[]): void {
  const before = existsSync(file) ? readFileSync(file) : undefined;
  prepareHome();
  writeAtomically(file, Buffer.from(edited(file, before?.toString() ?? NEW_CONFIG, edits)), before);
}

function scopeOf(project: string | undefined, clients: string[] | undefined): string {
  return `${project === undefined ? '' : ` in ${project}`}${clients ? ` for ${clients.join(', ')}` : ''}`;
}

const say = (line: string): void => console.log(printable(line));
