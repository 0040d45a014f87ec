// The dashboard explorer's actions. URIs and contents are never blanked: they are sent back, saved and copied.
import { asArray, asObject, asString, isObject, type Json, type JsonObject } from '../protocol/json/json.js';
import { decodeResult, needsInput } from '../protocol/results.js';
import type { Asker } from './asker.js';

const PAGE_SIZE = 50;

/** An empty `server` stands for all, and pages count from 1. */
export type Search = Record<'query' | 'server' | 'page', string>;

export interface ExplorerMatch {
  /** A URI, a template of URIs, or a tool's name. */
  id: string;
  isTemplate: boolean;
  server: string;
  name: string;
  description: string;
}

export interface Matches {
  total: number;
  offset: number;
  entries: ExplorerMatch[];
}

export interface Content {
  uri?: string;
  mimeType?: string;
  text?: string;
  blob?: string;
}

export interface ExplorerRead {
  contents: Content[];
  cache: string;
  ms: number;
}

export function pageOf(page: string): { offset: number; limit: number } {
  if (!/^[1-9]\d{0,5}$/.test(page)) throw new Error('"page" must be a whole number from 1');
  return { offset: (Number(page) - 1) * PAGE_SIZE, limit: PAGE_SIZE };
}

export async function search({ dispatcher, callFor }: Asker, { query, server, page }: Search): Promise<Matches> {
  const { offset, limit } = pageOf(page);
  const params = { query, server: server || undefined, offset, limit };
  const found = decodeResult(await dispatcher.handle(callFor('mcp-federate/search', params)));
  const shown = (text: Json | undefined): string => dispatcher.log.redact(asString(text) ?? '');
  const entries = (found.matches as JsonObject[]).map(({ uri, uriTemplate, server, name, title, description }) => ({
    id: asString(uriTemplate ?? uri) ?? '',
    isTemplate: uriTemplate !== undefined,
    server: server as string,
    name: shown(title ?? name),
    description: shown(description),
  }));
  return { total: found.total as number, offset, entries };
}

export async function read({ dispatcher, callFor }: Asker, uri: string): Promise<ExplorerRead> {
  const call = callFor('resources/read', { uri });
  const startedAt = performance.now();
  const result = await dispatcher.handle(call);
  const ms = performance.now() - startedAt;
  if (needsInput(result)) throw new Error('The server asks for input first. Read this resource from an MCP client');
  const contents = asArray(decodeResult(result).contents)
    .filter(isObject)
    .map((part) => ({
      uri: asString(part.uri),
      mimeType: asString(part.mimeType),
      text: asString(part.text),
      blob: asString(part.blob),
    }));
  return { contents, cache: call.route.cache, ms };
}

/** Suggests values for the variable `name`. `values` holds what is filled in so far, as a query string. */
export async function complete(
  { dispatcher, callFor }: Asker,
  { template, name, values }: Record<'template' | 'name' | 'values', string>,
): Promise<{ values: string[] }> {
  const { [name]: value = '', ...others } = Object.fromEntries(new URLSearchParams(values));
  const ref = { type: 'ref/resource', uri: template };
  const call = callFor('completion/complete', { ref, argument: { name, value }, context: { arguments: others } });
  const { completion } = decodeResult(await dispatcher.handle(call));
  return { values: asArray(asObject(completion)?.values).filter((text) => typeof text === 'string') };
}
