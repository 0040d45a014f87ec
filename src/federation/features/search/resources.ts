import { glob } from '../../../base/glob.js';
import { literalStart, templateGlob } from '../../../base/uri-template.js';
import type { Entry } from '../../../cache/entries/entry.js';
import type { Call } from '../../../protocol/call.js';
import { type JsonObject } from '../../../protocol/json/json.js';
import type { Item } from '../../catalog/items.js';
import { splitUri } from '../../names/namespace.js';
import type { ConnectionPool } from '../../servers/pool.js';
import type { Upstream } from '../../servers/upstream.js';
import type { ResourceKind } from '../lists.js';
import { type Contents, currentContents, NO_CONTENTS } from './contents.js';
import { excerpter, passagesOf } from './passages.js';
import { parseQuery } from './query.js';
import { Best, countShown, score } from './ranking.js';
import { inSlices } from '../../../base/slices.js';
import { sourceOf, type View, viewOf } from './view.js';

// Templates first: they are few, and each stands for many resources.
const SEARCHED: ResourceKind[] = ['resourceTemplates', 'resources'];
/** For a pasted URI: more than any words can score. */
const PASTED = { resources: 2000, resourceTemplates: 1000 };

interface ResourceQuery {
  query: string;
  offset: number;
  limit: number;
  /** Whether cached text is searched too. */
  contents: boolean;
}

export interface Match {
  kind: ResourceKind;
  server: string;
  uri: string;
  /** As it is listed. Empty for a cached resource that is not. */
  value: JsonObject;
  passage?: string;
}

export interface FoundResources {
  total: number;
  matches: Match[];
  /** How many listed resources and cached texts were searched, and how many cached ones could not be. */
  searched: { listed: number; cached: number; unindexed: number };
}

/** A cached read's best passage, which is -1 if only its URI matches. */
type TextHit = { entry: Entry; passage: number; points: number };
type Candidate = Match & { hit: TextHit | undefined };

/** What the client may see that has any of the query's words, best first. A query without words lists from the start. */
export async function searchResources(
  pools: readonly ConnectionPool[],
  call: Call,
  { query, offset, limit, contents: withContents }: ResourceQuery,
): Promise<FoundResources> {
  const { client } = call;
  const words = parseQuery(query, false);
  const views = await Promise.all(
    SEARCHED.flatMap((kind) => pools.map((pool) => viewOf(pool.listedFor(client), client.caller, kind))),
  );
  const lists = words.length > 0 ? await Promise.all(views.map(sourceOf)) : [];
  const cached = withContents && words.length > 0 ? await currentContents(pools, call) : [];
  const { bySource, rarities } = score([...lists, ...cached.flatMap(({ sources }) => sources)], words);
  const ofLists = bySource.splice(0, lists.length);

  const best = new Best<Candidate>(offset + limit);
  views.forEach((view, at) => {
    const pasted = pastedUri(query, view.connection.upstream);
    const contents = (view.kind === 'resources' && cached[at - pools.length]) || NO_CONTENTS;
    collect(view, ofLists[at], textHits(contents, bySource.splice(0, contents.sources.length), pasted), pasted, best);
  });
  const page = best.values().slice(offset);
  const excerpt = excerpter(words, rarities);
  const quoted = page.filter(({ hit }) => hit && hit.passage >= 0);
  await inSlices(quoted.length, (at) => {
    const match = quoted[at] as Candidate & { hit: TextHit };
    match.passage = excerpt(passagesOf(match.hit.entry)[match.hit.passage] as string);
  });
  const searched = {
    listed: sum(views, ({ kind, items, hidden }) => (kind === 'resources' ? countShown(items.length, hidden) : 0)),
    cached: sum(cached, ({ documents }) => documents.length),
    unindexed: sum(cached, ({ unindexed }) => unindexed),
  };
  return { total: best.total, matches: page, searched };
}

/** The server's own URI, if the query is one with its prefix or with none. */
function pastedUri(query: string, { names }: Upstream): string | undefined {
  const uri = query.trim();
  if (!/^[a-z][\w+.-]*:\S/i.test(uri)) return undefined;
  const split = splitUri(uri);
  return split?.prefix === names.prefix ? split.own : uri;
}

/** By the server's own URI. */
function textHits({ documents }: Contents, scores: Float32Array[], pasted: string | undefined): Map<string, TextHit> {
  const hits = new Map<string, TextHit>();
  for (const { entry, place, source } of documents) {
    const own = scores[source] as Float32Array;
    let [passage, points] = [-1, 0];
    for (let at = 0; at < place.count; at++) {
      if ((own[place.first + at] as number) <= points) continue;
      points = own[place.first + at] as number;
      passage = at;
    }
    if (points > 0 || entry.target === pasted) hits.set(entry.target, { entry, passage, points });
  }
  return hits;
}

function collect(
  { kind, connection: { upstream }, items, hidden }: View<ResourceKind>,
  scores: Float32Array | undefined,
  hits: Map<string, TextHit>,
  pasted: string | undefined,
  best: Best<Candidate>,
): void {
  const bonus = (own: string): number => (pasted !== undefined && standsFor(kind, own, pasted) ? PASTED[kind] : 0);
  const server = upstream.name;
  for (let at = 0; at < items.length; at++) {
    if (hidden?.[at]) continue;
    const item = items[at] as Item;
    const hit = hits.size > 0 ? hits.get(item.own) : undefined;
    if (hit) hits.delete(item.own);
    const points = (scores?.[at] ?? 1) + (hit?.points ?? 0) + (pasted === undefined ? 0 : bonus(item.own));
    if (best.admits(points)) best.add(points, { kind, server, uri: item.exposed, value: item.value, hit });
  }
  for (const [own, hit] of hits) {
    const points = hit.points + bonus(own);
    if (best.admits(points)) best.add(points, { kind, server, uri: upstream.names.qualifyUri(own), value: {}, hit });
  }
}

function standsFor(kind: ResourceKind, own: string, uri: string): boolean {
  return kind === 'resources' ? own === uri : literalStart(own) !== '' && glob(templateGlob(own))(uri);
}

const sum = <T>(values: T[], amount: (value: T) => number): number =>
  values.reduce((total, value) => total + amount(value), 0);
