// A method that is not in the table may read or change anything.
import type { Write } from '../../cache/cache.js';
import type { Call } from '../../protocol/call.js';
import { Code, excerpt, methodNotFound, RpcError } from '../../protocol/errors.js';
import { asString } from '../../protocol/json/json.js';
import { disguisedMethod } from '../../protocol/lookalikes.js';
import type { Result } from '../../protocol/results.js';
import { forward } from '../forwarding/forward.js';
import { splitUri } from '../names/namespace.js';
import { ownerOf } from '../routing/by-prefix.js';
import { routeUri } from '../routing/by-uri.js';
import type { ConnectionPool } from '../servers/pool.js';
import type { Registry } from '../servers/registry.js';
import { beginUndeclaredWrites } from './writes.js';

/** It must fit into a header. A notification that poses as a request could cancel another client's call. */
const FORWARDABLE = /^(?!notifications\/)[!-~]{1,200}$/i;

export async function forwardUnknown(registry: Registry, call: Call): Promise<Result> {
  const { method, client } = call;
  if (!FORWARDABLE.test(method) || disguisedMethod(method)) throw methodNotFound(method);
  const [uri, name] = [asString(call.params.uri), asString(call.params.name)];
  const owner = name === undefined ? undefined : ownerOf(registry, client, name, ['tools', 'prompts']);
  const prefix = uri === undefined ? undefined : splitUri(uri)?.prefix;
  const byUri = prefix === undefined ? undefined : registry.find(prefix, client.caller);
  const pool = byUri ?? owner?.pool ?? registry.find('', client.caller);
  if (!pool) throw refusal(call, 'It is passed on only if its "uri" or "name" has the prefix of a server');
  checkNoRules(pool, call);

  const params = { ...call.params };
  if (owner?.pool === pool) params.name = owner.own;
  if (uri !== undefined && (byUri || !pool.upstream.names.prefix)) {
    params.uri = (await routeUri(registry, client, uri)).uri;
  }
  call.route.target = byUri ? uri : name;
  const connection = pool.forToolCall(client);
  const writes = (): Write[] => beginUndeclaredWrites(registry, pool.upstream, call);
  return forward({ call: { ...call, params }, connection, writes });
}

function checkNoRules({ upstream: { access, name } }: ConnectionPool, call: Call): void {
  if (!access.restrictsAny(call.client.caller)) return;
  throw refusal(call, `The access rules of ${name} cannot see into it, so it is not passed on`);
}

function refusal({ method }: Call, why: string): RpcError {
  return new RpcError(Code.methodNotFound, `Method not found: ${excerpt(method)}. ${why}`);
}
