import { templateVariables } from '../../../base/uri-template.js';
import { INCIDENTAL_META } from '../../../cache/entries/keys.js';
import type { Call, CallHandler } from '../../../protocol/call.js';
import { Code, invalidParams, RpcError } from '../../../protocol/errors.js';
import {
  asArray,
  asObject,
  asString,
  isObject,
  type Json,
  type JsonObject,
  parse,
} from '../../../protocol/json/json.js';
import { decodeResult, EncodedResult, needsInput, type Result } from '../../../protocol/results.js';
import { BuiltIn } from '../../../protocol/vocabulary.js';
import type { Query } from '../../outline/select.js';
import { RESULTS_URI } from '../../results/kept.js';
import { sliceContents, textIn } from './slicing.js';
import { type BuiltInTool, type CountSchema, optionalCount, optionalText } from './tool.js';

// The default stays under 25,000 tokens, where some clients cut a result, also at a token per character.
const MAX_LENGTH: CountSchema = {
  type: 'integer',
  minimum: 100,
  maximum: 1_000_000,
  default: 20_000,
  description: 'The most characters to return at once.',
};

export const readResourceTool: BuiltInTool = {
  definition: {
    name: BuiltIn.readResource,
    title: 'Read a resource',
    description:
      "Reads a resource by its URI, from find_resources or from a link in another tool's result. " +
      'Returns text as text and images as images. Long text comes in slices, each ending with the "cursor" for the next. ' +
      'To get only a part of large JSON or text, use "find", "pointer" and "fields".',
    inputSchema: {
      type: 'object',
      properties: {
        uri: { type: 'string', description: 'The whole URI. In a template, replace every {placeholder} first.' },
        find: { type: 'string', description: 'Words or an id. Gives only the items or lines that match.' },
        pointer: { type: 'string', description: 'A JSON Pointer, such as /items/3. Gives only that value.' },
        fields: { type: 'array', items: { type: 'string' }, description: 'Gives only these members of each item.' },
        cursor: { type: 'string', description: 'From the end of the previous slice. Leave it out to start.' },
        maxLength: MAX_LENGTH,
      },
      required: ['uri'],
    },
    annotations: { readOnlyHint: true },
  },

  // `pipeline/tool-as-read.ts` has taken every call that could be answered.
  run(_registry, _call, args) {
    const read = requestedRead(args);
    return Promise.reject(
      read instanceof Error ? read : invalidParams(`This reads only URIs that begin with ${RESULTS_URI}`),
    );
  },
};

interface RequestedRead {
  uri: string;
  cursor: string;
  maxLength: number;
  query: Query | undefined;
}

/** The tool's arguments, or what is wrong with them. */
export function requestedRead(args: JsonObject): RequestedRead | RpcError {
  try {
    const [uri, cursor, find, pointer] = ['uri', 'cursor', 'find', 'pointer'].map(
      (key) => optionalText(args, key) || undefined,
    );
    if (!uri) throw invalidParams('"uri" is missing. find_resources gives URIs');
    const fields = fieldsIn(args.fields);
    const query = (find ?? pointer ?? fields) ? { find, pointer, fields } : undefined;
    return { uri, cursor: cursor ?? '', maxLength: optionalCount(args, 'maxLength', MAX_LENGTH), query };
  } catch (error) {
    if (error instanceof RpcError) return error;
    throw error;
  }
}

/** Models also write a list as one string. */
function fieldsIn(given: Json | undefined): string[] | undefined {
  const names = typeof given === 'string' ? given.split(',').map((name) => name.trim()) : (given ?? []);
  if (!Array.isArray(names) || !names.every((name) => typeof name === 'string')) {
    throw invalidParams('"fields" must be a list of names, such as ["id", "title"]');
  }
  return names.some(Boolean) ? names.filter(Boolean) : undefined;
}

/** Has `next` answer the read that a call of the tool stands for, and makes the tool's result of it. */
export async function readThrough(
  next: CallHandler,
  call: Call,
  { uri, cursor, maxLength, query }: RequestedRead,
): Promise<JsonObject> {
  const result = await read(next, call, uri).catch((error: unknown) => Promise.reject(withRemedy(error, uri)));
  if (needsInput(result)) return result;
  const _meta = result instanceof EncodedResult ? parse(`{${result.meta}}`) : result._meta;
  const parts = query ? await call.cancellation.race(selected(partsOf(result), query)) : partsOf(result);
  const content = sliceContents(parts, cursor, maxLength);
  return { content, structuredContent: wrappedJson(content), _meta };
}

async function selected(parts: JsonObject[], query: Query): Promise<JsonObject[]> {
  const texts = parts.flatMap((part) => textIn(part) ?? []);
  if (texts.length === 0) throw invalidParams('"find", "pointer" and "fields" are for text and JSON. Leave them out');
  const { select } = await import('../../outline/select.js');
  return [{ text: await select(texts, query) }];
}

/** Gemini CLI takes a first block that is JSON for the structured content, and then fails unless it is an object. */
function wrappedJson(content: JsonObject[]): JsonObject | undefined {
  const texts = content.map(({ text }) => asString(text) ?? '');
  const [first = ''] = texts;
  try {
    const value = /^\s*\{/.test(first) ? undefined : parse(first);
    return value === undefined ? undefined : content.length === 1 ? { value } : { texts };
  } catch {
    return undefined;
  }
}

// Reading a long cached text slice by slice must not decode all of it for each. Weak, since the LRU does not count it.
const decoded = new WeakMap<object, WeakRef<JsonObject[]>>();

function partsOf(result: Result): JsonObject[] {
  const stored = result instanceof EncodedResult && typeof result.members !== 'string' ? result.members : undefined;
  let parts = stored && decoded.get(stored)?.deref();
  if (!parts) {
    parts = asArray(decodeResult(result).contents).filter(isObject);
    if (stored) decoded.set(stored, new WeakRef(parts));
  }
  return parts;
}

async function read(next: CallHandler, call: Call, uri: string): Promise<Result> {
  const { inputResponses, requestState, _meta } = call.params;
  // Some clients give each tool call an id in `_meta`. Passed on, it would give each read a cache entry of its own.
  const kept = Object.entries(asObject(_meta) ?? {}).filter(([key]) => INCIDENTAL_META.has(key));
  const params = { uri, inputResponses, requestState, _meta: kept.length > 0 ? Object.fromEntries(kept) : undefined };
  return next({ ...call, method: 'resources/read', params, headers: undefined, wrapper: undefined });
}

function withRemedy(error: unknown, uri: string): unknown {
  const isMissing =
    error instanceof RpcError && (error.code === Code.resourceNotFound || error.code === Code.invalidParams);
  if (!isMissing || uri.startsWith(RESULTS_URI)) return error;
  const remedy =
    templateVariables(uri).length > 0
      ? 'The URI still has a {placeholder}: replace it with a value.'
      : 'find_resources gives the URIs that can be read.';
  return new RpcError(error.code, `${error.message}\n${remedy}`);
}
