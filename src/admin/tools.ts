// The dashboard's actions for trying a tool.
import { isUtf8 } from 'node:buffer';
import { listAll, type Listed } from '../federation/routing/by-name.js';
import { excerpt, messageOf } from '../protocol/errors.js';
import {
  asArray,
  asNumber,
  asObject,
  asString,
  isObject,
  type Json,
  type JsonObject,
  parse,
  stringify,
} from '../protocol/json/json.js';
import { decodeResult, needsInput } from '../protocol/results.js';
import type { Asker } from './asker.js';
import { type Content, type Matches, pageOf, type Search } from './explorer.js';
import { type Shape, shapesOf } from './tool-fields.js';

export interface ToolForm {
  name: string;
  server: string;
  description: string;
  readOnly: boolean;
  /** The first is that of the arguments as a whole. */
  shapes: Shape[];
}

export interface ToolProgress {
  done?: number;
  total?: number;
  message: string;
}

export interface ToolOutcome {
  isError: boolean;
  contents: Content[];
  /** Whether a secret of the config was blanked out of them. */
  blanked: boolean;
  cache: string;
  ms: number;
}

/** All that the caller may call, also where its clients are shown only tools for searching. */
function toolsOf({ dispatcher, callFor }: Asker): Promise<Listed[]> {
  return listAll(dispatcher.registry, callFor('tools/list', {}).client, 'tools');
}

export async function searchTools(asker: Asker, { query, server, page }: Search): Promise<Matches> {
  const words = query.toLowerCase().split(/\s+/);
  const has = (text: string): boolean => words.every((word) => text.toLowerCase().includes(word));
  const tools = (await toolsOf(asker))
    .map(({ name, own, connection, item: { value } }) => ({
      id: name,
      isTemplate: false,
      server: connection.upstream.name,
      // A long prefix may have left nothing of the tool's own name.
      name: asString(value.title) ?? (name.endsWith(own) ? name : own),
      description: asString(value.description) ?? '',
    }))
    .filter((tool) => (!server || tool.server === server) && has(`${tool.id} ${tool.name} ${tool.description}`))
    .sort((one, other) => Number(has(other.id)) - Number(has(one.id)));
  const { offset, limit } = pageOf(page);
  const { log } = asker.dispatcher;
  const entries = tools
    .slice(offset, offset + limit)
    .map((tool) => ({ ...tool, name: log.redact(tool.name), description: log.redact(tool.description) }));
  return { total: tools.length, offset, entries };
}

export async function describeTool(asker: Asker, name: string): Promise<ToolForm> {
  const tool = (await toolsOf(asker)).find((each) => each.name === name);
  if (!tool) throw new Error(`No server lists a tool "${excerpt(name)}" that you may call`);
  const { connection, own, item } = tool;
  const redact = (text: string): string => asker.dispatcher.log.redact(text);
  return {
    name,
    server: connection.upstream.name,
    description: redact(asString(item.value.description) ?? ''),
    readOnly: connection.upstream.isReadOnly(own, item),
    shapes: shapesOf(item.value.inputSchema, redact),
  };
}

/** The arguments come as JSON text, so that the browser rounds no number. */
export async function callTool(
  { dispatcher, callFor, report }: Asker,
  name: string,
  json: string,
): Promise<ToolOutcome> {
  const { limits, log } = dispatcher;
  const params = { name, arguments: parseArguments(json, limits.nesting), _meta: { progressToken: 'dashboard' } };
  const call = callFor('tools/call', params);
  call.notify = (method, { progress, total, message }) => {
    if (method !== 'notifications/progress') return;
    const text = excerpt(log.redact(asString(message) ?? ''));
    report({ done: asNumber(progress), total: asNumber(total), message: text } satisfies ToolProgress);
  };
  const startedAt = performance.now();
  const answer = await dispatcher.handle(call);
  const ms = performance.now() - startedAt;
  if (needsInput(answer)) throw new Error('The server asks for input first. Call this tool from an MCP client');
  const { content, structuredContent, isError } = decodeResult(answer);
  const parts = asArray(content).filter(isObject).map(contentOf);
  if (structuredContent !== undefined) parts.push({ ...asJson(structuredContent), uri: 'structuredContent' });
  let blanked = false;
  const shown = (text: string): string => {
    const redacted = log.redact(text);
    blanked ||= redacted !== text;
    return redacted;
  };
  const contents = parts.map(({ uri, mimeType, text, blob }) => ({
    uri: uri && shown(uri),
    mimeType: mimeType && shown(mimeType),
    text: text && shown(text),
    blob: blob && redactBlob(blob, shown),
  }));
  return { isError: isError === true, contents, blanked, cache: call.route.cache, ms };
}

function redactBlob(base64: string, redact: (text: string) => string): string {
  const bytes = Buffer.from(base64, 'base64');
  const text = bytes.toString();
  const redacted = redact(text);
  if (redacted === text) return base64;
  // Binary data with a part replaced would look whole, and be damaged.
  return Buffer.from(isUtf8(bytes) ? redacted : '[redacted]').toString('base64');
}

function parseArguments(json: string, nesting: number): JsonObject {
  try {
    const value = parse(json, nesting);
    if (isObject(value)) return value;
  } catch (error) {
    throw new Error(`The arguments are not JSON: ${messageOf(error)}`, { cause: error });
  }
  throw new Error('The arguments must be a JSON object');
}

function contentOf(block: JsonObject): Content {
  const { uri, mimeType, text, blob, data } = asObject(block.resource) ?? block;
  if ((text ?? blob ?? data) === undefined) return asJson(block);
  return { uri: asString(uri), mimeType: asString(mimeType), text: asString(text), blob: asString(blob ?? data) };
}

const asJson = (value: Json): Content => ({ mimeType: 'application/json', text: stringify(value) });
