import type { Call, Client } from '../../protocol/call.js';
import { Code, excerpt, RpcError } from '../../protocol/errors.js';
import type { JsonObject } from '../../protocol/json/json.js';
import type { Registry } from '../servers/registry.js';
import { credentialOf } from '../sharing.js';

/** Answers a read of a result that was outlined, while its caller may still use the tool under the same login. */
export async function readKeptResult(
  registry: Registry,
  { caller }: Client,
  uri: string,
  route: Call['route'],
): Promise<JsonObject> {
  const kept = await registry.keptResults.find(uri, caller);
  const upstream = registry.visibleTo(caller).find((pool) => pool.upstream.name === kept?.server)?.upstream;
  const isSameLogin =
    upstream && !upstream.loginChanged && kept?.login === upstream.login + credentialOf(upstream, caller);
  if (isSameLogin && (!kept.tool || upstream.access.named(caller, 'tools', kept.tool.own, kept.tool.exposed))) {
    route.upstream = kept.server;
    const mimeTypeOf = (text: string): string => (/^\s*[[{]/.test(text) ? 'application/json' : 'text/plain');
    return { contents: kept.texts.map((text) => ({ uri, mimeType: mimeTypeOf(text), text })) };
  }
  const message = `${excerpt(uri)} has expired, or is not yours. Call the tool again for a new result`;
  throw new RpcError(Code.resourceNotFound, message, { uri });
}
