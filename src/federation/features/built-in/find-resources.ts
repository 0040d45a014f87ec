import { plural } from '../../../base/format.js';
import { excerpt, invalidParams } from '../../../protocol/errors.js';
import { asString, type Json, type JsonObject, stringify } from '../../../protocol/json/json.js';
import { BuiltIn } from '../../../protocol/vocabulary.js';
import type { ConnectionPool } from '../../servers/pool.js';
import type { FoundResources, Match } from '../search/resources.js';
import { explainParameters } from './template-parameters.js';
import { type BuiltInTool, type CountSchema, optionalCount, optionalText, textBlock, unsearched } from './tool.js';

const MAX_TEXT_LENGTH = 400;
const LIMIT: CountSchema = {
  type: 'integer',
  minimum: 1,
  maximum: 50,
  default: 10,
  description: 'The most results to return.',
};

export const findResources: BuiltInTool = {
  definition: {
    name: BuiltIn.findResources,
    title: 'Find resources',
    description:
      'Searches the resources (files, documents, records) of all connected servers by name, URI, description and ' +
      'media type, and by text where that is cached. Returns the best matches first. Pass a match\'s "uri" to read_resource. ' +
      'A match with a "uriTemplate" stands for many resources, such as one per id: ' +
      'replace its placeholders as its "parameters" say, and pass the outcome to read_resource.',
    inputSchema: {
      type: 'object',
      properties: {
        query: { type: 'string', description: 'A few words, such as "invoice 2024". Empty lists what there is.' },
        limit: LIMIT,
        server: { type: 'string', description: 'Search only this server.' },
        cursor: { type: 'string', description: 'The "nextCursor" of the same search, for more results.' },
      },
      required: ['query'],
    },
    annotations: { readOnlyHint: true, openWorldHint: false },
  },

  async run(registry, call, args) {
    const { client, cancellation } = call;
    const [query, limit] = [optionalText(args, 'query'), optionalCount(args, 'limit', LIMIT)];
    const cursor = optionalText(args, 'cursor');
    if (!/^\d{0,9}$/.test(cursor)) throw invalidParams('"cursor" must be the "nextCursor" of the previous result');
    const offset = Number(cursor);
    const pools = poolsNamed(registry.visibleTo(client.caller), optionalText(args, 'server'));
    const { searchResources } = await import('../search/resources.js');
    const found = await cancellation.race(searchResources(pools, call, { query, offset, limit, contents: true }));
    const { total, matches, searched } = found;
    const end = offset + matches.length;
    const notes = [
      total === 0 && 'Nothing matches. Try other words, or an empty query to see what there is.',
      end < total && `These are ${matches.length} of ${total}. Add words, or pass "nextCursor" as "cursor".`,
      query.trim() !== '' && (total === 0 || searched.cached + searched.unindexed > 0) && coverage(found),
      unsearched(
        pools.map((pool) => pool.listedFor(client)),
        'resources',
      ),
    ];
    const note = notes.filter(Boolean).join(' ') || undefined;
    const answer = { total, matches: matches.map(describe), nextCursor: end < total ? String(end) : undefined, note };
    return { content: [textBlock(stringify(answer))] };
  },
};

function poolsNamed(pools: readonly ConnectionPool[], server: string): readonly ConnectionPool[] {
  if (!server) return pools;
  const pool =
    pools.find(({ upstream }) => upstream.name === server) ??
    pools.find(({ upstream }) => upstream.names.prefix === server);
  if (pool) return [pool];
  throw invalidParams(`"server" must be one of: ${pools.map(({ upstream }) => upstream.name).join(', ')}`);
}

function describe({ kind, server, uri, value, passage }: Match): JsonObject {
  const brief = (field: Json | undefined): string | undefined =>
    excerpt(asString(field) ?? '', MAX_TEXT_LENGTH) || undefined;
  return {
    ...(kind === 'resources' ? { uri } : { uriTemplate: uri, parameters: explainParameters(uri) }),
    server,
    name: brief(value.name),
    title: brief(value.title),
    description: brief(value.description),
    mimeType: brief(value.mimeType),
    size: value.size,
    passage,
  };
}

function coverage({ searched: { listed, cached, unindexed } }: FoundResources): string {
  const rest = unindexed > 0 ? ` ${unindexed} more are cached, but too large or not indexed yet.` : '';
  return `Searched the names of ${plural(listed, 'listed resource')}, and the text of ${plural(cached, 'cached resource')}.${rest}`;
}
