import { ignore } from '../../../base/waiting.js';
import type { Call, CallHandler, CallMiddleware, Client } from '../../../protocol/call.js';
import type { Caller } from '../../../protocol/caller.js';
import { Code, messageOf, RpcError } from '../../../protocol/errors.js';
import { UpstreamFailure } from '../../../protocol/failure.js';
import { asArray, type JsonObject } from '../../../protocol/json/json.js';
import type { Result } from '../../../protocol/results.js';
import type { CallerLogins } from '../../../upstream/oauth/callers/logins.js';
import type { ConnectionPool } from '../../servers/pool.js';
import type { Registry } from '../../servers/registry.js';
import { hasOwnAuthorization } from '../../sharing.js';
import { askToLogIn, callLoginTool, loginTool, withoutLoginAnswers } from './asking.js';
import { targetAmong } from './target.js';

const SWEEP_MS = 5000;

/** Looks up the caller's logins before its request is routed, and answers for a server to which it has none. */
export function loginGate(registry: Registry): CallMiddleware {
  return (next) => (call) => {
    if (!registry.hasCallerLogins || call.method === 'ping') return next(call);
    const { caller } = call.client;
    const pools = registry.grantedTo(caller);
    const all = pools.flatMap((pool) => loginsOf(pool, caller) ?? []);
    const own = call.method === 'tools/call' && all.find(({ tool, byLink }) => byLink && tool === call.params.name);
    if (own && caller.id) return callLoginTool(own, call);
    const target = targetAmong(pools, call);
    if (!target) return all.length > 0 ? serveFromAll(all, call, next) : next(call);
    const logins = loginsOf(target, caller);
    return logins ? serveFrom(logins, call, next) : next(call);
  };
}

/** Ends the streams of a login that another process has revoked, and tells a listening client of a new one. */
export function sweepLogins(registry: Registry, listening: () => Client[]): NodeJS.Timeout {
  return setInterval(() => {
    for (const pool of registry.pools.filter(({ upstream }) => upstream.callerLogins?.byLink)) {
      // Any other caller gets nothing before its next request, which is checked anyway.
      const inUse = pool.connections.filter(({ busy }) => busy);
      const callers = [...listening(), ...inUse.map(({ audience }) => audience)].map(({ caller }) => caller);
      for (const caller of new Map(callers.map((each) => [each.id, each])).values()) {
        loginsOf(pool, caller)?.check(caller).catch(ignore);
      }
    }
  }, SWEEP_MS).unref();
}

function loginsOf({ upstream: { callerLogins, server } }: ConnectionPool, caller: Caller): CallerLogins | undefined {
  return callerLogins && !hasOwnAuthorization(server, caller) ? callerLogins : undefined;
}

async function serveFromAll(all: CallerLogins[], call: Call, next: CallHandler): Promise<Result> {
  const { caller } = call.client;
  await Promise.all(all.map((logins) => logins.check(caller).catch(ignore)));
  const result = await next(call);
  if (call.method !== 'tools/list' || !caller.id) return result;
  const missing = all.filter((logins) => logins.byLink && logins.idOf(caller) === undefined);
  const list = result as JsonObject;
  return { ...list, tools: [...asArray(list.tools), ...missing.map(loginTool)] };
}

async function serveFrom(logins: CallerLogins, call: Call, next: CallHandler): Promise<Result> {
  const { caller } = call.client;
  const loggedIn = (): boolean => logins.idOf(caller) !== undefined;
  call.route.upstream = logins.name;
  await logins.check(caller).catch((error: unknown) => {
    // While the store is down, a login that this process knows goes on.
    if (!loggedIn()) throw new UpstreamFailure('unavailable', logins.name, messageOf(error));
  });
  if (loggedIn()) {
    try {
      return await next(withoutLoginAnswers(call));
    } catch (error) {
      // A client repeats the request after the login, so one that may have run keeps its error.
      if (loggedIn() || (error instanceof UpstreamFailure && error.mayBeRunning)) throw error;
    }
  }
  call.route.upstream = '';
  if (!caller.id || !logins.byLink) {
    const needed = logins.byLink ? 'a token' : 'a JWT';
    const problem = `each caller acts as itself there, which takes a request over HTTP with ${needed}`;
    throw new RpcError(Code.internalError, `${logins.name}: ${problem}`);
  }
  return (await askToLogIn(logins, call)) ?? next(withoutLoginAnswers(call));
}
