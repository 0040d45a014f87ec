import { andThen, type Awaitable } from '../../base/middleware.js';
import type { Call } from '../../protocol/call.js';
import { excerpt, invalidParams, requireString } from '../../protocol/errors.js';
import { EncodedResult, type Result } from '../../protocol/results.js';
import { mirroredHeaders } from '../catalog/items.js';
import { forward } from '../forwarding/forward.js';
import type { RoutedCall } from '../forwarding/routed-call.js';
import { type NameRoute, routeName } from '../routing/by-name.js';
import type { Registry } from '../servers/registry.js';
import { demandsApproval } from './built-in/wrappers.js';
import type { Tasks } from './tasks/tasks.js';
import { beginWrites } from './writes.js';

export function callTool(registry: Registry, tasks: Tasks, call: Call): Awaitable<Result> {
  const { client, params, wrapper, cancellation } = call;
  const name = requireString(params, 'name');
  const route = (): Awaitable<NameRoute> => routeName(registry, client, 'tools', name);
  const found = wrapper?.readOnly ? routeReadOnly(route, name) : route();
  return andThen(found instanceof Promise ? cancellation.race(found) : found, ({ pool, own, item }) => {
    if (wrapper && item && demandsApproval(item.value)) {
      throw invalidParams(`"${excerpt(name)}" needs the user's approval, so it is listed by itself. Call it directly`);
    }
    if (wrapper) wrapper.tool = item?.value;
    const { upstream } = pool;
    const connection = pool.forToolCall(client);
    const writes = upstream.isReadOnly(own, item) ? undefined : () => beginWrites(registry, upstream, own, item, call);
    const headers = mirroredHeaders(item, call);
    const continues: RoutedCall['continues'] = (result) => tasks.follow(result, connection, call);
    return andThen(forward({ call, connection, target: own, item, writes, headers, continues }), (result) =>
      result instanceof EncodedResult ? result : tasks.expose(result, connection, call),
    );
  });
}

/** A saved list is no ground for a refusal: the running server may mark the tool as read-only. */
async function routeReadOnly(route: () => Awaitable<NameRoute>, name: string): Promise<NameRoute> {
  const isReadOnly = ({ pool, own, item }: NameRoute): boolean => pool.upstream.isReadOnly(own, item);
  let found = await route();
  if (!isReadOnly(found) && found.list.state === 'saved') found = await found.list.confirm().then(route);
  if (isReadOnly(found)) return found;
  throw invalidParams(`"${excerpt(name)}" is not marked read-only. Run it with call_tool`);
}
