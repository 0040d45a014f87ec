import { andThen } from '../../base/middleware.js';
import { asArray, asObject, type JsonObject } from '../../protocol/json/json.js';
import { byteLength } from '../../protocol/json/payload.js';
import { decodeResult, EncodedResult } from '../../protocol/results.js';
import { hasPage, hostsApps, isMeantFor } from '../names/apps.js';
import { largeTextsOf, mostBytesOf, textOf } from '../results/size.js';
import type { RoutedCall, Step } from './routed-call.js';

/** A modern task holds its tool's result in `result`. */
const WITH_TOOL_RESULTS = new Set(['tools/call', 'tasks/result', 'tasks/get']);

/** Keeps a tool's result that is too large for a model, and puts an outline in the place of its text. */
export const outlineLarge: Step = (next) => (routed) => {
  const { call, connection } = routed;
  const { keptResults, server } = connection.upstream;
  const over = keptResults.thresholdFor(server, call.client.caller);
  if (over === undefined || !WITH_TOOL_RESULTS.has(call.method) || isFromPage(routed)) return next(routed);
  return andThen(next(routed), (fetched) => {
    if (fetched.result instanceof EncodedResult && byteLength(fetched.result.members) <= over) return fetched;
    const whole = decodeResult(fetched.result);
    const inner = call.method === 'tasks/get' ? (asObject(whole.result) ?? {}) : whole;
    const texts = mostBytesOf(inner) > over && largeTextsOf(inner, over);
    if (!texts) return fetched;
    return outlined(routed, inner, texts).then((result) => ({
      ...fetched,
      result: inner === whole ? result : { ...whole, result },
    }));
  });
};

/** A page calls its server's tools by their bare names. */
function isFromPage({ call, item }: RoutedCall): boolean {
  if (!item || !hostsApps(call.client)) return false;
  return !isMeantFor('model', item.value) || (call.params.name === item.own && item.own !== item.value.name);
}

async function outlined(
  { call, connection, target = '', item }: RoutedCall,
  result: JsonObject,
  texts: string[],
): Promise<JsonObject> {
  const { keptResults, name } = connection.upstream;
  const tool = call.method === 'tools/call' ? { own: target, exposed: item?.exposed ?? target } : undefined;
  const login = connection.upstream.login + connection.audience.key.credential;
  const uri = await keptResults.keep({ server: name, login, tool, texts }, call.client.caller);
  if (!uri) return result;
  const { outline } = await import('../outline/outline.js');
  const others = asArray(result.content).filter((block) => textOf(block) === undefined);
  // Some clients show the model the structured content instead of the text. A tool's page is built from it.
  const forPage = !!item && hasPage(item.value) && hostsApps(call.client);
  return {
    ...result,
    content: [{ type: 'text', text: await outline(texts, uri) }, ...others],
    structuredContent: forPage ? result.structuredContent : undefined,
  };
}
