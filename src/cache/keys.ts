import { asObject, type JsonObject, stringify } from '../protocol/json.js';

// These say nothing about what is read. Any other parameter might.
export const INCIDENTAL_META = new Set(['progressToken', 'traceparent', 'tracestate', 'baggage']);

/** Names a read by its URI and whatever else may shape the answer, which is almost always nothing. */
export function keyOf(uri: string, params: JsonObject): string {
  let extra: JsonObject | undefined;
  for (const key in params) {
    if (key !== 'uri' && key !== '_meta' && params[key] !== undefined) (extra ??= {})[`.${key}`] = params[key];
  }
  const meta = asObject(params._meta);
  for (const key in meta) if (!INCIDENTAL_META.has(key)) (extra ??= {})[`_${key}`] = meta[key];
  return `\n${extra ? stringify(extra) : ''}\n${uri}`;
}
