import { type Kind, KINDS } from '../../federation/catalog/kinds.js';
import { asArray, asString, isObject, type JsonObject } from '../../protocol/json/json.js';
import { printable } from '../../base/printable.js';
import { complaints } from '../health.js';
import { print, warn } from '../output.js';
import { type ProxyOptions, withProxy } from '../proxies/open.js';
import { awaiting, type Proxy } from '../proxies/proxy.js';
import { table } from '../table.js';

const WORDS = { resources: 'resources', templates: 'resourceTemplates', tools: 'tools', prompts: 'prompts' } as const;
type ListWord = keyof typeof WORDS;

export function listCommand(only: ListWord | undefined, options: ProxyOptions): Promise<void> {
  const words = only ? [only] : (Object.keys(WORDS) as ListWord[]);
  return withProxy(options, {}, async (proxy) => {
    const fetching = words.map(async (word) => ({ word, items: await everyPage(proxy, WORDS[word]) }));
    const lists = await awaiting(proxy, () => 'Listing', Promise.all(fetching));
    // Only an admin may ask a running proxy why something is missing.
    const status = await proxy.status().catch(() => undefined);
    print(options, Object.fromEntries(lists.map(({ word, items }) => [WORDS[word], items])), () => {
      const tables = lists.flatMap(({ word, items }) => (items.length > 0 ? ['', ...describe(word, items)] : []));
      return tables.length > 0 ? tables.slice(1) : [`There are no ${only ?? 'resources, templates, tools or prompts'}`];
    });
    for (const upstream of status?.upstreams ?? []) {
      for (const complaint of complaints(upstream)) warn(`${upstream.name}: ${complaint}`);
    }
  });
}

async function everyPage(proxy: Proxy, kind: Kind): Promise<JsonObject[]> {
  const pages: JsonObject[][] = [];
  let cursor: string | undefined;
  do {
    const page = await proxy.request(KINDS[kind].method, { cursor });
    pages.push(asArray(page[kind]).filter(isObject));
    cursor = asString(page.nextCursor);
  } while (cursor !== undefined);
  return pages.flat();
}

function describe(word: ListWord, items: JsonObject[]): string[] {
  const { id } = KINDS[WORDS[word]];
  const about = ({ description, title, name }: JsonObject): string =>
    (asString(description) ?? asString(title) ?? (id === 'name' ? '' : (asString(name) ?? ''))).replace(/\s+/g, ' ');
  return table(items, [
    { title: `${word.toUpperCase()} (${items.length})`, cell: (item) => asString(item[id]) ?? '' },
    { title: '', kind: 'prose', cell: (item) => ({ text: printable(about(item)), style: 'dim' }) },
  ]);
}
