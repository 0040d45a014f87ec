// Turns a plan into edits. Their order is safe at every point: first the proxy's config, then the new rules, and only
// then the entries, so that no server is ever missing or unguarded.
import { defaultConfigFile } from '../base/home.js';
import { getOrAdd } from '../base/maps.js';
import type { KeyPath } from '../config/checks/diagnostics.js';
import type { ProjectScope } from '../config/clients/client.js';
import { valueAt } from '../config/dialects/dialect.js';
import { freeName } from '../config/dialects/tables.js';
import { ConfigError } from '../config/errors.js';
import type { Edit } from '../config/files/edit/edit.js';
import { variablesOf } from '../config/import/portable.js';
import { privateScope } from '../config/import/view.js';
import type { ServerInput } from '../config/schema.js';
import { isFor, prefixOf, reaches } from '../config/sections/selection.js';
import { isObject } from '../protocol/json/json.js';
import { prepare, type Step } from './changes/changes.js';
import { proxyLaunch } from './launch.js';
import type { ConfigEntry } from './own-config.js';
import type { ClientPlan, Move, Plan } from './plan.js';
import type { Target } from './targets.js';

const withoutUnset = <T>(value: T): T => JSON.parse(JSON.stringify(value)) as T;

/** `named` says that the user named the clients, which then get the proxy's entry even if no server moves. */
export function stepsOf(plan: Plan, named: boolean): Step[] {
  const config = new ConfigEdits(plan);
  return plan.clients
    .filter(({ moves, entry, obstacle }) => moves.length > 0 || ((named || entry) && !obstacle))
    .flatMap((planned) => {
      const { client, moves } = planned;
      const edits = [
        ...config.editsFor(planned).map((edit) => ({ file: defaultConfigFile(), edit })),
        ...moves.flatMap(({ rules }) => rules.flatMap(({ file, edits }) => edits.map((edit) => ({ file, edit })))),
        ...moves.flatMap(({ approvals }) => approvals.edits ?? []),
      ];
      const own = entryEdits(planned, config.serversOf(client.id)).map((edit) => ({ file: client.userFile(), edit }));
      const removals = moves.map(({ candidate: { server } }) => ({
        file: server.file,
        edit: { op: 'remove' as const, path: server.path },
      }));
      // Later items of a list go first, so that the positions of the others hold.
      const entries = [...own, ...removals].sort((a, b) => positionOf(b.edit) - positionOf(a.edit));
      return [...byFile(client.id, edits), ...byFile(client.id, entries, client.userFile())];
    });
}

/** A client with a file that cannot take its edits keeps its servers, and holds up no other client. */
export function ifEditable(planned: ClientPlan, plan: Plan): ClientPlan {
  const steps = stepsOf({ ...plan, clients: [planned] }, false).filter(({ file }) => file !== defaultConfigFile());
  try {
    prepare(steps, plan.read);
    return planned;
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    const obstacle = error.problems.join(' ');
    for (const { candidate } of planned.moves) candidate.stays = obstacle;
    return { ...planned, moves: [], obstacle };
  }
}

function positionOf({ path }: Edit): number {
  const last = path.at(-1);
  return typeof last === 'number' ? last : Number.MAX_SAFE_INTEGER;
}

/** One step for each file, and that of `first` before the others. Equal edits are made once. */
function byFile(client: string, edits: { file: string; edit: Edit }[], first?: string): Step[] {
  const files = new Map<string, Map<string, Edit>>(first ? [[first, new Map()]] : []);
  for (const { file, edit } of edits) getOrAdd(files, file, () => new Map()).set(JSON.stringify(edit), edit);
  return [...files].flatMap(([file, distinct]) =>
    distinct.size > 0 ? { client, file, edits: [...distinct.values()] } : [],
  );
}

/** The client's one entry, with the approvals of its servers. What an earlier run or the user put into it stays. */
function entryEdits({ client, moves, entry, userDocument }: ClientPlan, servers: ServerInput[]): Edit[] {
  const { path, value } = client.entry(proxyLaunch(['serve', '--client', client.id]), variablesOf(servers), servers);
  const present =
    entry && (valueAt(userDocument, entry.path.slice(0, -1)) as Record<string, unknown>)[String(entry.path.at(-1))];
  const launch = Object.fromEntries(Object.entries(value).filter(([key]) => ['command', 'cmd', 'args'].includes(key)));
  const parts = [present, value, ...moves.map(({ approvals }) => approvals.entry)];
  const wanted = withoutUnset({ ...(parts.reduce(merged) as object), ...launch });
  if (JSON.stringify(wanted) === JSON.stringify(present)) return [];
  const written: Edit = client.appendsEntry
    ? { op: 'append', path, value: wanted }
    : { op: 'insert', path, value: wanted };
  return [...(entry ? [{ op: 'remove' as const, path: entry.path }] : []), written];
}

