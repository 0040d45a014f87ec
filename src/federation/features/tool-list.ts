import { anyGlob } from '../../base/glob.js';
import type { Call, Client } from '../../protocol/call.js';
import type { ToolSearch } from '../../protocol/caller.js';
import { asObject, type JsonObject } from '../../protocol/json/json.js';
import { toolSearchFor } from '../access/profiles.js';
import { withDistinctSchemaIds } from '../catalog/output-schemas.js';
import { requireFirstPage } from '../catalog/pages.js';
import { bareEntry, hasPage, hostsApps, isMeantFor } from '../names/apps.js';
import { bareTools, listAll, type Listed } from '../routing/by-name.js';
import type { Registry } from '../servers/registry.js';
import { type BuiltInOptions, builtInTools, isSearchTool } from './built-in/built-in.js';
import { failingServersTool } from './built-in/failing-servers.js';
import { describeTools, findTools } from './built-in/find-tools.js';
import { demandsApproval } from './built-in/wrappers.js';
import { failingServers, withFailures } from './failures.js';
import { viaMeta } from './lists.js';

/** The servers' tools or, with `toolSearch`, those that stay listed, and then the proxy's own. */
export async function listTools(config: BuiltInOptions, registry: Registry, call: Call): Promise<JsonObject> {
  const { client, params } = call;
  requireFirstPage(params);
  const all = await listAll(registry, client, 'tools');
  const forModel = all.filter(({ item }) => isMeantFor('model', item.value));
  const search = toolSearchFor(config, client.caller);
  // A client that knows nothing of Apps would give the model the tools that are meant for pages.
  let shown = call.arrival && !hostsApps(client) ? forModel : all;
  if (search) shown = shown.filter(staysListed(search, client));
  const connections = registry.connectionsFor(client);
  const builtIn = builtInTools(config, client.caller);
  const entries = shown.map((listed) => forModelOf(listed, client)).filter((entry) => !!entry);
  const offered = builtIn
    .filter(({ name }) => isSearchTool(name) || !all.some((listed) => listed.name === name))
    .map((tool) =>
      tool === findTools.definition ? { ...tool, description: describeTools(forModel, connections) } : tool,
    );
  const spare = all.some(({ name }) => name === failingServersTool.definition.name)
    ? []
    : [failingServersTool.definition];
  const [first] = [...offered, ...spare];
  const isFailing = first && failingServers(connections).length > 0;
  entries.push(...(isFailing ? [withFailures(first, connections), ...offered.slice(1)] : offered));
  for (const listed of bareTools(all, client)) {
    const tool = forEra(listed, client);
    if (tool && !builtIn.some(({ name }) => name === listed.own)) entries.push(bareEntry(tool, listed.own));
  }
  return { tools: withDistinctSchemaIds(entries), _meta: viaMeta(registry, client) };
}

/** Beside what is pinned: a host shows a tool's page, and lets a page call a tool, only if it is listed. */
function staysListed(search: ToolSearch, client: Client): (tool: Listed) => boolean {
  const pins = anyGlob(typeof search === 'object' ? search.pin : []);
  return ({ name, own, item: { exposed, value } }) =>
    !isSearchTool(name) &&
    ([name, exposed, own].some(pins) ||
      demandsApproval(value) ||
      (hostsApps(client) && (hasPage(value) || !isMeantFor('model', value))));
}

/** Tasks are offered only where client and upstream share an era. */
function forEra({ connection, item, name }: Listed, client: Client): JsonObject | undefined {
  const value = name === item.value.name ? item.value : { ...item.value, name };
  if (value.execution === undefined || connection.handshake?.era === client.era) return value;
  return asObject(value.execution)?.taskSupport === 'required' ? undefined : { ...value, execution: undefined };
}

/** A client refuses a result that lacks the structured content of an `outputSchema`, as an outline does. */
function forModelOf(listed: Listed, client: Client): JsonObject | undefined {
  const { keptResults, server } = listed.connection.upstream;
  const tool = forEra(listed, client);
  const mayBeOutlined = tool?.outputSchema && keptResults.thresholdFor(server, client.caller) !== undefined;
  return mayBeOutlined ? { ...tool, outputSchema: undefined } : tool;
}
