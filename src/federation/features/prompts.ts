import { andThen, type Awaitable } from '../../base/middleware.js';
import type { Call } from '../../protocol/call.js';
import { requireString } from '../../protocol/errors.js';
import type { Result } from '../../protocol/results.js';
import { forward } from '../forwarding/forward.js';
import { routeName } from '../routing/by-name.js';
import type { Registry } from '../servers/registry.js';

export function getPrompt(registry: Registry, call: Call): Awaitable<Result> {
  const route = routeName(registry, call.client, 'prompts', requireString(call.params, 'name'));
  return andThen(route, ({ pool, own, item }) =>
    forward({ call, connection: pool.acquire(call.client), target: own, item }),
  );
}
