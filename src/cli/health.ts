// What `check`, `list` and `status` say about a server that is not well.
import { conditionOf } from '../admin/health-text.js';
import type { UpstreamStatus } from '../admin/status.js';
import { lastLines } from '../base/program-output.js';
import { type Style, styled } from './output.js';
import type { Column } from './table.js';

export function isServing({ state }: UpstreamStatus): boolean {
  return state === 'up' || state === 'idle';
}

export function isWell(upstream: UpstreamStatus): boolean {
  return complaints(upstream).length === 0;
}

/** A server that is starting for the first time is not well yet, but has no problem. */
export function hasProblem(upstream: UpstreamStatus): boolean {
  return !isWell(upstream) && (upstream.state !== 'starting' || upstream.health !== 'healthy');
}

function colourOf(upstream: UpstreamStatus): 'green' | 'yellow' | 'red' {
  if (isWell(upstream)) return 'green';
  return upstream.health !== 'failing' && (isServing(upstream) || upstream.state === 'starting') ? 'yellow' : 'red';
}

export const SERVER_COLUMNS: Column<UpstreamStatus>[] = [
  { title: 'SERVER', cell: ({ name }) => name },
  { title: 'STATE', cell: (upstream) => ({ text: conditionOf(upstream), style: colourOf(upstream) }) },
];

/** A proxy of an earlier release reports none. */
const symptomsOf = ({ symptoms = [] }: Partial<UpstreamStatus>): string[] => symptoms;

export function complaints(upstream: UpstreamStatus): string[] {
  const { state, lastError } = upstream;
  const problems = [...symptomsOf(upstream), ...upstream.problems];
  if (isServing(upstream)) return problems;
  const cause = { starting: 'it is still starting', hung: 'it has stopped answering' }[state as string] ?? lastError;
  return [cause ?? `it is ${state}`, ...problems];
}

/** A paragraph for each server that is not well. */
export function describeTroubles(upstreams: UpstreamStatus[]): string[] {
  return upstreams
    .filter((upstream) => !isWell(upstream))
    .flatMap((upstream) => {
      const output = isServing(upstream) && symptomsOf(upstream).length === 0 ? [] : lastLines(upstream.stderr);
      return [
        ...describeParagraph(colourOf(upstream), upstream.name, complaints(upstream)),
        ...describeOutput(output),
        ...(upstream.remedy ? [styled(undefined, `  ${upstream.remedy}`)] : []),
      ];
    });
}

export function describeParagraph(style: Style, heading: string, lines: readonly string[]): string[] {
  return ['', styled(style, heading), ...lines.map((line) => styled(undefined, `  ${line}`))];
}

export const describeOutput = (stderr: string[]): string[] => stderr.map((line) => styled('dim', `  | ${line}`));

export function describeRejection(error: string): string[] {
  return describeParagraph(
    'red',
    'The edited config was refused, and the one before it still runs:',
    error.split('\n'),
  );
}
