// What a connection is given, and what it reports. `Source` is the connection's own type.
import type { Limits } from '../../config/types.js';
import type { Client } from '../../protocol/call.js';
import type { Cancellation } from '../../protocol/cancellation.js';
import { type JsonObject } from '../../protocol/json/json.js';
import { type Identity, type Topic } from '../../protocol/vocabulary.js';
import type { Log } from '../../telemetry/log.js';
import type { RecentWindows } from '../catalog/saved/recent-windows.js';

/** What happens on a connection that concerns clients. By then the cache has already acted on it. */
export interface ConnectionEvents<Source> {
  listChanged(connection: Source, topic: Topic): void;
  updated(connection: Source, uri: string, params: JsonObject): void;
  /** The server is connected. Updates may have been missed before. */
  resumed(connection: Source): void;
  wantsWarming(connection: Source): void;
  notified(connection: Source, method: string, params: JsonObject): void;
  asked(connection: Source, method: string, params: JsonObject, ended: Cancellation): Promise<JsonObject>;
}

/** The same for all connections of a proxy. */
export interface ConnectionOptions<Source> {
  configFile: string | undefined;
  limits: Limits;
  log: Log;
  identity: Identity;
  events: ConnectionEvents<Source>;
  /** Set in a window's own proxy. */
  recent: RecentWindows | undefined;
  /** Rises with every write, through whichever server. */
  allWrites: () => number;
}

/** What a connection asks about the other connections to its server. */
export interface Siblings {
  /** Resolves once the copies of the server that must not run beside this one have ended. */
  predecessors(): Promise<unknown>;
  /** Whether the requests of `client` go to this connection, and to none of the others. */
  serves(client: Client): boolean;
  anotherRuns(): boolean;
}
