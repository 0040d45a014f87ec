import type { Dispatcher } from '../federation/pipeline/dispatcher.js';
import { type Call, type Client, detachedCall } from '../protocol/call.js';
import type { Caller } from '../protocol/caller.js';
import type { JsonObject } from '../protocol/json/json.js';

/** The admin behind an action. Its requests are ordinary ones, so its access rules apply. */
export interface Asker {
  dispatcher: Dispatcher;
  caller: Caller;
  /** The call is cancelled when the browser stops waiting. */
  callFor: (method: string, params: JsonObject) => Call;
  /** Sends a line ahead of the answer, which then becomes the last line. */
  report: (progress: object) => void;
}

const clientIdOf = (caller: Caller): string => `dashboard\n${caller.id}`;

export const isDashboard = ({ id, caller }: Client): boolean => id === clientIdOf(caller);

/** The dashboard counts as one client of its caller, so that a tool tried there touches no other client's state. */
export function dashboardCall(method: string, params: JsonObject, caller: Caller): Call {
  const call = detachedCall(method, params, caller);
  return { ...call, client: { ...call.client, id: clientIdOf(caller) } };
}
