import type { Config, Limits } from '../../config/types.js';
import type { Call, CallHandler, Client, Listener } from '../../protocol/call.js';
import type { JsonObject } from '../../protocol/json/json.js';
import type { Payload } from '../../protocol/json/payload.js';
import type { Log } from '../../telemetry/log.js';
import type { Profiles } from '../access/profiles.js';

/** All that the code which speaks to clients sees of the federation. */
export interface Gateway {
  readonly config: Config;
  /** The limits in force. The object stays the same across reloads. */
  readonly limits: Limits;
  readonly log: Log;
  readonly profiles: Profiles;
  /** Starts the upstreams, once. With a `soleClient`, they are told its capabilities. */
  start(soleClient?: Client): void;
  /** Serves one request. May throw instead of rejecting: neither a cache hit nor a refusal waits for a promise. */
  readonly handle: CallHandler;
  /** Counts the response that carries a call's result to its client. */
  sent(call: Call, response: Payload): void;
  /** Takes a legacy client's notification. */
  notified(client: Client, method: string, params: JsonObject): void;
  /** A session gets notifications from `attach` until `detach`. */
  attach(session: Listener): void;
  detach(session: Listener): void;
}
