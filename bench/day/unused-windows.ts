import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import pidtree from 'pidtree';
import type { Stage } from '../contenders/contender.js';
import type { Pace } from '../contest.js';
import { node, Program, residentMiB } from '../processes.js';
import type { Figure } from '../report/results.js';
import { Scope } from '../scope.js';
import type { Subjects } from './subjects.js';
import { eachDirect, listAll, type Link } from './window.js';

const WINDOWS = 5;
/** Long enough for a server that is started in the background to show. */
const REST_MS = 2000;
const UNUSED_SECONDS = 30;
/** From this age on, saved lists may make the proxy start a server to check them. */
const FRESH_SECONDS = 600;

interface Footprint {
  processes: number;
  resident: number;
  proportional: number;
}

/** Linux's PSS, in which a page that n processes share counts an nth for each. 0 where there is none. */
async function proportionalMiB(pid: number): Promise<number> {
  const summary = await readFile(`/proc/${pid}/smaps_rollup`, 'utf8').catch(() => '');
  return Number(/^Pss:\s+(\d+)/m.exec(summary)?.[1] ?? 0) / 1024;
}

const footprintOf = (openWindow: (scope: Scope) => Promise<Pick<Link, 'pid'>[]>): Promise<Footprint> =>
  Scope.run(async (scope) => {
    const links: Pick<Link, 'pid'>[] = [];
    for (let window = 0; window < WINDOWS; window++) links.push(...(await openWindow(scope)));
    await sleep(REST_MS);
    const pids: number[] = [];
    for (const { pid } of links) if (pid) pids.push(...(await pidtree(pid, { root: true })));
    const total = async (of: (pid: number) => Promise<number>): Promise<number> =>
      (await Promise.all(pids.map(of))).reduce((sum, one) => sum + one, 0);
    return { processes: pids.length, proportional: await total(proportionalMiB), resident: await total(residentMiB) };
  });

/** Without a proxy the era plays no part, so the 90 servers are started once for both. */
const directFootprints = new WeakMap<Subjects, Footprint>();

export async function unusedWindows(subjects: Subjects, stage: Stage): Promise<Figure[]> {
  const direct =
    directFootprints.get(subjects) ??
    (await footprintOf((scope) => eachDirect(scope, subjects.config.servers, listAll)));
  directFootprints.set(subjects, direct);
  const home = await subjects.usedHome(stage);
  const proxied = await footprintOf(async (scope) => [await subjects.openWindow({ ...stage, scope }, home)]);
  const bare = await footprintOf(async (scope) => [new Program(scope, node('--eval', 'process.stdin.resume()'))]);
  const overBare = (proxied.resident - bare.resident) / WINDOWS;

  const memory = (name: string, measure: 'resident' | 'proportional'): Figure[] => [
    { name: `${name}, direct`, value: direct[measure], unit: 'MiB' },
    { name: `${name}, proxied`, value: proxied[measure], unit: 'MiB' },
    subjects.ratio(`${name}: direct, over proxied`, direct[measure] / proxied[measure], { atLeast: 30 }),
  ];
  return [
    { name: 'Processes, direct', value: direct.processes, unit: '' },
    { name: 'Processes, proxied', value: proxied.processes, unit: '', ...subjects.target({ atMost: WINDOWS }) },
    ...memory('RSS', 'resident'),
    {
      name: "A proxy's RSS over bare Node's",
      value: overBare,
      unit: 'MiB',
      onlyMarked: true,
      ...subjects.target({ atMost: 18 }),
    },
    ...(proxied.proportional > 0 ? memory('PSS', 'proportional') : []),
  ];
}

/** The servers that a proxy starts while nobody uses its window, with lists that were saved just before. */
export async function unusedStarts(subjects: Subjects, stage: Stage, pace: Pace): Promise<Figure[]> {
  const seconds = pace.seconds || UNUSED_SECONDS;
  const first = await subjects.listFirstTime(stage);
  const unseen = subjects.config.servers.find(({ name }) => !first.started.includes(name));
  if (unseen) {
    throw new Error(`the log shows no start of ${unseen.name} in the first window, so starts cannot be counted`);
  }
  const { started } = await subjects.openEqualWindow(stage, await subjects.usedHome(stage));
  await sleep(seconds * 1000);
  const most = Math.max(0, ...started.map((name) => started.filter((other) => other === name).length));
  const names = started.length > 0 ? `: ${[...new Set(started)].join(', ')}` : '';
  return [
    {
      name: `Starts in ${seconds} s${names}`,
      value: started.length,
      unit: '',
      ...(seconds < FRESH_SECONDS && { atMost: 0 }),
    },
    { name: 'Most starts of one server', value: most, unit: '', atMost: 1 },
  ];
}
