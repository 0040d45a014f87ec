import { LRUCache } from 'lru-cache';
import type { Awaitable } from '../../base/middleware.js';
import type { Call, CallMiddleware, Roots } from '../../protocol/call.js';
import { asObject, stringify } from '../../protocol/json/json.js';
import { methodOf } from '../../protocol/methods.js';
import type { Result } from '../../protocol/results.js';
import { rootsOf } from '../../protocol/roots.js';
import { RootsNeeded } from '../servers/pool.js';

const KEY = 'mcp-federate/roots';
/** A modern client cannot announce a change, so only a burst of calls goes by one answer. */
const TRUST_MS = 2000;
const MAX_REMEMBERED_BYTES = 4 * 1024 * 1024;

/**
 * Asks a modern client for its roots when routing needs them for a legacy server. Nothing waits in the proxy meanwhile,
 * so any replica can take the retry.
 */
export function clientRoots(): CallMiddleware {
  const remembered = new LRUCache<string, Roots>({
    ttl: TRUST_MS,
    maxSize: MAX_REMEMBERED_BYTES,
    sizeCalculation: ({ result }) => 200 + stringify(result).length,
  });

  function withRoots(call: Call): Call {
    const { client, params } = call;
    if (params.requestState !== KEY) {
      const roots = client.id === undefined ? undefined : remembered.get(client.id);
      const firstRound = params.requestState === undefined && params.inputResponses === undefined;
      return { ...call, client: { ...client, roots, rootsUnknown: !roots && firstRound } };
    }
    const roots = rootsOf(asObject(asObject(params.inputResponses)?.[KEY])?.roots);
    if (client.id !== undefined) remembered.set(client.id, roots);
    return {
      ...call,
      client: { ...client, roots },
      params: { ...params, requestState: undefined, inputResponses: undefined },
    };
  }

  return (next) => {
    function attempt(call: Call, mayWait: boolean): Awaitable<Result> {
      const ask = (error: unknown): Awaitable<Result> => {
        if (!(error instanceof RootsNeeded)) throw error;
        if (error.starting && mayWait) return call.cancellation.race(error.starting).then(() => attempt(call, false));
        const inputRequests = { [KEY]: { method: 'roots/list', params: {} } };
        return { resultType: 'input_required', inputRequests, requestState: KEY };
      };
      try {
        const result = next(call);
        return result instanceof Promise ? result.catch(ask) : result;
      } catch (error) {
        return ask(error);
      }
    }
    return (call) => {
      const { era, capabilities } = call.client;
      const concerned = era === 'modern' && capabilities.roots && methodOf(call.method).mayAsk;
      return concerned ? attempt(withRoots(call), true) : next(call);
    };
  };
}
