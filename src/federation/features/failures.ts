import { excerpt } from '../../protocol/errors.js';
import { asString, type JsonObject } from '../../protocol/json/json.js';
import type { UpstreamConnection } from '../servers/connection.js';

const MAX_CAUSE_LENGTH = 300;

export const FAILURES_HEADING =
  'These servers are failing, so their tools and resources may be missing. Tell the user if you need them:';

export function failingServers(connections: UpstreamConnection[]): [name: string, cause: string][] {
  return connections.flatMap((connection) => {
    const { state, lastError = `it is ${state}` } = connection.status();
    return state === 'down' || state === 'needs-login'
      ? [[connection.upstream.name, excerpt(lastError, MAX_CAUSE_LENGTH)]]
      : [];
  });
}

/** Tells the model which servers are failing and why, so that it can say so rather than miss their tools. */
export function describeFailures(connections: UpstreamConnection[]): string | undefined {
  const lines = failingServers(connections).map(([name, cause]) => `- ${name}: ${cause}`);
  return lines.length > 0 ? [FAILURES_HEADING, ...lines].join('\n') : undefined;
}

/** Some clients show the model no instructions, so the description of the first built-in tool says it too. */
export function withFailures([first, ...rest]: JsonObject[], failures: string | undefined): JsonObject[] {
  if (!first) return [];
  return [failures ? { ...first, description: `${asString(first.description)}\n\n${failures}` } : first, ...rest];
}
