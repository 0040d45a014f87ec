import type { Config } from '../../config/types.js';
import type { CallMiddleware } from '../../protocol/call.js';
import { asObject } from '../../protocol/json/json.js';
import { BuiltIn } from '../../protocol/vocabulary.js';
import { asToolError, isOwnRead } from '../features/built-in/built-in.js';
import { readThrough, requestedRead } from '../features/built-in/read.js';
import type { Registry } from '../servers/registry.js';

/** Turns a call of `read_resource` into a read of its URI, so that every later step sees and judges it as one. */
export function toolAsRead(config: () => Config, registry: Registry): CallMiddleware {
  return (next) => (call) => {
    if (call.method !== 'tools/call' || call.params.name !== BuiltIn.readResource) return next(call);
    const read = requestedRead(asObject(call.params.arguments) ?? {});
    // A call with wrong arguments names no URI, and the tool itself refuses it.
    if (read instanceof Error) return next(call);
    return call.cancellation
      .race(isOwnRead(config(), registry, call.client, read.uri))
      .then((isOwn) => (isOwn ? readThrough(next, call, read).catch(asToolError) : next(call)));
  };
}
