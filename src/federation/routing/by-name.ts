import type { Awaitable } from '../../base/middleware.js';
import type { Client } from '../../protocol/call.js';
import { excerpt, invalidParams } from '../../protocol/errors.js';
import type { CatalogList } from '../catalog/list.js';
import { type Item, listedName } from '../catalog/items.js';
import { hasPage, hostsApps, isMeantFor } from '../names/apps.js';
import { endsInHash } from '../names/namespace.js';
import type { UpstreamConnection } from '../servers/connection.js';
import type { ConnectionPool } from '../servers/pool.js';
import type { Registry } from '../servers/registry.js';

type NamedKind = 'tools' | 'prompts';

/** A server, with the list of it that the client is shown. */
interface NamedList {
  pool: ConnectionPool;
  list: CatalogList;
}

export interface NameRoute extends NamedList {
  /** The server's own name. */
  own: string;
  /** Unset for a name that the server does not list. It may still know it. */
  item: Item | undefined;
}

export interface Listed extends NameRoute {
  connection: UpstreamConnection;
  item: Item;
  /** The item's listed name, unless another server has that. */
  name: string;
}

/**
 * Finds the server for a tool or prompt name and checks that the client may use it. A listed name needs no wait.
 * Which connection the request goes to is for the caller to choose.
 */
export function routeName(registry: Registry, client: Client, kind: NamedKind, name: string): Awaitable<NameRoute> {
  const mayHave = (pool: ConnectionPool): boolean => {
    const { names } = pool.upstream;
    if (!names.prefix) return false;
    if (names.renamedTo(kind, name) !== undefined || names.begins(kind, name)) return true;
    return !!pool.find(client)?.catalog.list(kind).byExposed(name);
  };
  const pools = registry.visibleTo(client.caller).filter(mayHave);
  const unprefixed = pools.length === 0 && registry.find('', client.caller);
  const likely = (unprefixed ? [unprefixed] : pools).map((pool) => sourceOf(pool, client, kind));
  const waits = likely.map(({ list }) => list.usable()).filter((wait) => !!wait);
  const listed = waits.length === 0 && lookUp(likely, name);
  if (listed) return authorize(listed, client, kind, name);
  return Promise.all(waits)
    .then(() => lookUp(likely, name) ?? routeUnlisted(registry, client, kind, name, likely))
    .then((route) => authorize(route, client, kind, name));
}

function sourceOf(pool: ConnectionPool, client: Client, kind: NamedKind): NamedList {
  return { pool, list: pool.listedFor(client).catalog.list(kind) };
}

function lookUp(sources: NamedList[], name: string): NameRoute | undefined {
  for (const { pool, list } of sources) {
    const item = list.byExposed(name);
    if (item) return { pool, list, own: item.own, item };
  }
  return undefined;
}

async function routeUnlisted(
  registry: Registry,
  client: Client,
  kind: NamedKind,
  name: string,
  likely: NamedList[],
): Promise<NameRoute> {
  await Promise.all(likely.map(({ list }) => (list.state === 'saved' ? list.confirm() : list.current())));
  const unprefixed = registry.find('', client.caller);
  // The unprefixed server may list a name that only looks like another's.
  const listed = lookUp(unprefixed ? [...likely, sourceOf(unprefixed, client, kind)] : likely, name);
  if (listed) return listed;
  const renamed = endsInHash(name) && (await listAll(registry, client, kind)).find((each) => each.name === name);
  if (renamed) return renamed;
  const source =
    likely.find(({ pool }) => pool.upstream.names.renamedTo(kind, name) !== undefined) ??
    likely.find(({ pool }) => name.startsWith(pool.upstream.names.lead));
  const names = source?.pool.upstream.names;
  const own = names?.renamedTo(kind, name) ?? name.slice(names?.lead.length);
  const byPrefix = source && { ...source, own, item: source.list.byOwn(own) };
  if (byPrefix && (own !== name || !hostsApps(client))) return byPrefix;

  const all = await listAll(registry, client, kind);
  const bare = kind === 'tools' ? bareTools(all, client).find((tool) => tool.own === name) : undefined;
  const route = bare ?? byPrefix;
  if (route) return route;
  const candidates = all.filter((other) => other.own === name).map((other) => other.name);
  const hint = candidates.length > 0 ? `. Use its prefixed name: ${candidates.join(', ')}` : '';
  throw invalidParams(`Unknown ${kind.slice(0, -1)} "${excerpt(name)}"${hint}`);
}

function authorize(route: NameRoute, { caller }: Client, kind: NamedKind, name: string): NameRoute {
  const { access, name: server } = route.pool.upstream;
  if (access.named(caller, kind, route.own, route.item?.exposed)) return route;
  throw invalidParams(`${server}: the access rules do not allow the ${kind.slice(0, -1)} "${excerpt(name)}"`);
}

/** Every tool or prompt that the client may use, in the order of the config. */
export async function listAll(registry: Registry, client: Client, kind: NamedKind): Promise<Listed[]> {
  const lists = registry.visibleTo(client.caller).map(async (pool) => {
    const connection = pool.listedFor(client);
    const list = connection.catalog.list(kind);
    return (await list.current()).map((item) => ({
      pool,
      connection,
      list,
      own: item.own,
      item,
      name: listedName(item),
    }));
  });
  const all = (await Promise.all(lists)).flat();
  renameClashes(all);
  return all.filter(({ connection, own, item }) =>
    connection.upstream.access.named(client.caller, kind, own, item.exposed),
  );
}

/** Of two with one name, a call reaches the first that has a prefix. The other gets a hash. */
function renameClashes(all: Listed[]): void {
  const owners = new Map<string, Listed>();
  for (const listed of all) {
    if (!owners.get(listed.name)?.connection.upstream.names.prefix) owners.set(listed.name, listed);
  }
  for (const listed of owners.size < all.length ? all : []) {
    const { names } = listed.connection.upstream;
    if (owners.get(listed.name) !== listed) listed.name = names.withHash(listed.name, `${names.prefix} ${listed.own}`);
  }
}

/** The tools that an Apps page may call by their bare names: those of servers with pages, where the name is unique. */
export function bareTools(tools: Listed[], client: Client): Listed[] {
  if (!hostsApps(client)) return [];
  const withPages = new Set(tools.filter(({ item }) => hasPage(item.value)).map(({ connection }) => connection));
  const bare = tools.filter(
    ({ connection, item }) =>
      withPages.has(connection) && item.own !== listedName(item) && isMeantFor('app', item.value),
  );
  const uses = new Map<string, number>();
  for (const name of [...bare.map(({ own }) => own), ...tools.map(({ name }) => name)]) {
    uses.set(name, (uses.get(name) ?? 0) + 1);
  }
  return bare.filter(({ own }) => uses.get(own) === 1);
}
