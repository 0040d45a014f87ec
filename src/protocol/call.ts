import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import type { Handler, Middleware } from '../base/middleware.js';
import { type Caller, OPERATOR } from './caller.js';
import { Cancellation } from './cancellation.js';
import { Code, RpcError } from './errors.js';
import { asObject, type JsonObject } from './json/json.js';
import type { RequestId } from './messages.js';
import type { Result } from './results.js';
import { type Era, type LogLevel, MODERN, type Topic } from './vocabulary.js';
import { ignore } from '../base/waiting.js';

export interface Client {
  caller: Caller;
  era: Era;
  revision: string;
  capabilities: JsonObject;
  info?: JsonObject;
  /** Set for a client that cannot read `input_required`: the proxy asks it the questions, and retries for it. */
  needsRounds?: true;
  /** Legacy clients only. */
  session?: ClientSession;
  /** Equal for requests known to come from one client. A modern HTTP request has one only by `Mcp-Federate-Client`. */
  id?: string;
  /** A modern client's, once it has named them. */
  roots?: Roots;
  /** Set while a modern client has yet to name its roots, and can be asked. */
  rootsUnknown?: boolean;
}

export interface Roots {
  /** The answer to `roots/list`. */
  result: JsonObject;
  /** Equal for equal roots. */
  key: string;
}

/** Sends a request to a client and resolves to its answer. */
export type Ask = (method: string, params: JsonObject, cancellation: Cancellation) => Promise<JsonObject>;
export type Notify = (method: string, params: JsonObject) => void;

/** A legacy session or a modern listen stream: where notifications go outside any request. */
export interface Listener {
  client: Client;
  topics: readonly Topic[];
  notify: Notify;
}

export interface ClientSession extends Listener {
  id: string;
  logLevel: LogLevel | undefined;
  /** Its stream for notifications. A client that exits leaves it `closed`. */
  readonly stream: 'unopened' | 'open' | 'closed';
  ask: Ask;
}

/** How a client's request came in. */
export interface Arrival {
  id: RequestId;
  via: IncomingMessage | 'stdio' | undefined;
}

export interface Wrapper {
  readOnly: boolean;
  /** The tool as it is listed, once the call is known to be allowed. */
  tool?: JsonObject;
}

/** One request on its way through the two chains, free of its client's era and transport. */
export interface Call {
  method: string;
  params: JsonObject;
  client: Client;
  cancellation: Cancellation;
  /** The level that the client asked for. Without one, a legacy client takes all log messages and a modern one none. */
  logLevel: LogLevel | undefined;
  notify: Notify;
  ask: Ask;
  /** Unset for a request of the library, the command line or the dashboard. */
  arrival: Arrival | undefined;
  /** Set where the protocol mirrors parameters into headers. */
  headers: IncomingHttpHeaders | undefined;
  /** Set if the client has made this tool call through `call_tool` or `call_read_only_tool`. */
  wrapper?: Wrapper;
  /** Called just before each time that the call is sent to its server. It may throw to prevent that. */
  beforeSend?: () => void;
  /** Set for a write. Called once if it is answered after the proxy has given it up, as cancelled or timed out. */
  onLateAnswer?: () => void;
  /** Filled in on the way, for telemetry. */
  route: { upstream: string; cache: string; target?: string };
}

export type CallHandler = Handler<Call, Result>;
export type CallMiddleware = Middleware<Call, Result>;

/**
 * V8 allocates a function that is written directly into a property in the old generation. There it would keep its whole
 * request, with the bytes of its messages, alive until a full garbage collection.
 */
export function setHook(call: Call, name: 'beforeSend' | 'onLateAnswer', hook: () => void): void {
  call[name] = hook;
}

/** A call with no client behind it to notify or ask. */
export function detachedCall(method: string, params: JsonObject, caller: Caller = OPERATOR): Call {
  return {
    method,
    params,
    client: { caller, era: 'modern', revision: MODERN, capabilities: {} },
    cancellation: new Cancellation(),
    logLevel: undefined,
    notify: ignore,
    ask: (asked) => Promise.reject(new RpcError(Code.methodNotFound, `No client is present to answer ${asked}`)),
    arrival: undefined,
    headers: undefined,
    route: { upstream: '', cache: '' },
  };
}

export function logThreshold(client: Client, level: LogLevel | undefined): LogLevel | undefined {
  return level ?? (client.era === 'legacy' ? 'debug' : undefined);
}

export function hasExtension(capabilities: JsonObject, extension: string): boolean {
  return asObject(capabilities.extensions)?.[extension] !== undefined;
}
