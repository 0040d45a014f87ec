import { LRUCache } from 'lru-cache';
import { getOrAdd } from '../../../base/maps.js';
import { type Caller, withPresentRules } from '../../../protocol/caller.js';
import { ignore } from '../../../base/waiting.js';
import type { UpstreamConnection } from '../../servers/connection.js';
import type { Item } from '../../catalog/items.js';
import type { CatalogList } from '../../catalog/list.js';
import { type ResourceKind, visibility } from '../lists.js';
import { isMeantFor } from '../../names/apps.js';
import { KINDS } from '../../catalog/kinds.js';
import { RESOURCE_FIELDS, TOOL_FIELDS } from './fields.js';
import type { RankedSource } from './ranking.js';
import { inSlices } from '../../../base/slices.js';
import { WordIndex } from './word-index.js';

// Fetching more than this again takes longer than a search may.
const LONG_LIST = 1000;
const MAX_RULE_SETS = 32;

type SearchedKind = ResourceKind | 'tools';

/** One copy of one list, as one caller may see it. */
export interface View<Kind extends SearchedKind = SearchedKind> {
  kind: Kind;
  connection: UpstreamConnection;
  items: readonly Item[];
  /** 1 at the positions that are withheld. Unset where none can be. */
  hidden: Uint8Array | undefined;
}

// A list that changes gets a new array, so these end with the copy that they describe.
const indexes = new WeakMap<readonly Item[], Promise<WordIndex>>();
const verdicts = new WeakMap<readonly Item[], LRUCache<string, Promise<Uint8Array>>>();

export async function viewOf<Kind extends SearchedKind>(
  connection: UpstreamConnection,
  asker: Caller,
  kind: Kind,
): Promise<View<Kind>> {
  const items = await itemsOf(connection.catalog.list(kind));
  const caller = withPresentRules(asker);
  const { upstream } = connection;
  const { access } = upstream;
  const restricted = access.restricts(caller, KINDS[kind].topic);
  if (kind !== 'tools' && !restricted) return { kind, connection, items, hidden: undefined };
  const shown =
    kind === 'tools'
      ? ({ own, exposed, value }: Item) => isMeantFor('model', value) && access.named(caller, 'tools', own, exposed)
      : visibility(upstream, caller, kind);
  return { kind, connection, items, hidden: await hiddenIn(items, restricted ? access.rulesKey(caller) : '', shown) };
}

export async function sourceOf({ kind, items, hidden }: View): Promise<RankedSource> {
  const fields = kind === 'tools' ? TOOL_FIELDS : RESOURCE_FIELDS;
  const textsOf = (at: number): string[] => fields.map((field) => field.text(items[at] as Item));
  const index = getOrAdd(indexes, items, () => WordIndex.build(items.length, fields, textsOf));
  return { index: await index, hidden };
}

/** A long list with no announced change is searched as it is, and checked for the next search. */
async function itemsOf(list: CatalogList): Promise<readonly Item[]> {
  if (list.items.length <= LONG_LIST || list.state === 'outdated' || list.state === 'saved') return list.current(false);
  setImmediate(() => void list.current().catch(ignore));
  return list.items;
}

/** Rules are too slow to apply to every match of every search. Callers with equal rules share the outcome. */
function hiddenIn(items: readonly Item[], rules: string, shown: (item: Item) => boolean): Promise<Uint8Array> {
  const byRules = getOrAdd(verdicts, items, () => new LRUCache<string, Promise<Uint8Array>>({ max: MAX_RULE_SETS }));
  return getOrAdd(byRules, rules, async () => {
    const hidden = new Uint8Array(items.length);
    await inSlices(items.length, (at) => (hidden[at] = Number(!shown(items[at] as Item))));
    return hidden;
  });
}
