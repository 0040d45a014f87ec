import { throughput } from '../client/load.js';
import type { Work } from '../client/session.js';
import { cachedRead, onceCached, query, uncachedRead } from '../client/work.js';
import type { Entrant, Rate, Row, Target } from '../contest.js';
import { cpuMicros } from '../processes.js';
import { CACHED_TOOL, SAMPLES } from '../servers/content.js';

export const CONNECTIONS = 32;
/** For messages of 64 KiB and more, where 32 at once would only lengthen the queue. */
export const FEW_CONNECTIONS = 8;

type SampleName = keyof typeof SAMPLES;

const DESCRIPTIONS: Record<SampleName, string> = {
  '1k': '1 KiB read',
  '1m': '1 MiB read',
  'blob-1k': '1 KiB blob',
  'blob-1m': '1 MiB blob',
  'unicode-1k': '1 KiB of non-ASCII text',
  'unicode-1m': '1 MiB of non-ASCII text',
  'escaped-1m': '1 MiB of quotes, line ends and accents',
  parts: 'read of 1,000 small contents',
  'long-uri': 'read of a 4,000-character URI',
};

export function rateRow(
  id: string,
  title: string,
  workFor: (entrant: Entrant) => Work | Promise<Work>,
  targets: Target[] = [{ against: 'peers', atLeast: 2 }],
  lanes = CONNECTIONS,
): Row {
  return {
    id,
    title,
    unit: 'req/s',
    targets,
    async prepare(entrant) {
      const task = entrant.session.repeater(await workFor(entrant));
      return (seconds) => rateOf(entrant.program.pid, lanes, seconds, task);
    },
  };
}

export async function rateOf(pid: number, lanes: number, seconds: number, task: () => Promise<unknown>): Promise<Rate> {
  let requests = 0;
  const [cpuBefore, loopBefore] = [cpuMicros(pid), performance.eventLoopUtilization()];
  const value = await throughput(lanes, seconds, () => (requests++, task()));
  const generatorBusy = performance.eventLoopUtilization(loopBefore).utilization;
  const used = (cpuMicros(pid) ?? NaN) - (cpuBefore ?? NaN);
  return { value, cpuMicros: used > 0 ? used / requests : undefined, generatorBusy };
}

export const lanesFor = (sample: SampleName): number =>
  sample.endsWith('1m') || sample === 'parts' ? FEW_CONNECTIONS : CONNECTIONS;

export function cachedRow(sample: SampleName, targets?: Target[]): Row {
  const work = ({ session, names }: Entrant): Promise<Work> => cachedRead(session, names, SAMPLES[sample]);
  return rateRow(`cached-${sample}`, `Cached ${DESCRIPTIONS[sample]}`, work, targets, lanesFor(sample));
}

export function cachedCallRow(targets?: Target[]): Row {
  const work = ({ session, names }: Entrant): Promise<Work> => onceCached(session, query(names, CACHED_TOOL));
  return rateRow('cached-call', 'Cached tool call with a 1 KiB result', work, targets);
}

export function uncachedRow(sample: SampleName, targets?: Target[]): Row {
  const work = ({ names }: Entrant): Work => uncachedRead(names, SAMPLES[sample]);
  return rateRow(`read-${sample}`, `Uncached ${DESCRIPTIONS[sample]}`, work, targets, lanesFor(sample));
}
