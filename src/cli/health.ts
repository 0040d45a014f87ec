// What `check`, `list` and `status` say about a server that is not well.
import type { UpstreamStatus } from '../admin/status.js';
import { styled } from './output.js';
import type { Column } from './table.js';

const STDERR_LINES = 12;

export function isServing({ state }: UpstreamStatus): boolean {
  return state === 'up' || state === 'idle';
}

export function isWell(upstream: UpstreamStatus): boolean {
  return isServing(upstream) && upstream.problems.length === 0;
}

export const SERVER_COLUMNS: Column<UpstreamStatus>[] = [
  { title: 'SERVER', cell: ({ name }) => name },
  {
    title: 'STATE',
    cell: (upstream) => ({
      text: upstream.state,
      style: isWell(upstream) ? 'green' : isServing(upstream) || upstream.state === 'starting' ? 'yellow' : 'red',
    }),
  },
];

export function complaints(upstream: UpstreamStatus): string[] {
  const { state, lastError, problems } = upstream;
  if (isServing(upstream)) return problems;
  const cause = { starting: 'it is still starting', hung: 'it has stopped answering' }[state as string] ?? lastError;
  return [cause ?? `it is ${state}`, ...problems];
}

/** What to try, where the error does not say so itself. */
export function remedy(upstream: UpstreamStatus): string | undefined {
  const { name, state, transport, lastError = '' } = upstream;
  if (isServing(upstream) || state === 'starting' || /\. [A-Z]/.test(lastError)) return undefined;
  if (state === 'needs-login') return `Run "mcp-federate login ${name}", or give it a token in "headers"`;
  if (lastError.includes('startupTimeout')) {
    // A server that the era probe has silenced looks just like a slow one.
    return 'If it is only slow to start, raise its "startupTimeout". If other clients reach it at once, set "protocol": "legacy"';
  }
  if (transport === 'stdio') return 'Run its command by hand. Variables that it needs must be in its "env"';
  return transport === 'unusable' ? undefined : 'Check its "url", and that the server is running';
}

/** A paragraph for each server that is not well. */
export function describeTroubles(upstreams: UpstreamStatus[]): string[] {
  return upstreams
    .filter((upstream) => !isWell(upstream))
    .flatMap((upstream) => {
      const advice = remedy(upstream);
      // A server that fails at start-up says the same on every attempt.
      const output = isServing(upstream) ? [] : [...new Set(upstream.stderr.slice(-STDERR_LINES))];
      return [
        '',
        styled(isServing(upstream) ? 'yellow' : 'red', upstream.name),
        ...complaints(upstream).map((complaint) => styled(undefined, `  ${complaint}`)),
        ...output.map((line) => styled('dim', `  | ${line}`)),
        ...(advice ? [styled(undefined, `  ${advice}`)] : []),
      ];
    });
}
