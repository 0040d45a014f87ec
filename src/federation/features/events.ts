// The events extension (SEP-3415). Event types are named and ruled like tools. Cursors and payloads are the server's own.
import type { Call, Notify } from '../../protocol/call.js';
import { Code, excerpt, requireString, RpcError } from '../../protocol/errors.js';
import { asArray, asString, type Json, type JsonObject } from '../../protocol/json/json.js';
import { decodeResult, type Result } from '../../protocol/results.js';
import { mirroredHeaders } from '../catalog/items.js';
import { forward } from '../forwarding/forward.js';
import { replaced } from '../forwarding/links.js';
import type { RoutedCall } from '../forwarding/routed-call.js';
import { ownerOf } from '../routing/by-prefix.js';
import type { Registry } from '../servers/registry.js';
import type { Upstream } from '../servers/upstream.js';
import { lacks, listExtension } from './extension-lists.js';

/** A webhook would bypass the proxy, with its names and access rules. */
const RELAYED_MODES: readonly Json[] = ['poll', 'push'];

export function listEvents(registry: Registry, call: Call): Promise<JsonObject> {
  return listExtension(registry, call, 'events', ({ own, value }, { access }) => {
    const delivery = asArray(value.delivery).filter((mode) => RELAYED_MODES.includes(mode));
    return delivery.length > 0 && access.named(call.client.caller, 'tools', own) ? { ...value, delivery } : undefined;
  });
}

export async function pollEvents(registry: Registry, call: Call): Promise<JsonObject> {
  const routed = await route(registry, call);
  const { upstream } = routed.connection;
  const result = decodeResult(await forward(routed));
  return replaced(result, 'events', (events) => asArray(events).map((event) => withPrefix(event, upstream)));
}

/** Resolves when the server ends the stream. */
export async function streamEvents(registry: Registry, call: Call): Promise<Result> {
  const routed = await route(registry, call);
  const { upstream } = routed.connection;
  const notify: Notify = (method, params) => {
    // A reload may change the rules while the stream is open. The client's next attempt tells it why.
    if (!upstream.access.named(call.client.caller, 'tools', routed.target)) {
      call.cancellation.cancel(forbidden(upstream, routed.target));
    } else if (method.startsWith('notifications/events/')) call.notify(method, withPrefix(params, upstream));
  };
  return forward({ ...routed, call: { ...call, notify } });
}

export function refuseWebhook(): never {
  const message = 'Webhooks would bypass mcp-federate, so it does not offer them. Use events/stream or events/poll';
  throw new RpcError(Code.eventUnsupported, message, { feature: 'deliveryMode', value: 'webhook' });
}

async function route(registry: Registry, call: Call): Promise<RoutedCall & { target: string }> {
  const { client, params } = call;
  const name = requireString(params, 'name');
  const owner = ownerOf(registry, client, name, ['events']);
  if (!owner) throw notFound(name);
  const { pool, own } = owner;
  if (!pool.upstream.access.named(client.caller, 'tools', own)) throw forbidden(pool.upstream, own);
  const connection = pool.acquire(client);
  if (lacks(connection, 'events')) throw notFound(name);
  const list = connection.catalog.list('events');
  const settled = list.usableLive();
  if (settled) await call.cancellation.race(settled);
  const item = list.byOwn(own);
  const headers = mirroredHeaders(item, call);
  return { call, connection, target: own, item, headers };
}

function withPrefix<T extends Json>(event: T, { names }: Upstream): T {
  return replaced(event, 'name', (name) => names.lead + (asString(name) ?? ''));
}

function notFound(name: string): RpcError {
  const message = `Unknown event type "${excerpt(name)}". events/list gives the names`;
  return new RpcError(Code.eventNotFound, message, { kind: 'event' });
}

function forbidden({ name }: Upstream, own: string): RpcError {
  return new RpcError(
    Code.eventForbidden,
    `${name}: the access rules for tools do not allow the event "${excerpt(own)}"`,
  );
}
