import { WrongAnswer } from '../client/session.js';
import type { Stage } from '../contenders/contender.js';
import type { Figure } from '../report/results.js';
import { KiB } from '../servers/content.js';
import { median } from '../stats.js';
import type { Subjects } from './subjects.js';
import { type Link, openProxy } from './window.js';

const ORDERS = 'SELECT o.id, name, country, total FROM orders o JOIN customers c ON c.id = customer_id ORDER BY 1';
const SMALL = { name: 'memory__search_nodes', arguments: { query: 'service-42' } };
const SMALL_CALLS = 300;

/** A name for the row, a call, and something far into its result. */
const largeCalls = (path: string): [string, string, object, string][] => [
  ['5,000 rows', 'postgres__query', { sql: `${ORDERS} LIMIT 5000` }, '4321'],
  ['100 tables', 'dbhub__search_objects', { object_type: 'table', detail_level: 'full', limit: 100 }, 'ledger_17'],
  ['1,000 rows', 'dbhub__execute_sql', { sql: 'SELECT * FROM customers ORDER BY id' }, 'Customer 987'],
  ['A diff of 19 commits', 'git__git_diff', { path, source: 'HEAD~19', target: 'HEAD' }, 'part-17/module-3.js'],
];

const ask = async ({ client }: Link, name: string, args: object): Promise<string> =>
  JSON.stringify(await client.request('tools/call', { name, arguments: args }));

/** The bytes of real servers' results with and without `largeResults`, and what it costs a small result. */
export async function largeResults(subjects: Subjects, repository: string, stage: Stage): Promise<Figure[]> {
  const home = await subjects.usedHome(stage);
  const plain = await openProxy(stage, subjects.file, home);
  const outlining = await openProxy(stage, subjects.fileWith({ largeResults: true }), home);
  const figures: Figure[] = [];
  for (const [label, tool, args, wanted] of largeCalls(repository)) {
    const [whole, outline] = [await ask(plain, tool, args), await ask(outlining, tool, args)];
    const uri = /mcp-federate:\/\/results\/[\w-]+/.exec(outline)?.[0];
    if (!uri) throw new WrongAnswer(`${tool} was not outlined: ${outline.slice(0, 300)}`);
    const found = await ask(outlining, 'read_resource', { uri, find: wanted });
    if (!found.includes(wanted) || found.includes('No match')) {
      throw new WrongAnswer(`${tool}: ${wanted} was not found`);
    }
    for (const [what, text] of Object.entries({ whole, outline, 'one find': found })) {
      figures.push({ name: `${label}: ${what}`, value: Buffer.byteLength(text) / KiB, unit: 'KiB' });
    }
  }
  const times: number[][] = [[], []];
  for (let at = 0; at < 2 * SMALL_CALLS; at++) {
    const start = performance.now();
    await (at % 2 === 0 ? plain : outlining).client.request('tools/call', SMALL);
    times[at % 2]!.push(performance.now() - start);
  }
  const cost = median(times[1]!) / median(times[0]!);
  return [...figures, subjects.ratio('A small result, over the option off', cost, { atMost: 1.1 })];
}
