import { excerpt } from '../../protocol/errors.js';
import { asObject, asString, type JsonObject } from '../../protocol/json/json.js';
import { PRODUCT } from '../../protocol/vocabulary.js';
import type { UpstreamConnection } from '../servers/connection.js';

const MAX_CAUSE_LENGTH = 300;
const [NAMES_IN_TITLE, MAX_NAME_LENGTH] = [3, 30];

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

/**
 * Puts the failures on a tool: in its description, since some clients show the model no instructions, and in its
 * title, which is for the person.
 */
export function withFailures(tool: JsonObject, connections: UpstreamConnection[]): JsonObject {
  const names = failingServers(connections).map(([name]) => excerpt(name, MAX_NAME_LENGTH));
  const more = names.length > NAMES_IN_TITLE ? ` and ${names.length - NAMES_IN_TITLE} more` : '';
  const notice = `Failing: ${names.slice(0, NAMES_IN_TITLE).join(', ')}${more}. Run ${PRODUCT.name}`;
  const title = tool.title === undefined ? notice : `${asString(tool.title)} (${notice})`;
  const description = `${asString(tool.description)}\n\n${describeFailures(connections)}`;
  return { ...tool, title, description, annotations: { ...asObject(tool.annotations), title } };
}
