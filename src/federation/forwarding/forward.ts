import { andThen, type Awaitable, compose } from '../../base/middleware.js';
import type { Fetched } from '../../cache/request.js';
import { methodOf } from '../../protocol/methods.js';
import type { Result } from '../../protocol/results.js';
import { cached } from './cached.js';
import { confirm } from './confirm.js';
import { tellLostState } from './lost-state.js';
import { observed } from './observed.js';
import { outlineLarge } from './outline-large.js';
import { prefixUris } from './prefix-uris.js';
import { rateLimit } from './rate-limit.js';
import type { RoutedCall } from './routed-call.js';
import { withhold } from './withhold.js';
import { writeBarrier } from './write-barrier.js';

// Prefixing sits below the cache, so that a hit is served as it was encoded. Withholding is per caller, so above it,
// and outlining is above that, so that nothing withheld is kept.
// Observing comes after the server's start, which is no part of what a call costs.
const chain = compose(
  [outlineLarge, withhold, tellLostState, cached, confirm, rateLimit, observed, writeBarrier, prefixUris],
  send,
);

/** The one way from a routed call to its server. A cache hit is returned at once. */
export function forward(routed: RoutedCall): Awaitable<Result> {
  const { call, connection } = routed;
  call.route.upstream = connection.upstream.name;
  return andThen(chain(routed), resultOf);
}

const resultOf = ({ result }: Fetched): Result => result;

async function send({ call, connection, target, headers }: RoutedCall): Promise<Fetched> {
  const { method } = call;
  const field = methodOf(method).target;
  const params = field ? { ...call.params, [field]: target } : call.params;
  return { result: await connection.request(method, params, call, headers), uris: [] };
}
