import { elapsedMs } from '../client/load.js';
import type { Tool } from '../client/wire.js';
import type { Stage } from '../contenders/contender.js';
import type { Pace } from '../contest.js';
import { node, Program } from '../processes.js';
import type { Figure } from '../report/results.js';
import { Scope } from '../scope.js';
import { KiB } from '../servers/content.js';
import { median } from '../stats.js';
import type { ProxiedListing, Subjects } from './subjects.js';

/** The short starts vary more than the long ones, and cost little. */
export const SHORT_STARTS_A_ROUND = 5;

const medianMs = (listings: { ms: number }[]): number => median(listings.map(({ ms }) => ms));
const mostMissing = (listings: ProxiedListing[]): number => Math.max(...listings.map((one) => one.missingAtFirst));

export const bareNodeMs = ({ scope }: Stage): Promise<number> =>
  elapsedMs(() => new Program(scope, node('--eval', '')).ended);

const withSavedCatalog = (subjects: Subjects, stage: Stage): Promise<ProxiedListing> =>
  Scope.run(async (scope) => subjects.openWindow({ ...stage, scope }, await subjects.usedHome(stage)));

export async function toolList(subjects: Subjects, stage: Stage, { rounds }: Pace): Promise<Figure[]> {
  const [bare, direct]: [number[], number[]] = [[], []];
  const [first, saved]: [ProxiedListing[], ProxiedListing[]] = [[], []];
  // The untimed first start reads the servers' files from disk, which would count against the direct side alone.
  const tools = await subjects.tools();
  for (let round = 0; round < rounds; round++) {
    direct.push((await subjects.listDirectly()).ms);
    first.push(await subjects.listFirstTime(stage));
    for (let start = 0; start < SHORT_STARTS_A_ROUND; start++) {
      bare.push(await bareNodeMs(stage));
      saved.push(await withSavedCatalog(subjects, stage));
    }
  }
  const complete = subjects.target({ atMost: 0 });
  return [
    { name: 'Tools', value: tools.length, unit: '' },
    { name: 'Bare Node', value: median(bare), unit: 'ms' },
    { name: 'Direct', value: median(direct), unit: 'ms' },
    { name: 'Nothing saved', value: medianMs(first), unit: 'ms' },
    subjects.ratio('Nothing saved, over direct', medianMs(first) / median(direct), { atMost: 1.05 }),
    { name: 'Nothing saved: tools missing from the first list', value: mostMissing(first), unit: '', ...complete },
    { name: 'Saved catalog', value: medianMs(saved), unit: 'ms' },
    subjects.ratio('Saved catalog, over bare Node', medianMs(saved) / median(bare), { atMost: 3 }),
    subjects.ratio('Direct, over saved catalog', median(direct) / medianMs(saved), { atLeast: 25 }),
    { name: 'Saved catalog: tools missing from the first list', value: mostMissing(saved), unit: '', ...complete },
  ];
}

/** A window in a known folder, with and without one more server that never answers. */
export async function besideHangingServer(subjects: Subjects, stage: Stage, { rounds }: Pace): Promise<Figure[]> {
  const { file } = subjects.variant({ hanging: node('--eval', 'process.stdin.resume()') });
  const home = await subjects.usedHome(stage);
  const open = (config: string): Promise<ProxiedListing> =>
    Scope.run((scope) => subjects.openEqualWindow({ ...stage, scope }, home, config));
  const first = await open(file);
  const [without, beside]: [ProxiedListing[], ProxiedListing[]] = [[], []];
  for (let start = 0; start < rounds * SHORT_STARTS_A_ROUND; start++) {
    without.push(await open(subjects.file));
    beside.push(await open(file));
  }
  return [
    { name: 'The first window that meets it', value: first.ms, unit: 'ms' },
    { name: 'Later windows', value: medianMs(beside), unit: 'ms' },
    { name: 'Without it', value: medianMs(without), unit: 'ms' },
    subjects.ratio('With it, over without', medianMs(beside) / medianMs(without), { atMost: 1.2 }),
  ];
}

export async function definitions(subjects: Subjects, stage: Stage): Promise<Figure[]> {
  const size = (tools: Tool[]): number => Buffer.byteLength(JSON.stringify(tools)) / KiB;
  const direct = size((await subjects.tools()).map(({ tool }) => tool));
  const proxied = size((await withSavedCatalog(subjects, stage)).tools);
  return [
    { name: 'Direct', value: direct, unit: 'KiB' },
    { name: 'Proxied', value: proxied, unit: 'KiB' },
    subjects.ratio('Proxied, over direct', proxied / direct, {}),
  ];
}
