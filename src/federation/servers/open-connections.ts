import { setTimeout as sleep } from 'node:timers/promises';
import { within } from '../../base/waiting.js';
import type { Client } from '../../protocol/call.js';
import { UpstreamFailure } from '../../protocol/failure.js';
import { type Audience, type ConnectionKey, idOf } from '../sharing.js';
import type { ConnectionOptions } from './connection-options.js';
import { UpstreamConnection } from './connection.js';
import { expiredAmong, type Listened, victimAmong } from './retention.js';
import type { Upstream } from './upstream.js';

export interface OpenConnectionsOptions extends ConnectionOptions<UpstreamConnection> {
  /** Resolves once the servers that a reload replaced by this one have ended. */
  replaced: Promise<unknown>;
  /** Whether more than one caller can connect. */
  authenticated(): boolean;
  /** The clients that have a stream open for notifications. */
  listeningClients(): Client[];
}

const IDLE_CHECK_MS = 2500;
const DRAIN_CHECK_MS = 10;
/** A server that is stopped right after its start gets this long to list, so that its lists can be saved. */
const LISTS_WAIT_MS = 1000;

/** The connections to one upstream, by their keys. Closes those that are idle or in the way. */
export class OpenConnections {
  #closed = false;
  /** Set once somebody waits for the last connection to end: whether that must be at once. */
  #hurried: boolean | undefined;
  readonly #open = new Map<string, UpstreamConnection>();
  readonly #closing = new Map<UpstreamConnection, Promise<void>>();
  #idleCheck: NodeJS.Timeout | undefined;

  constructor(
    private readonly upstream: Upstream,
    private readonly options: OpenConnectionsOptions,
    /** The connection that serves a client. */
    private readonly find: (client: Client) => UpstreamConnection | undefined,
  ) {}

  get closed(): boolean {
    return this.#closed;
  }

  get size(): number {
    return this.#open.size;
  }

