// How much of a tool's result is text for the model, and from which size on it is outlined.
import type { Config, ServerConfig } from '../../config/types.js';
import type { Caller } from '../../protocol/caller.js';
import {
  asArray,
  asObject,
  asString,
  encode,
  type Json,
  type JsonObject,
  stringify,
} from '../../protocol/json/json.js';
import { byteLength } from '../../protocol/json/payload.js';

export const DEFAULT_OVER = 25_000;
export const MAX_OUTLINE_BYTES = 8000;

/** In bytes. Unset if the server's results are not outlined for this caller: a `false` in its entry or the profile wins. */
export function thresholdFor(
  config: Pick<Config, 'largeResults'>,
  { largeResults: own }: Pick<ServerConfig, 'largeResults'>,
  { profile }: Caller,
): number | undefined {
  const ofProfile = profile?.rules.largeResults;
  const setting = ofProfile === false ? false : (own ?? ofProfile ?? config.largeResults);
  return setting === false ? undefined : setting === true ? DEFAULT_OVER : (setting.over ?? DEFAULT_OVER);
}

export function outlinesAny(config: Pick<Config, 'largeResults' | 'servers'>, caller: Caller): boolean {
  return config.servers.some((server) => thresholdFor(config, server, caller) !== undefined);
}

/** The text of a text block or of an embedded resource, not yet decoded. */
export function textOf(block: Json): Json | undefined {
  const { type, text, resource } = asObject(block) ?? {};
  return type === 'text' ? text : type === 'resource' ? asObject(resource)?.text : undefined;
}

/** At least the size of the text, and of the structured content. It decodes no long string. */
export function mostBytesOf({ content, structuredContent }: JsonObject): number {
  let bytes = 0;
  for (const block of asArray(content)) {
    const text = textOf(block);
    if (text !== undefined) bytes += typeof text === 'string' ? Buffer.byteLength(text) : byteLength(encode(text));
  }
  return structuredContent === undefined ? bytes : Math.max(bytes, byteLength(encode(structuredContent)));
}

/** All that a result tells the model in words, if that is more than `over` bytes. */
export function largeTextsOf({ content, structuredContent }: JsonObject, over: number): string[] | undefined {
  const texts = asArray(content).flatMap((block) => asString(textOf(block)) ?? []);
  const structured = structuredContent === undefined ? '' : stringify(structuredContent);
  const bytes = texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0);
  if (Math.max(bytes, Buffer.byteLength(structured)) <= over) return undefined;
  return !structured || repeats(structuredContent as Json, structured, texts) ? texts : [...texts, structured];
}

/** Servers usually send the same data in both forms, and SDKs wrap a text or a list in an object of one member. */
function repeats(value: Json, json: string, texts: string[]): boolean {
  const [only, ...others] = Object.values(asObject(value) ?? {});
  const inner = others.length === 0 ? only : undefined;
  if (texts.includes(json) || texts.includes(asString(inner) ?? json)) return true;
  const compact = (text: string): string => text.replace(/\s+/g, '');
  const forms = [json, ...(inner === undefined ? [] : [stringify(inner)])].map(compact);
  const whole = compact(texts.join(','));
  return forms.includes(whole) || forms.includes(`[${whole}]`);
}
