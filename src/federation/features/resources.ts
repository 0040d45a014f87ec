import { andThen, type Awaitable } from '../../base/middleware.js';
import type { Call, Client } from '../../protocol/call.js';
import { requireString } from '../../protocol/errors.js';
import type { Result } from '../../protocol/results.js';
import { OWN_SCHEME } from '../../protocol/vocabulary.js';
import { forward } from '../forwarding/forward.js';
import { routeUri } from '../routing/by-uri.js';
import type { Registry } from '../servers/registry.js';
import { readInstructions } from './instructions.js';
import { readKeptResult } from './kept-results.js';

/** Returns nothing at once for a URI that is not this proxy's. */
type OwnReader = (
  registry: Registry,
  client: Client,
  uri: string,
  route: Call['route'],
) => Awaitable<Result> | undefined;

/** The proxy's own resources, by the authority of their URIs. */
const OWN_RESOURCES = new Map<string, OwnReader>([
  ['instructions', readInstructions],
  ['results', readKeptResult],
]);

export function readResource(registry: Registry, call: Call): Awaitable<Result> {
  const requested = requireString(call.params, 'uri');
  const [authority = ''] = requested.startsWith(OWN_SCHEME) ? requested.slice(OWN_SCHEME.length).split('/', 1) : [];
  const own = OWN_RESOURCES.get(authority)?.(registry, call.client, requested, call.route);
  if (own) return own;
  const route = routeUri(registry, call.client, requested);
  return andThen(route, ({ connection, uri }) => forward({ call, connection, target: uri }));
}
