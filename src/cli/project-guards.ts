import { LRUCache } from 'lru-cache';
import { ignore } from '../base/waiting.js';
import { targetAmong } from '../federation/features/logins/target.js';
import type { Dispatcher } from '../federation/pipeline/dispatcher.js';
import type { Upstream } from '../federation/servers/upstream.js';
import type { Call, CallMiddleware } from '../protocol/call.js';
import { Code, RpcError } from '../protocol/errors.js';
import { asString } from '../protocol/json/json.js';
import { BuiltIn } from '../protocol/vocabulary.js';

/** How long a tool that has passed is not checked again. */
const PASSED_MS = 1000;

/** Refuses a call that a guard of the window's project was written for and no longer matches, as in one cloned after `setup`. */
export function projectGuards(clientId: string, dispatcher: () => Dispatcher): CallMiddleware {
  let passed: LRUCache<string, true> | undefined;
  /** The latest check that is under way. Later calls wait for it, and so keep their order. */
  let latest: Promise<void> | undefined;

  async function check(call: Call, name: string, exposed: string): Promise<void> {
    const tool = toolNamed(dispatcher(), call, name);
    if (!tool) return;
    const { whyUnguarded } = await import('../setup/guards/missed.js');
    const { upstream, own } = tool;
    const address = { ...upstream.server.endpoint };
    // Where two clients had a server of one name, `setup` has kept that only as the prefix.
    for (const server of new Set([upstream.name, upstream.names.prefix || upstream.name])) {
      const why = await whyUnguarded(clientId, process.cwd(), { server, address, own, exposed });
      if (why === undefined) continue;
      const message = `${upstream.name}: ${own} was not run, since ${why}`;
      dispatcher().log.warn(message, { upstream: upstream.name });
      throw new RpcError(Code.internalError, `${message}. Tell the user, and leave that to them`);
    }
  }

  return (next) => (call) => {
    const name = call.method === 'tools/call' ? asString(call.params.name) : undefined;
    if (name === undefined) return next(call);
    // The client's guards see only the wrapper's name.
    const exposed = call.wrapper ? (call.wrapper.readOnly ? BuiltIn.callReadOnlyTool : BuiltIn.callTool) : name;
    const key = `${exposed} ${name}`;
    const known = (passed ??= new LRUCache({ max: 100, ttl: PASSED_MS }));
    if (!latest && known.has(key)) return next(call);
    const checked = Promise.resolve(latest).then(async () => {
      if (!known.has(key)) await check(call, name, exposed).then(() => known.set(key, true));
    });
    const settled: Promise<void> = (latest = checked.catch(ignore).then(() => {
      if (latest === settled) latest = undefined;
    }));
    return checked.then(() => next(call));
  };
}

/** By the lists as they are, so that a server that is starting holds up no call to another. */
function toolNamed(
  { registry }: Dispatcher,
  call: Call,
  name: string,
): { upstream: Upstream; own: string } | undefined {
  for (const pool of registry.pools) {
    const item = (pool.find(call.client) ?? pool.primary).catalog.list('tools').byExposed(name);
    if (item) return { upstream: pool.upstream, own: item.own };
  }
  const upstream = targetAmong(registry.pools, call)?.upstream;
  return (
    upstream && { upstream, own: upstream.names.renamedTo('tools', name) ?? name.slice(upstream.names.lead.length) }
  );
}
