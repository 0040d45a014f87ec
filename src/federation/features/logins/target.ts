import type { Call } from '../../../protocol/call.js';
import { asString } from '../../../protocol/json/json.js';
import { methodOf } from '../../../protocol/methods.js';
import { BuiltIn, OWN_SCHEME } from '../../../protocol/vocabulary.js';
import { splitUri } from '../../names/namespace.js';
import type { ConnectionPool } from '../../servers/pool.js';

/** The server that a request names, by prefixes alone: a caller without a login has no lists to look in. */
export function targetAmong(pools: readonly ConnectionPool[], { method, params }: Call): ConnectionPool | undefined {
  const field = methodOf(method).target;
  const named = field === 'uri' || field === 'name' ? asString(params[field]) : undefined;
  if (named === undefined) return undefined;
  const kind = method === 'tools/call' ? 'tools' : 'prompts';
  const uri = field === 'uri' ? named : undefined;
  if (uri?.startsWith(OWN_SCHEME) || Object.values<string>(BuiltIn).includes(named)) return undefined;
  const prefix = uri === undefined ? undefined : splitUri(uri)?.prefix;
  const prefixed = pools.find(({ upstream: { names } }) => {
    if (!names.prefix || uri !== undefined) return !!prefix && names.prefix === prefix;
    return names.renamedTo(kind, named) !== undefined || names.begins(kind, named);
  });
  return prefixed ?? pools.find(({ upstream }) => !upstream.names.prefix);
}