  get all(): UpstreamConnection[] {
    return [...this.#open.values()];
  }

  get primary(): UpstreamConnection {
    return this.#open.get('') as UpstreamConnection;
  }

  get(key: ConnectionKey): UpstreamConnection | undefined {
    return this.#open.get(idOf(key));
  }

  /** The new connection's server starts only after `shared` has stopped, if nobody else needs that. */
  add(audience: Audience, shared?: UpstreamConnection): UpstreamConnection {
    const connection: UpstreamConnection = new UpstreamConnection(this.upstream, audience, this.options, {
      predecessors: () => this.#makeWayFor(connection, shared),
      serves: (client) => this.find(client) === connection,
      anotherRuns: () => this.all.some((other) => other !== connection && other.running),
    });
    this.#open.set(idOf(audience.key), connection);
    this.#scheduleIdleCheck();
    return connection;
  }

  /** Gives the shared connection to one client, and puts a sleeping one in its place. */
  handOver(shared: UpstreamConnection, own: Audience): void {
    this.add(shared.audience).startLike(shared);
    shared.dedicateTo(own);
    this.#open.set(idOf(own.key), shared);
    this.#scheduleIdleCheck();
  }

  remove(connection: UpstreamConnection, because: string): void {
    const { audience, stateHolders } = connection;
    if (stateHolders.length > 0 && !this.#closed) {
      const whose = `${this.upstream.name}: a connection of ${audience.caller.name}`;
      this.options.log.warn(`${whose} was closed, and any state in it is lost`);
    }
    if (connection !== this.primary) this.#open.delete(idOf(audience.key));
    const closing = connection.close(because).finally(() => this.#closing.delete(connection));
    this.#closing.set(connection, closing);
    if (this.#hurried !== undefined) connection.hurry(this.#hurried);
  }

  /** Whether a client other than `client` uses `shared`, or has lately. */
  isNeededByOthers(shared: UpstreamConnection, client: Client): boolean {
    return shared.usage.hasOthers(client, shared.busy ? 0 : Date.now() - this.options.limits.connectionIdle);
  }

  /**
   * Makes sure that `client` may have one more connection. At a limit that closes one which is `expendable` and not
   * busy. Returns why there is no room. `uncounted` is about to become the client's.
   */
  makeRoom(
    client: Client,
    expendable: (connection: UpstreamConnection) => boolean,
    uncounted?: UpstreamConnection,
  ): UpstreamFailure | undefined {
    const { name, server } = this.upstream;
    const { limits } = this.options;
    // A request that was being routed during a reload must not start a process that nobody would end.
    if (this.#closed) return new UpstreamFailure('misplaced', name, 'it was shut down');
    const { connections, connectionsPerCaller } = 'url' in server.endpoint ? limits.forUrls : limits;
    // A shared connection that is asleep costs nothing.
    const all = this.#temporary.filter((each) => each !== uncounted && (each.audience.owner || !each.asleep));
    const own = this.options.authenticated() ? all.filter((each) => each.audience.caller.id === client.caller.id) : [];
    const atOwnLimit = own.length >= connectionsPerCaller;
    if (!atOwnLimit && all.length < connections) return undefined;
    const [rivals, limit] = atOwnLimit ? [own, 'connectionsPerCaller'] : [all, 'connections'];
    const candidates = rivals.filter((each) => expendable(each) && (!each.busy || each.abandoned));
    const victim = victimAmong(candidates, this.#listened());
    if (!victim) return new UpstreamFailure('overloaded', name, `all its connections are busy (limits.${limit})`);
    this.remove(victim, `it had to make room for another client (limits.${limit}, "isolation")`);
    return undefined;
  }

  rescheduleIdleCheck(): void {
    clearInterval(this.#idleCheck);
    this.#idleCheck = undefined;
    this.#scheduleIdleCheck();
  }

  /** Lets the requests under way finish, for `limits.drain` at most, and then closes every connection. */
  async drain(): Promise<void> {
    const { bulkheads } = this.upstream;
    const until = Date.now() + this.options.limits.drain;
    const isWorking = (connection: UpstreamConnection): boolean =>
      connection.mayBeWriting ||
      (bulkheads.active + bulkheads.queued > 0 && connection.running && connection.status().state !== 'hung');
    while (!this.#closed && this.all.some(isWorking) && Date.now() < until) await sleep(DRAIN_CHECK_MS);
    await this.close();
  }

  async close(): Promise<void> {
    const open = this.#closed ? [] : this.all;
    this.#closed = true;
    clearInterval(this.#idleCheck);
    for (const connection of open) this.remove(connection, 'its config has changed');
    this.upstream.cache.close();
    await Promise.all([...this.#closing.values(), this.upstream.callerLogins?.settled()]);
  }

  /** Somebody waits for every connection to end, also those that are closed later. */
  hurry(atOnce: boolean): void {
    this.#hurried ||= atOnce;
    for (const connection of this.#closing.keys()) connection.hurry(atOnce);
  }

  /** All but the operator's shared connections, one for each era, which are never closed and count against no limit. */
  get #temporary(): UpstreamConnection[] {
    return this.all.filter(
      ({ abandoned, audience: { key } }) => abandoned || key.caller || key.credential || key.client,
    );
  }

  #listened(): Listened {
    return new Set(this.options.listeningClients().flatMap((client) => this.find(client) ?? []));
  }

  /** A program may hold a port or a lock, so it starts only once the copies that are on their way out have ended. */
  #makeWayFor(connection: UpstreamConnection, shared: UpstreamConnection | undefined): Promise<unknown> {
    const { owner } = connection.audience;
    const leaving = 'url' in this.upstream.server.endpoint ? [] : [...this.#closing];
    for (const [other] of leaving) other.hurry();
    const spare = shared && owner && !shared.audience.owner && !shared.busy && !this.isNeededByOthers(shared, owner);
    return Promise.all([
      this.options.replaced,
      spare && stopNow(shared),
      ...leaving.map(([, closing]) => closing),
      ...this.all.map((other) => this.#stopIfInOtherEra(other, connection)),
    ]);
  }

  /** A server of both eras may have been started in one that no client has come to use. */
  async #stopIfInOtherEra(other: UpstreamConnection, starting: UpstreamConnection): Promise<void> {
    const { eras } = this.upstream;
    const isSpare = (): boolean =>
      eras.of(other.audience) !== eras.of(starting.audience) && !other.usage.everAsked && !other.audience.owner;
    if (other.asleep || !isSpare()) return;
    await within(LISTS_WAIT_MS, other.catalog.fetched());
    if (isSpare()) await stopNow(other);
  }

  /** A proxy with nothing that could expire has no timer. */
  #scheduleIdleCheck(): void {
    const { idleTimeout = Infinity } = this.upstream.server;
    if (this.#open.size === 1 && idleTimeout === Infinity) return;
    const interval = Math.min(IDLE_CHECK_MS, idleTimeout / 4, this.options.limits.connectionIdle / 4);
    this.#idleCheck ??= setInterval(() => this.#stopIdle(), interval).unref();
  }

  #stopIdle(): void {
    const { server, bulkheads } = this.upstream;
    if (bulkheads.queued > 0) return;
    const unused = this.#temporary.filter(({ busy }) => !busy);
    const expired = unused.length > 0 ? expiredAmong(unused, this.#listened(), this.options.limits) : [];
    for (const connection of expired) this.remove(connection, 'it was unused for long (limits.connectionIdle)');
    for (const connection of this.all) {
      const timedOut = connection.running && connection.serverIdleMs >= (server.idleTimeout ?? Infinity);
      if (timedOut && !connection.busy) void connection.sleep('it was unused for long (idleTimeout)');
    }
  }
}

function stopNow(connection: UpstreamConnection): Promise<void> {
  const stopped = connection.sleep('another copy took its place');
  connection.hurry();
  return stopped;
}
