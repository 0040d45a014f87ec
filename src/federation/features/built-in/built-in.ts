import type { Awaitable } from '../../../base/middleware.js';
import type { Config } from '../../../config/types.js';
import type { Call, Client } from '../../../protocol/call.js';
import type { Caller } from '../../../protocol/caller.js';
import { Code, RpcError } from '../../../protocol/errors.js';
import { asObject, type JsonObject } from '../../../protocol/json/json.js';
import type { Result } from '../../../protocol/results.js';
import { toolSearchFor } from '../../access/profiles.js';
import { RESULTS_URI } from '../../results/kept.js';
import { outlinesAny } from '../../results/size.js';
import type { Registry } from '../../servers/registry.js';
import { failingServersTool } from './failing-servers.js';
import { findResources } from './find-resources.js';
import { findTools } from './find-tools.js';
import { readResourceTool } from './read.js';
import { type BuiltInTool, textBlock } from './tool.js';
import { callAnyTool, callReadOnlyTool } from './wrappers.js';

export type BuiltInOptions = Pick<Config, 'resourceTools' | 'toolSearch' | 'largeResults' | 'servers'>;

const SEARCH_TOOLS = [findTools, callReadOnlyTool, callAnyTool];
const RESOURCE_TOOLS = [findResources, readResourceTool];
/** These give way to an unprefixed server's tools. */
const YIELDING_TOOLS = [...RESOURCE_TOOLS, failingServersTool];
// The client acts on these, not its model.
const FOR_THE_CLIENT: number[] = [Code.urlElicitationRequired, Code.missingCapability];

const named = (tools: BuiltInTool[], name: unknown): BuiltInTool | undefined =>
  tools.find(({ definition }) => definition.name === name);

export const isSearchTool = (name: string): boolean => named(SEARCH_TOOLS, name) !== undefined;

export function builtInTools(options: BuiltInOptions, caller: Caller): BuiltInTool['definition'][] {
  const tools = [...(toolSearchFor(options, caller) ? SEARCH_TOOLS : []), ...resourceToolsFor(options, caller)];
  return tools.map(({ definition }) => definition);
}

/** An outline is of use only with `read_resource`. */
function resourceToolsFor(options: BuiltInOptions, caller: Caller): BuiltInTool[] {
  return options.resourceTools ? RESOURCE_TOOLS : outlinesAny(options, caller) ? [readResourceTool] : [];
}

/** Whether a call of `read_resource` for `uri` is the proxy's to answer. */
export async function isOwnRead(
  options: BuiltInOptions,
  registry: Registry,
  client: Client,
  uri: string,
): Promise<boolean> {
  if (uri.startsWith(RESULTS_URI) && outlinesAny(options, client.caller)) return true;
  return options.resourceTools && !(await isTaken(registry, client, readResourceTool.definition.name));
}

/** Answers a call of a built-in tool, and leaves any other to `forward`. */
export function callBuiltInOr(
  options: BuiltInOptions,
  registry: Registry,
  call: Call,
  forward: () => Awaitable<Result>,
): Awaitable<Result> {
  // Inside a wrapper these names are a server's, so that one wrapper cannot be called through the other.
  const searchTool =
    !call.wrapper && toolSearchFor(options, call.client.caller) && named(SEARCH_TOOLS, call.params.name);
  if (searchTool) return run(searchTool, registry, call);
  const known = named(YIELDING_TOOLS, call.params.name);
  // A client that lists once keeps `failing_servers` after the failure is over.
  const tool = known && [failingServersTool, ...resourceToolsFor(options, call.client.caller)].includes(known) && known;
  if (!tool) return forward();
  return call.cancellation
    .race(isTaken(registry, call.client, tool.definition.name))
    .then((taken) => (taken ? forward() : run(tool, registry, call)));
}

/** An unprefixed upstream keeps its own names. */
async function isTaken(registry: Registry, client: Client, name: string): Promise<boolean> {
  const pool = registry.find('', client.caller);
  if (!pool?.upstream.access.named(client.caller, 'tools', name)) return false;
  const tools = pool.listedFor(client).catalog.list('tools');
  await tools.usable();
  return tools.byExposed(name) !== undefined;
}

function run(tool: BuiltInTool, registry: Registry, call: Call): Promise<JsonObject> {
  return tool.run(registry, call, asObject(call.params.arguments) ?? {}).catch(asToolError);
}

export function asToolError(error: unknown): JsonObject {
  if (!(error instanceof RpcError) || FOR_THE_CLIENT.includes(error.code)) throw error;
  return { content: [textBlock(error.message)], isError: true };
}
