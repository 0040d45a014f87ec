import { upstreamTtl } from '../../cache/policy.js';
import type { Limits } from '../../config/types.js';
import { Code, excerpt, invalidCursor, RpcError } from '../../protocol/errors.js';
import { asArray, asObject, asString, encode, type Json, type JsonObject } from '../../protocol/json/json.js';
import { byteLength } from '../../protocol/json/payload.js';
import { Meta } from '../../protocol/vocabulary.js';
import { UpstreamFailure } from '../../protocol/failure.js';

const MAX_PAGES = 10_000;
const MAX_BARREN_PAGES = 100;
const MAX_RESTARTS = 2;
export const MAX_PROBLEMS = 10;

export interface ListPages {
  /** By id, in the upstream's order. */
  entries: Map<string, JsonObject>;
  /** The shortest hint on any page. */
  ttlMs: number | undefined;
  via: string[];
  problems: string[];
}

export interface Listing {
  request(params: JsonObject): Promise<JsonObject>;
  field: string;
  id: string;
  /** Names what is wrong with an entry. */
  flaw: (entry: Json) => string | undefined;
}

/** Reads a list to its end, or to the point where it is plain that it has none. */
export async function readPages(listing: Listing, limits: Limits, restarts = 0): Promise<ListPages> {
  const pages: ListPages = { entries: new Map(), ttlMs: undefined, via: [], problems: [] };
  const cursors = new Set<string>();
  const stop = (problem: string): ListPages => ({ ...pages, problems: [...pages.problems, problem] });
  let cursor: string | undefined;
  let barren = 0;
  let size = 0;
  while (true) {
    let page: JsonObject;
    try {
      page = await listing.request({ cursor });
    } catch (error) {
      if (error instanceof UpstreamFailure || !(error instanceof RpcError)) throw error;
      // An empty cursor is a cursor by the specification, but some servers mean the end by it.
      if (cursor === '') return pages;
      // A cursor may have expired, or the list have changed under it.
      const mayRestart = cursor !== undefined && error.code === Code.invalidParams && restarts < MAX_RESTARTS;
      if (mayRestart) return readPages(listing, limits, restarts + 1);
      if (cursor !== undefined) return stop(`the list ends early, at an error: ${excerpt(error.message)}`);
      if (error.code === Code.methodNotFound) return pages;
      throw error;
    }
    size += byteLength(encode(page));
    if (size > limits.catalogSize) {
      return stop(`the list exceeds ${limits.catalogSize} bytes, so it was ended there (limits.catalogSize)`);
    }
    const before = pages.entries.size;
    if (!absorb(pages, page, listing, limits.catalog)) {
      return stop(`only the first ${limits.catalog} are listed (limits.catalog)`);
    }
    barren = pages.entries.size === before ? barren + 1 : 0;
    const startedOver = cursor === '' && barren > 0;
    cursor = asString(page.nextCursor);
    if (cursor === undefined) return pages;
    if (cursors.has(cursor)) return startedOver ? pages : stop('the list repeats a cursor, so it was ended there');
    cursors.add(cursor);
    if (barren >= MAX_BARREN_PAGES || cursors.size >= MAX_PAGES) {
      return stop(`the list showed no end after ${cursors.size} pages, so it was ended there`);
    }
  }
}

/** Returns whether all of the page had room. */
function absorb(pages: ListPages, page: JsonObject, { field, id, flaw }: Listing, room: number): boolean {
  const ttlMs = upstreamTtl(page);
  if (ttlMs !== undefined) pages.ttlMs = Math.min(ttlMs, pages.ttlMs ?? Infinity);
  pages.via = asArray(asObject(page._meta)?.[Meta.via]).filter((instance) => typeof instance === 'string');
  for (const value of asArray(page[field])) {
    const entry = asObject(value);
    const key = asString(entry?.[id]);
    const problem = flaw(value);
    if (!entry || key === undefined || problem !== undefined) {
      const what = `${key === undefined ? 'an item' : `"${excerpt(key)}"`} is left out`;
      if (pages.problems.length < MAX_PROBLEMS) pages.problems.push(`${what}: ${problem ?? `it has no ${id}`}`);
    } else if (!pages.entries.has(key)) {
      if (pages.entries.size >= room) return false;
      pages.entries.set(key, entry);
    }
  }
  return true;
}

/** Some clients send `null` or an empty string for the first page. */
export function hasCursor({ cursor }: JsonObject): boolean {
  return cursor !== undefined && cursor !== null && cursor !== '';
}

/** For the lists that the proxy gives in one page. */
export function requireFirstPage(params: JsonObject): void {
  if (hasCursor(params)) throw invalidCursor();
}
