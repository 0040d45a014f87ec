import { LRUCache } from 'lru-cache';
import { getOrAdd } from '../../../base/maps.js';
import { within } from '../../../base/waiting.js';
import type { Entry } from '../../../cache/entries/entry.js';
import type { Call } from '../../../protocol/call.js';
import { type Caller, withPresentRules } from '../../../protocol/caller.js';
import { UpstreamFailure } from '../../../protocol/failure.js';
import type { Access } from '../../access/access.js';
import { memoryKeys } from '../../forwarding/cached.js';
import { PLAIN_READ } from '../../../cache/entries/fresh-reads.js';
import type { UpstreamConnection } from '../../servers/connection.js';
import type { ConnectionPool } from '../../servers/pool.js';
import { ContentIndex, type Place, type IndexSegment } from './content-index.js';
import type { RankedSource } from './ranking.js';
import { inSlices } from '../../../base/slices.js';
import type { WordIndex } from './word-index.js';

/** After that, a search goes by what is indexed so far. */
const INDEXING_WAIT_MS = 3000;
const MAX_PARTITIONS = 1000;
const MAX_RULE_SETS = 32;

/** The cached reads of one server that a caller would be served now. */
export interface Contents {
  sources: RankedSource[];
  /** Those with text, each with its number among `sources`. */
  documents: { entry: Entry; place: Place; source: number }[];
  /** How many are too large, or not in the index. */
  unindexed: number;
}

interface Look {
  contents: Contents;
  /** The work after which there would be more. */
  pending: Promise<void>[];
}

export const NO_CONTENTS: Contents = { sources: [], documents: [], unindexed: 0 };

const indexes = new WeakMap<UpstreamConnection, LRUCache<string, ContentIndex>>();
const verdicts = new WeakMap<Access, LRUCache<string, WeakMap<Entry, boolean>>>();

/** By pool. Waits for what is new to be indexed. */
export async function currentContents(pools: readonly ConnectionPool[], call: Call): Promise<Contents[]> {
  const look = async (): Promise<Look[]> => {
    await Promise.all(
      pools.flatMap(({ upstream: { cache } }) => (cache.counters.entries > 0 && cache.catchUp()) || []),
    );
    return pools.map((pool) => lookAt(pool, call));
  };
  const looks = await look();
  const pending = looks.flatMap((each) => each.pending);
  if (pending.length > 0) await within(INDEXING_WAIT_MS, Promise.all(pending));
  // Meanwhile entries may have ended, here or in another process.
  return (pending.length > 0 ? await look() : looks).map(({ contents }) => contents);
}

function lookAt(pool: ConnectionPool, call: Call): Look {
  const { cache, access } = pool.upstream;
  const connection = cache.counters.entries > 0 && readingConnection(pool, call);
  if (!connection) return { contents: NO_CONTENTS, pending: [] };
  const { caller } = call.client;
  const leads = memoryKeys(connection, { client: call.client, method: 'resources/read' }, PLAIN_READ);
  const entries = cache.freshReads(leads);
  const index = indexFor(connection, leads.private);
  const indexing = index.update(entries);
  const { readable, judging } = access.restricts(caller, 'resources')
    ? judge(access, withPresentRules(caller), entries)
    : {};
  const shown = entries.filter((entry) => (!readable || readable.get(entry)) && !cache.hides(call, entry));
  return { contents: locate(shown, index), pending: [indexing, judging].filter((work) => !!work) };
}

/** The one that a read would go to, which is not always the one whose lists the client is shown. */
function readingConnection(pool: ConnectionPool, { client }: Call): UpstreamConnection | undefined {
  try {
    return pool.acquire(client);
  } catch (error) {
    if (error instanceof UpstreamFailure) return undefined;
    throw error;
  }
}

function indexFor(connection: UpstreamConnection, partition: string): ContentIndex {
  const byPartition = getOrAdd(indexes, connection, () => smallMap<ContentIndex>(MAX_PARTITIONS));
  return getOrAdd(byPartition, partition, () => new ContentIndex(connection.upstream.cache.memory));
}

/** Which entries the caller may read in full, such as a folder with all its files. New ones are missing while it is `judging`. */
function judge(
  access: Access,
  caller: Caller,
  entries: Entry[],
): { readable?: WeakMap<Entry, boolean>; judging?: Promise<void> } {
  const byRules = getOrAdd(verdicts, access, () => smallMap<WeakMap<Entry, boolean>>(MAX_RULE_SETS));
  const readable = getOrAdd(byRules, access.rulesKey(caller), () => new WeakMap<Entry, boolean>());
  const unknown = entries.filter((entry) => !readable.has(entry));
  const judgeOne = (at: number): void => {
    const entry = unknown[at] as Entry;
    const allowed = entry.uris.every((uri) => access.resource(caller, uri));
    readable.set(entry, allowed);
  };
  return { readable, judging: unknown.length > 0 ? inSlices(unknown.length, judgeOne) : undefined };
}

function locate(entries: Entry[], index: ContentIndex): Contents {
  const contents: Contents = { sources: [], documents: [], unindexed: 0 };
  const numbers = new Map<IndexSegment, number>();
  for (const entry of entries) {
    const place = index.placeOf(entry);
    if (!place) contents.unindexed++;
    if (!place?.count) continue;
    let source = numbers.get(place.segment);
    if (source === undefined) {
      const words = place.segment.index as WordIndex;
      source = contents.sources.push({ index: words, hidden: new Uint8Array(words.size).fill(1) }) - 1;
      numbers.set(place.segment, source);
    }
    const hidden = contents.sources[source]?.hidden as Uint8Array;
    for (let at = 0; at < place.count; at++) hidden[place.first + at] = 0;
    contents.documents.push({ entry, place, source });
  }
  return contents;
}

/** With `max`, lru-cache would allocate all its slots at once. */
function smallMap<Value extends object>(maxSize: number): LRUCache<string, Value> {
  return new LRUCache<string, Value>({ maxSize, sizeCalculation: () => 1 });
}
