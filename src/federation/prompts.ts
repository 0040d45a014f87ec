import type { Call } from '../protocol/call.js';
import { requireString } from '../protocol/errors.js';
import type { JsonObject } from '../protocol/json.js';
import { routeName } from './name-routing.js';
import { relay } from './relay.js';
import type { Roster } from './roster.js';

export async function getPrompt(roster: Roster, call: Call): Promise<JsonObject> {
  const { branch, own } = await routeName(roster, call.client, 'prompts', requireString(call.params, 'name'));
  return relay(branch, { ...call.params, name: own }, call);
}
