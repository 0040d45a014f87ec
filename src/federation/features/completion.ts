import type { Call } from '../../protocol/call.js';
import { invalidParams, requireString } from '../../protocol/errors.js';
import { asArray, asObject, asString, type JsonObject } from '../../protocol/json/json.js';
import { checkTexts } from '../../protocol/lookalikes.js';
import type { UpstreamConnection } from '../servers/connection.js';
import { routeName } from '../routing/by-name.js';
import { decodeResult } from '../../protocol/results.js';
import { forward } from '../forwarding/forward.js';
import type { Registry } from '../servers/registry.js';
import { fillIn, templateVariables } from '../../base/uri-template.js';
import { routeUri } from '../routing/by-uri.js';

export async function complete(registry: Registry, call: Call): Promise<JsonObject> {
  const { client, params } = call;
  const ref = asObject(params.ref);
  if (ref?.type === 'ref/prompt') {
    const { pool, own } = await routeName(registry, client, 'prompts', requireString(ref, 'name'));
    // A server may tell the kind of a reference by its fields, so only the one that was checked is passed on.
    return ask(pool.acquire(client), { ...ref, name: own, uri: undefined }, call);
  }
  if (ref?.type !== 'ref/resource') throw invalidParams('"ref.type" must be "ref/prompt" or "ref/resource"');
  const { connection, uri } = await routeUri(registry, client, requireString(ref, 'uri'), 'template');
  const restricted = connection.upstream.access.restricts(client.caller, 'resources');
  if (restricted) checkVariables(uri, params);
  const result = await ask(connection, { ...ref, uri, name: undefined }, call);
  return restricted ? withoutDenied(result, connection, uri, call) : result;
}

/** Suggestions are judged by the URI that they would make, so the server must fill in the template as the proxy does. */
function checkVariables(template: string, params: JsonObject): void {
  const given = asObject(asObject(params.context)?.arguments);
  const completed = { [asString(asObject(params.argument)?.name) ?? '']: '' };
  const names = templateVariables(template).map(({ name }) => name);
  checkTexts({ ...given, ...completed }, names);
}

async function ask(connection: UpstreamConnection, ref: JsonObject, call: Call): Promise<JsonObject> {
  const { handshake } = connection;
  // We advertise completions for all servers. The capability is younger than the method, so the oldest are always asked.
  const unable = handshake && handshake.revision >= '2025-03-26' && !handshake.capabilities.completions;
  if (unable) return { completion: { values: [] } };
  return decodeResult(await forward({ call: { ...call, params: { ...call.params, ref } }, connection }));
}

/** A suggested value must not give away the name of a resource that the caller may not read. */
function withoutDenied(
  result: JsonObject,
  { upstream }: UpstreamConnection,
  template: string,
  { client, params }: Call,
): JsonObject {
  const completion = asObject(result.completion);
  const name = asString(asObject(params.argument)?.name) ?? '';
  const given = asObject(asObject(params.context)?.arguments);
  const suggested = asArray(completion?.values);
  const values = suggested.filter((value) => {
    const uri = fillIn(template, (variable) => asString(variable === name ? value : given?.[variable]));
    return upstream.access[uri.includes('{') ? 'template' : 'resource'](client.caller, uri);
  });
  if (values.length === suggested.length) return result;
  return { ...result, completion: { ...completion, values, total: undefined } };
}
