// What a channel is given, and what it reports.
import type { Client } from '../protocol/call.js';
import type { UpstreamFailure } from '../protocol/failure.js';
import { type KnownEras } from '../protocol/handshake.js';
import { type Unattributed } from './rpc/inbound.js';
import type { Bulkheads } from './queues/bulkheads.js';
import { type SupervisorOptions } from './supervisor.js';

interface ChannelEvents extends Omit<Unattributed, 'roots'> {
  /** The server has asked for roots, and has been answered. */
  rootsGiven(): void;
  /** Notifications may be missed from here on. `stopped` means that the proxy stopped the server. */
  interrupted(cause: 'lost' | 'stopped'): void;
  /** The process or session is gone, by this failure unless the proxy stopped it. */
  ended(failure: UpstreamFailure | undefined): void;
  /** The server is connected, and the subscriptions are in place. */
  resumed(): void;
  /** The running server has begun or ceased to refuse the proxy's credentials. */
  refusalChanged(): void;
  /** The server has come up, with what its handshake showed of its eras, or has failed to. */
  started(found: KnownEras | undefined): void;
}

export interface ChannelOptions extends SupervisorOptions {
  bulkheads: Bulkheads;
  /** Whether `client` belongs on this channel, which depends on the server's era. */
  serves(client: Client): boolean;
  /** Whether all its requests are known to be one client's. */
  exclusive(): boolean;
  /** Starts the server anew, so that it asks for roots again. Returns nothing if that would lose state. */
  restartForRoots: () => Promise<void> | undefined;
  /** What to try if the server does not run, where its owner knows better than the failure does. */
  remedy(): string | undefined;
  events: ChannelEvents;
}
