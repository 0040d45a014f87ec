import type { Target } from './contest.js';
import type { Cell, Comparison, Ratio } from './report/results.js';

type Measured = Omit<Comparison, 'ratios'>;

const subjectOf = (row?: Measured): Cell | undefined => row?.cells.find((cell) => cell.role === 'subject');

function rivalIn(row: Measured, { against }: Target, earlier: Measured[]): Pick<Cell, 'name' | 'median'> | undefined {
  if (typeof against === 'string') {
    const peers = row.cells
      .filter((cell) => cell.role === 'peer' && cell.median !== undefined)
      .filter((cell) => against === 'peers' || cell.runtime === 'node')
      .sort((a, b) => a.median! - b.median!);
    return peers.at(row.unit === 'req/s' ? -1 : 0);
  }
  if ('role' in against) return row.cells.find((cell) => cell.name === against.name);
  const other = earlier.find(({ id, era }) => id === against.id && era === row.era);
  return { name: against.id, median: subjectOf(other)?.median };
}

export function ratioOf(row: Measured, target: Target, earlier: Measured[]): Ratio {
  const { above, atLeast, atMost } = target;
  const rival = rivalIn(row, target, earlier);
  const base = above ? row.cells.find((cell) => cell.name === above.name)?.median : 0;
  const [ours, theirs] = [subjectOf(row)?.median, rival?.median];
  const known = ours !== undefined && theirs !== undefined && base !== undefined;
  return {
    against: `${rival?.name ?? 'peers'}${above ? ' (added)' : ''}`,
    value: known ? (ours - base) / (theirs - base) : undefined,
    atLeast,
    atMost,
  };
}
