import { digest } from '../../base/digest.js';
import { anyGlob } from '../../base/glob.js';
import { asArray, asObject, asString, Bulk, type Json, type JsonObject, stringify } from '../../protocol/json/json.js';
import { methodOf } from '../../protocol/methods.js';

/** These name a call, a conversation or a trace, and say nothing about what is asked for. Any other key might. */
export const INCIDENTAL_META = new Set([
  ...['progressToken', 'traceparent', 'tracestate', 'baggage'],
  ...['claudecode/toolUseId', 'vscode.conversationId', 'vscode.requestId'],
  // Codex.
  ...['callId', 'itemId', 'threadId'],
]);
/** Of all that Codex puts under this key, only the paths of its workspaces may shape an answer. */
const CODEX_TURN = 'x-codex-turn-metadata';
const MAX_PLAIN_LENGTH = 512;

/** Names a request by its method, its target and whatever else may shape the answer. */
export function keyOf(method: string, target: string, params: JsonObject, ignoreMeta: readonly string[] = []): string {
  const field = methodOf(method).target;
  let extra = '';
  for (const key in params) {
    const value = params[key];
    if (key !== field && key !== '_meta' && value !== undefined) extra += JSON.stringify(key) + canonical(value);
  }
  const meta = params._meta === undefined ? undefined : significantMeta(params, ignoreMeta);
  if (meta) extra += canonical(meta);
  return `\n${method}\n${extra.length > MAX_PLAIN_LENGTH ? digest(extra) : extra}\n${target}`;
}

/** The part of a request's `_meta` that is in its key. */
export function significantMeta(params: JsonObject, ignoreMeta: readonly string[]): JsonObject | undefined {
  const meta = asObject(params._meta);
  let kept: JsonObject | undefined;
  for (const key in meta) {
    if (INCIDENTAL_META.has(key) || meta[key] === undefined || anyGlob(ignoreMeta)(key)) continue;
    const turn = key === CODEX_TURN ? asObject(meta[key]) : undefined;
    const value = turn ? Object.keys(asObject(turn.workspaces) ?? {}) : meta[key];
    if (!turn || asArray(value).length > 0) (kept ??= {})[key] = value;
  }
  return kept;
}

/** The same text for values that differ only in the order of keys. Types and digits count. */
export function canonical(value: Json): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  let text = '';
  if (Array.isArray(value) || (value instanceof Bulk && value.isArray)) {
    for (const item of asArray(value)) text += `${canonical(item)},`;
    return `[${text}]`;
  }
  const object = asObject(value);
  if (!object) return stringify(asString(value) ?? value);
  for (const key of Object.keys(object).toSorted()) {
    const member = object[key];
    if (member !== undefined) text += `${JSON.stringify(key)}${canonical(member)},`;
  }
  return `{${text}}`;
}

export const privateKey = (caller: string, key: string): string => `:${caller}\n${key}`;
export const publicKey = (key: string): string => `*${key}`;
export const isPublicKey = (key: string): boolean => key.startsWith('*');
