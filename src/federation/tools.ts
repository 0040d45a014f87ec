import { outcomeUnknown } from '../cache/policy.js';
import type { Call } from '../protocol/call.js';
import { requireString } from '../protocol/errors.js';
import { asObject, type JsonObject } from '../protocol/json.js';
import { mirrorArguments } from '../protocol/mirrored-headers.js';
import type { Branch } from './branch.js';
import { routeName } from './name-routing.js';
import { relay } from './relay.js';
import type { Roster } from './roster.js';
import type { Tasks } from './tasks.js';

/** Ends a write. `unknown` says that it may still land. */
export type EndWrite = (unknown: boolean) => Promise<void> | undefined;

export async function callTool(roster: Roster, tasks: Tasks, call: Call): Promise<JsonObject> {
  const routing = routeName(roster, call.client, 'tools', requireString(call.params, 'name'));
  const { branch, own, item } = routing instanceof Promise ? await call.cancellation.race(routing) : routing;
  const headers = item?.mirrored && mirrorArguments(item.mirrored, call.params.arguments, call.headers);
  const readOnly = asObject(item?.value.annotations)?.readOnlyHint === true || branch.member.readOnlyTool(own);
  const endWrite = readOnly ? undefined : await beginWrite(branch);
  let result: JsonObject;
  try {
    result = await relay(branch, { ...call.params, name: own }, call, headers);
  } catch (error) {
    await endWrite?.(outcomeUnknown(error));
    throw error;
  }
  if (!tasks.adopt(result, branch, call, endWrite)) await endWrite?.(false);
  return result;
}

async function beginWrite({ member }: Branch): Promise<EndWrite> {
  await member.cache.writes.begin();
  return (unknown) => {
    // What a tool creates shows in a template's list without any announcement.
    for (const { catalog } of member.branches.values()) catalog.expire();
    return member.cache.writes.end(unknown);
  };
}
