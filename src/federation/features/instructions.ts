import { percentDecoded } from '../../base/uri-tree.js';
import type { Client } from '../../protocol/call.js';
import { Code, excerpt, RpcError } from '../../protocol/errors.js';
import type { JsonObject } from '../../protocol/json/json.js';
import { OWN_SCHEME } from '../../protocol/vocabulary.js';
import type { UpstreamConnection } from '../servers/connection.js';
import type { Registry } from '../servers/registry.js';
import { describeFailures, failingServers, FAILURES_HEADING } from './failures.js';

/** Claude Code shows the model only this much of a server's instructions. */
const SHOWN_LENGTH = 2048;
/** What the failing servers may take of the index if the others need the rest. */
const FAILURES_SHARE = 1 / 3;
const MAX_SUMMARY_LENGTH = 300;
const URI = `${OWN_SCHEME}instructions`;

type IndexLine = [name: string, text: string];

const textOf = ({ handshake }: UpstreamConnection): string =>
  handshake?.instructions?.trim() ? handshake.instructions : '';

/** All servers' instructions, each under its name. If a client may cut them short, an index comes first. */
export function mergeInstructions(connections: UpstreamConnection[], hasReadTool: boolean): string | undefined {
  const whole = joined(connections);
  const [only] = connections;
  if (whole.length <= SHOWN_LENGTH || (only && whole === textOf(only))) return whole || undefined;
  const failing = failingServers(connections);
  const speaking = connections.filter(textOf);
  const summaries = speaking.map((each): IndexLine => [each.upstream.name, summaryOf(textOf(each))]);
  const how = hasReadTool ? 'call read_resource with' : 'read the resource';
  const heading = `These servers have instructions. Before you use one, ${how} ${URI}/NAME for the rest, unless it follows below:`;

  const left = SHOWN_LENGTH - fitted(heading, summaries, SHOWN_LENGTH).length - 2;
  const failures = fitted(FAILURES_HEADING, failing, Math.max(left, SHOWN_LENGTH * FAILURES_SHARE));
  const index = fitted(heading, summaries, SHOWN_LENGTH - failures.length - 2);
  const rest = failures === describeFailures(connections) ? speaking.map(section).join('\n\n') : whole;
  return [failures, index, rest].filter(Boolean).join('\n\n');
}

/** Answers a read of the URIs that the index names. */
export function readInstructions(registry: Registry, client: Client, uri: string): JsonObject | undefined {
  const connections = registry.connectionsFor(client);
  const named = connections.find(({ upstream }) => percentDecoded(uri) === percentDecoded(`${URI}/${upstream.name}`));
  if (named || uri === URI) {
    return { contents: [{ uri, mimeType: 'text/markdown', text: named ? section(named) : joined(connections) }] };
  }
  // The unprefixed server may be another proxy.
  if (registry.find('', client.caller)) return undefined;
  const names = connections.filter(textOf).map(({ upstream }) => upstream.name);
  throw new RpcError(Code.resourceNotFound, `${excerpt(uri)} names no server. Use one of: ${names.join(', ')}`, {
    uri,
  });
}

function joined(connections: UpstreamConnection[]): string {
  const alone = connections.length === 1 && !connections[0]?.upstream.names.prefix;
  const sections = connections.filter(textOf).map(alone ? textOf : section);
  return [describeFailures(connections), ...sections].filter(Boolean).join('\n\n');
}

function section(connection: UpstreamConnection): string {
  const { name, names } = connection.upstream;
  const naming = names.prefix && ` (its names begin with ${names.lead}, its URIs with ${names.qualifyUri('')})`;
  return `# ${name}${naming}\n\n${textOf(connection)}`;
}

/** A heading says little that the server's name does not, so it counts only where there is nothing else. */
function summaryOf(text: string): string {
  const prose = text.replace(/^#+ .*$/gm, '').trim() || text.trim();
  const [sentence = ''] = prose
    .slice(0, 2 * MAX_SUMMARY_LENGTH)
    .split(/(?<=[.!?])\s|(?<=[。！？])|\n\s*(?:\n|[-*] )/, 1);
  return sentence.replace(/\s+/g, ' ').trim();
}

/** A list of at most `room` characters. The longest texts are shortened first, and names are left out last. */
function fitted(heading: string, lines: IndexLine[], room: number): string {
  if (lines.length === 0) return '';
  for (let length = MAX_SUMMARY_LENGTH + 1; length > 1; length -= Math.ceil(length / 20)) {
    const list = [heading, ...lines.map(([name, text]) => `- ${name}: ${shortened(text, length)}`)].join('\n');
    if (list.length <= room) return list;
  }
  const names = `${heading}\n${lines.map(([name]) => name).join(', ')}`;
  if (names.length <= room) return names;
  const more = `, and more: see ${URI}`;
  return names.slice(0, names.lastIndexOf(', ', room - more.length)) + more;
}

function shortened(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).replace(/[\s\ud800-\udbff]$/, '')}…` : text;
}
