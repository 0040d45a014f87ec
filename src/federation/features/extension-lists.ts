import type { Call } from '../../protocol/call.js';
import { invalidCursor } from '../../protocol/errors.js';
import { asString, encode, type JsonObject } from '../../protocol/json/json.js';
import { byteLength } from '../../protocol/json/payload.js';
import { extensionOf } from '../../protocol/handshake.js';
import type { Item } from '../catalog/items.js';
import { type ExtensionKind, KINDS } from '../catalog/kinds.js';
import { hasCursor } from '../catalog/pages.js';
import type { UpstreamConnection } from '../servers/connection.js';
import type { Registry } from '../servers/registry.js';
import type { Upstream } from '../servers/upstream.js';
import { MAX_PAGE_BYTES } from './lists.js';

/** Whether the server's handshake says that it has none of these. */
export function lacks({ handshake }: UpstreamConnection, kind: ExtensionKind): boolean {
  return handshake !== undefined && !extensionOf(handshake, KINDS[kind].extension);
}

/** One page of all servers' skills or events, each as `show` returns it. The cursor is a position, and holds no state. */
export async function listExtension(
  registry: Registry,
  { client, params }: Call,
  kind: ExtensionKind,
  show: (item: Item, upstream: Upstream) => JsonObject | undefined,
): Promise<JsonObject> {
  const later = hasCursor(params);
  if (later && !/^\d{1,9}$/.test(asString(params.cursor) ?? '')) throw invalidCursor();
  const connections = registry.connectionsFor(client).filter((connection) => !lacks(connection, kind));
  const lists = connections.map(({ catalog }) => catalog.list(kind));
  await Promise.all(lists.filter(({ known }) => !later || !known).map((list) => list.current()));

  const byId = new Map<string, { item: Item; upstream: Upstream }>();
  for (const { catalog, upstream } of connections) {
    for (const item of catalog.list(kind).items) {
      // Of two with one name, the list shows the one that a request reaches: the first that has a prefix.
      if (!byId.get(item.exposed)?.upstream.names.prefix) byId.set(item.exposed, { item, upstream });
    }
  }
  const all = [...byId.values()].map(({ item, upstream }) => show(item, upstream)).filter((entry) => !!entry);
  const start = later ? Number(params.cursor) : 0;
  let end = start;
  for (let bytes = 0; end < all.length && bytes < MAX_PAGE_BYTES; end++) bytes += byteLength(encode(all[end] ?? null));
  return { [kind]: all.slice(start, end), nextCursor: end < all.length ? String(end) : undefined };
}
