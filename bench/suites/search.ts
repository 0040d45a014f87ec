import { elapsedMs, inLanes, latencies, times } from '../client/load.js';
import type { Work } from '../client/session.js';
import { call, expectDistinct, listResources, prefixedNames } from '../client/work.js';
import { federate } from '../contenders/federate.js';
import { listedResource } from '../servers/content.js';
import { median } from '../stats.js';
import type { Scenario } from '../suite.js';

const catalog = { upstreams: 10, resources: 10_000 };
const QUERIES = 30;

const find = (query: string, wanted: string): Work => ({
  method: 'tools/call',
  params: { name: 'find_resources', arguments: { query } },
  isRight: ({ content }) => content?.some(({ text }) => text?.includes(wanted)) ?? false,
});

function findOne(turn: number): Work {
  const names = prefixedNames(`up${turn % catalog.upstreams}`);
  const { name, uri } = listedResource(names.server, catalog.resources - 1 - turn);
  return find(name, names.uri(uri));
}

export const search: Scenario = {
  id: 'find-resources',
  title: 'find_resources over 100,000 resources',
  async run(stage) {
    const proxy = await federate.start(stage, { client: 'http', upstream: 'stdio', catalog });
    const client = await proxy.connect();
    expectDistinct(await listResources(client), catalog.upstreams * catalog.resources);
    const other = client.repeater(call(prefixedNames('up0')));
    await inLanes(1, times(500), other);

    let building = true;
    const [first, beside] = await Promise.all([
      elapsedMs(() => client.perform(findOne(0))).finally(() => (building = false)),
      latencies(1, () => building, other),
    ]);
    let turn = 0;
    const rare = await latencies(1, times(QUERIES), () => client.perform(findOne(++turn)));
    const common = await latencies(1, times(QUERIES), () => client.perform(find('quarterly billing notes', 'billing')));
    return [
      { name: 'First search, which builds the index', value: first, unit: 'ms' },
      { name: 'Slowest other request meanwhile', value: Math.max(...beside), unit: 'ms', atMost: 50 },
      { name: 'Search for one resource by name', value: median(rare), unit: 'ms', atMost: 20 },
      { name: 'Search for words that every resource has', value: median(common), unit: 'ms', atMost: 20 },
    ];
  },
};
