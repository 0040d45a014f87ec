import type { Call, Client } from '../../protocol/call.js';
import type { Caller } from '../../protocol/caller.js';
import { invalidCursor } from '../../protocol/errors.js';
import type { JsonObject } from '../../protocol/json/json.js';
import { arrayOf } from '../../protocol/json/payload.js';
import { EncodedResult, membersText } from '../../protocol/results.js';
import { Meta } from '../../protocol/vocabulary.js';
import type { UpstreamConnection } from '../servers/connection.js';
import { hasCursor, requireFirstPage } from '../catalog/pages.js';
import type { Item } from '../catalog/items.js';
import type { Upstream } from '../servers/upstream.js';
import { listAll } from '../routing/by-name.js';
import type { Registry } from '../servers/registry.js';

export type ResourceKind = 'resources' | 'resourceTemplates';

// Some clients stop after 64 pages, and some refuse a message over 10 MiB.
const MAX_PAGES = 60;
const MIN_PAGE_ITEMS = 10_000;
export const MAX_PAGE_BYTES = 3 * 1024 * 1024;

/** Tools and prompts come in one page: some clients never ask for a second. */
export async function listPrompts(registry: Registry, { client, params }: Call): Promise<JsonObject> {
  requireFirstPage(params);
  const prompts = (await listAll(registry, client, 'prompts')).map(({ item, name }) => ({ ...item.value, name }));
  return { prompts, _meta: viaMeta(registry, client) };
}

/** A cursor names a server and a position in its list, so it holds no state and works on any replica. */
export async function listResources(
  registry: Registry,
  { client, params }: Call,
  kind: ResourceKind,
): Promise<EncodedResult> {
  const connections = registry.connectionsFor(client);
  const lists = connections.map(({ catalog }) => catalog.list(kind));
  let [at, offset] = [0, 0];
  if (!hasCursor(params)) await Promise.all(lists.map((list) => list.current()));
  else {
    const [, prefix, position] =
      /^([\w-]*):(\d{1,9})$/.exec(typeof params.cursor === 'string' ? params.cursor : '') ?? [];
    [at, offset] = [connections.findIndex(({ upstream }) => upstream.names.prefix === prefix), Number(position)];
    if (at === -1) throw invalidCursor();
    await Promise.all(lists.filter((list) => !list.known).map((list) => list.current()));
  }
  const total = lists.reduce((sum, { items }) => sum + items.length, 0);
  const room = Math.max(MIN_PAGE_ITEMS, Math.ceil(total / MAX_PAGES));
  const { runs, nextCursor } = fillPage(connections.slice(at), offset, room, client.caller, kind);
  const members = [`"${kind}":`, ...arrayOf(runs)];
  if (nextCursor) members.push(`,${membersText({ nextCursor })}`);
  return new EncodedResult(members, membersText(viaMeta(registry, client) ?? {}), 0, 'private');
}

/** A page as the runs of consecutive items that the caller may see, from `offset` in the first connection's list. */
function fillPage(
  connections: UpstreamConnection[],
  offset: number,
  room: number,
  caller: Caller,
  kind: ResourceKind,
): { runs: Buffer[]; nextCursor?: string } {
  const runs: Buffer[] = [];
  let bytes = 0;
  for (const { upstream, catalog } of connections) {
    const { items, encoded } = catalog.list(kind);
    const shown = visibility(upstream, caller, kind);
    const full = (): boolean => room === 0 || bytes >= MAX_PAGE_BYTES;
    for (let start = offset; start < items.length; start++) {
      if (!shown(items[start] as Item)) continue;
      if (full()) return { runs, nextCursor: `${upstream.names.prefix}:${start}` };
      let end = start;
      do {
        bytes += encoded.sizeOf(end++);
        room--;
      } while (end < items.length && !full() && shown(items[end] as Item));
      runs.push(encoded.slice(start, end));
      start = end - 1;
    }
    offset = 0;
  }
  return { runs };
}

export function visibility({ access }: Upstream, caller: Caller, kind: ResourceKind): (item: Item) => boolean {
  if (!access.restricts(caller, 'resources')) return () => true;
  return ({ own }) => (kind === 'resources' ? access.resource(caller, own) : access.template(caller, own));
}

/** Lets a proxy in front of us see whether it is also behind us. */
export function viaMeta(registry: Registry, client: Client): JsonObject | undefined {
  if (client.info?.instance === undefined) return undefined;
  const behind = registry.connectionsFor(client).flatMap(({ catalog }) => catalog.via);
  return { [Meta.via]: [...new Set([registry.identity.instance, ...behind])] };
}