function merged(a: unknown, b: unknown): unknown {
  if (Array.isArray(a) && Array.isArray(b)) return [...new Set([...a, ...b])];
  if (typeof a === 'number' && typeof b === 'number') return Math.max(a, b);
  if (!isObject(a) || !isObject(b)) return a ?? b;
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((key) => [key, merged(a[key], b[key])]));
}

/** The proxy's config as it grows, client by client. */
class ConfigEdits {
  readonly #entries: ConfigEntry[];
  readonly #placed = new Map<Target, ConfigEntry>();
  #isNew: boolean;

  constructor({ entries, read }: Plan) {
    this.#entries = structuredClone(entries);
    this.#isNew = read.get(defaultConfigFile()) === undefined;
  }

  serversOf(client: string): ServerInput[] {
    return this.#entries.map(({ keys }) => keys).filter((keys) => isFor(client, keys) && !keys.disabled);
  }

  editsFor({ client, moves }: ClientPlan): Edit[] {
    // The client's model is to be offered the tools that it had, and no others.
    const start: Edit[] = [
      { op: 'insert', path: ['resourceTools'], value: false },
      { op: 'insert', path: ['mcpServers'], value: {} },
    ];
    const edits = this.#isNew ? start : [];
    this.#isNew = false;
    for (const move of moves) edits.push(...this.#place(move.target, client.id), ...this.#switchOff(move, client));
    return edits;
  }

  #place(target: Target, client: string): Edit[] {
    const { existing, name, keys, project } = target;
    const entry =
      this.#placed.get(target) ?? (existing && this.#entries.find(({ path }) => path.join() === existing.path.join()));
    if (!entry) {
      const added = this.#add(name, keys, project, client);
      this.#placed.set(target, added);
      return [{ op: 'insert', path: added.path, value: structuredClone(added.keys) }];
    }
    if (isFor(client, entry.keys)) return [];
    entry.keys.forClients?.push(client);
    return [{ op: 'append', path: [...entry.path, 'forClients'], value: client }];
  }

  /** A project's entry that is disabled takes the place of the user-wide one. */
  #switchOff({ candidate: { offIn, projects }, target }: Move, client: ClientPlan['client']): Edit[] {
    const placed: { folder: string; scope: ProjectScope }[] = [];
    // A repository's main folder comes before its other folders and its worktrees.
    for (const folder of offIn) {
      if (placed.some((outer) => reaches(outer.folder, outer.scope, folder))) continue;
      const usual = client.privateProject?.(folder) === folder ? privateScope(folder) : client.projectScope;
      const goesTooFar = [...projects].some((on) => reaches(folder, usual, on));
      placed.push({ folder, scope: goesTooFar ? 'folder' : usual });
    }
    return placed.map(({ folder, scope }) => {
      const within = scope === 'repository' ? undefined : scope;
      const { path, keys } = this.#add(target.name, { disabled: true, within }, folder, client.id);
      return { op: 'insert', path, value: keys };
    });
  }

  /** Another client may have the name for another server. The prefix, which is what clients see, stays the same. */
  #add(wanted: string, keys: ServerInput, project: string | undefined, client: string): ConfigEntry {
    const neighbours = this.#entries.filter((entry) => entry.project === project);
    const isTaken = (name: string): boolean =>
      neighbours.some((entry) => prefixOf(entry.name, {}) === prefixOf(name, {}));
    const name = isTaken(wanted) ? freeName(`${wanted}-${client}`, isTaken) : wanted;
    const table: KeyPath =
      project === undefined
        ? ['mcpServers']
        : (neighbours[0]?.path.slice(0, -1) ?? ['projects', project, 'mcpServers']);
    const prefix = name === wanted ? keys.prefix : prefixOf(wanted, keys);
    const entry = {
      name,
      project,
      path: [...table, name],
      keys: withoutUnset({ ...keys, prefix, forClients: [client] }),
    };
    this.#entries.push(entry);
    return entry;
  }
}
