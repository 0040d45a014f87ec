import { type JsonObject, stringify } from '../../../protocol/json/json.js';
import { BuiltIn } from '../../../protocol/vocabulary.js';
import type { Listed } from '../../routing/by-name.js';
import type { UpstreamConnection } from '../../servers/connection.js';
import { failingServers } from '../failures.js';
import type { ToolMatch } from '../search/tools.js';
import { signatureOf } from './signature.js';
import { type BuiltInTool, type CountSchema, optionalCount, optionalText, textBlock, unsearched } from './tool.js';
import { demandsApproval } from './wrappers.js';

/** Beyond this, each prefix is written only once. */
const MAX_PLAIN_NAMES_LENGTH = 2000;
const LIMIT: CountSchema = { type: 'integer', minimum: 1, maximum: 50, default: 5 };
const DESCRIPTION =
  'Finds tools by what they do, and returns the arguments of each. Given exact names, it returns full descriptions ' +
  'and schemas, with what "…" leaves out. Run a match with call_read_only_tool if it is "readOnly", or else with call_tool.';

export const findTools: BuiltInTool = {
  definition: {
    name: BuiltIn.findTools,
    description: DESCRIPTION,
    inputSchema: {
      type: 'object',
      properties: { query: { type: 'string', description: 'What you want to do, or tool names.' }, limit: LIMIT },
      required: ['query'],
    },
    annotations: { readOnlyHint: true, openWorldHint: false },
  },

  async run(registry, { client, cancellation }, args) {
    const [query, limit] = [optionalText(args, 'query'), optionalCount(args, 'limit', LIMIT)];
    const { searchTools } = await import('../search/tools.js');
    const matches = await cancellation.race(searchTools(registry, client, query, limit));
    const notes = [
      matches.length === 0 && "Nothing matches. Try other words, or a name from this tool's description.",
      unsearched(registry.connectionsFor(client), 'tools'),
    ];
    const note = notes.filter(Boolean).join(' ') || undefined;
    return { content: [textBlock(stringify({ matches: matches.map(describe), note }))] };
  },
};

function describe({ name, named, item, connection }: ToolMatch): JsonObject {
  const { title, description, inputSchema, outputSchema, annotations } = item.value;
  return {
    name,
    ...(named ? { title, description, inputSchema, outputSchema, annotations } : signatureOf(item.value)),
    readOnly: connection.upstream.isReadOnly(item.own, item) || undefined,
    callDirectly: demandsApproval(item.value) || undefined,
  };
}

/** The description of `find_tools` for a client that may use these. A model searches only for what it knows to exist. */
export function describeTools(tools: Listed[], connections: UpstreamConnection[]): string {
  // Clients cut a long description short, so the servers come before the tools.
  const failing = failingServers(connections).map(([name]) => name);
  const servers = new Set([...tools.map(({ connection }) => connection.upstream.name), ...failing]);
  const names = [...servers].map((name) => (failing.includes(name) ? `${name} (failing)` : name));
  const start = names.length > 0 ? `${DESCRIPTION}\nThe servers: ${names.join(', ')}` : DESCRIPTION;
  const plain = tools.map(({ name }) => name).join(' ');
  if (plain.length <= MAX_PLAIN_NAMES_LENGTH) return `${start}\nThe tools: ${plain || 'none'}`;
  const byLead = new Map<string, string[]>();
  for (const { name, connection } of tools) {
    const lead = name.startsWith(connection.upstream.names.lead) ? connection.upstream.names.lead : '';
    if (!byLead.has(lead)) byLead.set(lead, []);
    byLead.get(lead)?.push(name.slice(lead.length));
  }
  const lines = Array.from(byLead, ([lead, names]) => (lead ? `${lead}{${names.join(' ')}}` : names.join(' ')));
  return `${start}\nThe tools, where a__{b c} stands for a__b and a__c:\n${lines.join('\n')}`;
}
