import { digest } from '../../base/digest.js';
import type { Caller, Grant, Rate } from '../../protocol/caller.js';
import { UpstreamFailure } from '../../protocol/failure.js';
import { methodOf } from '../../protocol/methods.js';
import { addressOf } from '../sharing.js';
import type { RoutedCall, Step } from './routed-call.js';

interface Limit {
  key: string;
  rate: Rate;
  whose: string;
}

const isLimited = ({ rateLimit }: Grant): boolean => rateLimit !== undefined;

/** Bounds the tool calls, reads and prompts that reach a server. It sits below the cache, so hits do not count. */
export const rateLimit: Step = (next) => (routed) => {
  const { call, connection, writes } = routed;
  const { server } = connection.upstream;
  if (!server.rateLimit && !call.client.caller.grants?.some(isLimited)) return next(routed);
  if (!writes && !methodOf(call.method).kind) return next(routed);
  const ofServer = server.rateLimit && { key: JSON.stringify(addressOf(server)), rate: server.rateLimit, whose: 'its' };
  // The caller's own comes first, so that a caller who is over it uses up nothing of the others'.
  const limits = [callersLimit(routed), ofServer].filter((limit) => !!limit);
  return admit(routed, limits).then(() => next(routed));
};

/** Grants add up, so of those that allow the request the most generous one counts. It is one count for all its servers. */
function callersLimit({ call, connection, target, item }: RoutedCall): Limit | undefined {
  const { caller } = call.client;
  const { access } = connection.upstream;
  const { kind } = methodOf(call.method);
  const allows = (holder: Caller): boolean => {
    if (!kind || target === undefined) return access.visibleTo(holder);
    return kind === 'resources' ? access.resource(holder, target) : access.named(holder, kind, target, item?.exposed);
  };
  const grants = caller.grants?.filter((grant) => allows({ ...caller, grants: [grant] })) ?? [];
  const rates = grants.flatMap((grant) => grant.rateLimit ?? []);
  const [rate] = rates.sort((a, b) => b.count / b.seconds - a.count / a.seconds);
  return rate && rates.length === grants.length ? { key: caller.id, rate, whose: 'your' } : undefined;
}

async function admit({ connection }: RoutedCall, limits: Limit[]): Promise<void> {
  const { rateCounts, name } = connection.upstream;
  const add = ({ key, rate }: Limit, amount: number): ReturnType<typeof rateCounts.add> =>
    rateCounts.add(digest(`${rate.count}/${rate.seconds} ${key}`), amount, rate.seconds);
  for (const [at, limit] of limits.entries()) {
    const { consumedPoints, msBeforeNext } = await add(limit, 1);
    if (consumedPoints <= limit.rate.count) continue;
    await Promise.all(limits.slice(0, at).map((passed) => add(passed, -1)));
    const retryAfterMs = Math.max(1, msBeforeNext);
    const problem = `${limit.whose} limit of ${limit.rate.count} requests in ${limit.rate.seconds} s is reached (rateLimit)`;
    const remedy = `Try again in ${Math.ceil(retryAfterMs / 1000)} s`;
    throw new UpstreamFailure('overloaded', name, problem, { remedy, data: { retryAfterMs } });
  }
}
