import type { Client } from '../../protocol/call.js';
import type { Caller } from '../../protocol/caller.js';
import { UpstreamFailure } from '../../protocol/failure.js';
import type { Topic } from '../../protocol/vocabulary.js';
import { type StartMode, startsAtOnce } from '../catalog/startup.js';
import {
  type Audience,
  credentialOf,
  getsOwnConnection,
  lacksLogin,
  listsOnOwnConnection,
  ownKey,
  passesRoots,
  primaryAudience,
  sharedKey,
} from '../sharing.js';
import type { UpstreamConnection } from './connection.js';
import { OpenConnections, type OpenConnectionsOptions } from './open-connections.js';
import type { Changes, Upstream } from './upstream.js';

export interface PoolOptions extends OpenConnectionsOptions {
  mode: StartMode;
  /** A client's requests go to another connection from now on. */
  moved(client: Client): void;
}

/** Thrown when a call can go on only once its modern client has named its roots. */
export class RootsNeeded extends Error {
  /** While the server is `starting`, it may yet turn out to be modern, and to ask for them itself. */
  constructor(readonly starting: Promise<void> | undefined) {
    super('The roots of the client are needed');
  }
}

/** Gives each client its connection to one upstream, opened on first use. `sharing.ts` says which that is. */
export class ConnectionPool {
  readonly #open: OpenConnections;

  constructor(
    readonly upstream: Upstream,
    private readonly options: PoolOptions,
  ) {
    this.#open = new OpenConnections(upstream, options, (client) => this.find(client));
  }

  get connections(): UpstreamConnection[] {
    return this.#open.all;
  }

  /** The operator's shared connection. It opens at start-up, and finds out the era. */
  get primary(): UpstreamConnection {
    return this.#open.primary;
  }

  /** The connection that speaks for the upstream in `status`. */
  get representative(): UpstreamConnection {
    return (this.primary.asleep && this.connections.findLast(({ asleep }) => !asleep)) || this.primary;
  }

  start(): void {
    this.#open.add(primaryAudience(this.upstream));
    this.#usablePrimary?.start(this.options.mode);
    this.reviewEra();
  }

  /** The connection that serves `client`, if it is open. */
  find(client: Client): UpstreamConnection | undefined {
    const { upstream } = this;
    if (getsOwnConnection(upstream, client)) {
      const own = this.#open.size > 1 ? this.#open.get(ownKey(upstream, client)) : undefined;
      if (own || listsOnOwnConnection(client)) return own;
    }
    return this.#open.get(sharedKey(upstream, client));
  }

  /** The connection for a request of `client` that is neither a list nor a tool call. */
  acquire(client: Client): UpstreamConnection {
    const { upstream } = this;
    upstream.eras.expect(client);
    if (client.rootsUnknown && passesRoots(upstream, client)) {
      throw new RootsNeeded(upstream.eras.main ? undefined : this.primary.starting);
    }
    const connection = this.find(client) ?? this.#openFor(client, () => true);
    if (connection instanceof UpstreamFailure) throw connection;
    connection.noteRequest(client);
    return connection;
  }

  /** The connection for a tool call: the client's own, where the server may keep state for it. */
  forToolCall(client: Client): UpstreamConnection {
    const found = this.acquire(client);
    // Without a handshake the server is down, and the call only says so.
    if (found.audience.owner || !found.handshake || !getsOwnConnection(this.upstream, client)) return found;
    const own = this.#dedicate(found, client);
    own.noteRequest(client);
    return own;
  }

  /** The connection whose lists `client` is shown. Listing closes no connection with state: at the limit it uses the primary. */
  listedFor(client: Client): UpstreamConnection {
    this.upstream.eras.expect(client);
    const standIn = this.primaryStandsIn(client);
    const connection = this.find(client) ?? this.#openFor(client, ({ hasState }) => !standIn || !hasState);
    if (!(connection instanceof UpstreamFailure)) connection.usage.noteList();
    else if (standIn && !this.#open.closed) return this.primary;
    else throw connection;
    return connection;
  }

  /** Whether `client` has no connection at present, and the primary's lists hold for it. */
  primaryStandsIn(client: Client): boolean {
    return !!this.#usablePrimary && !this.find(client) && credentialOf(this.upstream, client.caller) === '';
  }

  /** Closes the connections that carry an earlier login of `caller`, and with them go their lists and entries. */
  loginChanged(caller: Caller): void {
    for (const connection of this.connections) {
      const { caller: own, key } = connection.audience;
      const outdated = own.id === caller.id && key.credential !== credentialOf(this.upstream, own);
      if (outdated) this.#open.remove(connection, 'the login that it used has ended');
    }
  }

  /** What one client's connection has announced may hold for a shared one that is asleep, and cannot hear it. */
  listChanged({ audience }: UpstreamConnection, topic: Topic): void {
    const shared = audience.owner && this.#open.get(sharedKey(this.upstream, audience));
    if (shared?.asleep && !shared.audience.owner) shared.catalog.announced(topic);
  }

  /** `client` has ended its session or, if it is modern, a listen stream. Only the first is final. */
  clientLeft(client: Client): void {
    const own = this.#open.get(ownKey(this.upstream, client));
    for (const used of [own, this.#open.get(sharedKey(this.upstream, client))]) used?.usage.noteLeft(client);
    if (!client.session) return;
    this.upstream.ledger.forget(client);
    if (!own) return;
    if (own.mayBeWriting) own.abandon();
    else this.#open.remove(own, 'its session has ended');
    this.#keepOneRunning();
  }

  /** Returns whether what is known of the server's eras has changed which connection serves which client. */
  reviewEra(): boolean {
    const { eras } = this.upstream;
    const running = this.connections.flatMap(({ running, handshake }) => (running && handshake) || []);
    const moved = eras.review(this.primary.handshake, running);
    // A connection for one of two eras has no clients once the server turns out to speak only one.
    for (const connection of eras.apart ? [] : this.connections) if (connection.audience.key.era) connection.abandon();
    return moved;
  }

  reconfigure(changes: Changes): void {
    for (const connection of this.connections) connection.reconfigure(changes);
    if (startsAtOnce(this.upstream.server)) void this.#usablePrimary?.wake();
    this.#open.rescheduleIdleCheck();
  }

  /** Stops every connection, and starts those that were running or failing. With all asleep, it starts the primary. */
  async restart(): Promise<void> {
    const awake = this.connections.filter(({ asleep }) => !asleep);
    this.upstream.incidents.restartedByOperator();
    const stopped = awake.map((connection) => connection.sleep('an admin restarted it'));
    for (const connection of awake) connection.hurry();
    await Promise.all(stopped);
    const toStart = awake.length > 0 ? awake : [this.#usablePrimary];
    await Promise.all(toStart.flatMap((connection) => connection?.wake() ?? []));
  }

  drain(): Promise<void> {
    return this.#open.drain();
  }

  close(): Promise<void> {
    return this.#open.close();
  }

  /** Somebody waits for its servers to end. Unless that must be `atOnce`, they may still save their work. */
  hurry(atOnce: boolean): void {
    this.#open.hurry(atOnce);
  }

  /** Where each caller acts as itself, the operator has no login, and so the primary is never started. */
  get #usablePrimary(): UpstreamConnection | undefined {
    return this.upstream.callerLogins ? undefined : this.primary;
  }

  #openFor(client: Client, expendable: (other: UpstreamConnection) => boolean): UpstreamConnection | UpstreamFailure {
    const { upstream, options } = this;
    if (lacksLogin(upstream, client.caller)) {
      return new UpstreamFailure('unauthorized', upstream.name, 'your login has ended');
    }
    const shared = this.#open.get(sharedKey(upstream, client));
    const failure = this.#open.makeRoom(client, expendable);
    if (failure) return failure;
    const own = getsOwnConnection(upstream, client) && listsOnOwnConnection(client);
    const connection = this.#open.add(this.#audienceFor(client, own), shared);
    // A modern client has been shown the shared connection's lists. A legacy one with roots has yet to list.
    if (shared?.handshake && client.roots) connection.startLike(shared);
    else connection.start(own && options.mode === 'eager' ? 'lazy' : options.mode);
    return connection;
  }

  /** A client that is alone on the shared connection takes it over, so that it causes no second copy of the server. */
  #dedicate(shared: UpstreamConnection, client: Client): UpstreamConnection {
    const takesOver = !this.#open.isNeededByOthers(shared, client);
    const failure = this.#open.makeRoom(client, (other) => other !== shared, takesOver ? shared : undefined);
    if (failure) throw failure;
    const audience = this.#audienceFor(client, true);
    if (takesOver) {
      this.#open.handOver(shared, audience);
      return shared;
    }
    const own = this.#open.add(audience);
    own.startLike(shared);
    this.options.moved(client);
    return own;
  }

  #audienceFor(client: Client, own: boolean): Audience {
    const key = (own ? ownKey : sharedKey)(this.upstream, client);
    return { key, caller: client.caller, era: client.era, owner: own ? client : undefined };
  }

  /** Starts the primary when the last running copy has gone, so that the next client need not wait for a start. */
  #keepOneRunning(): void {
    const wanted = this.options.mode === 'eager' && this.upstream.server.idleTimeout === undefined;
    if (wanted && this.connections.every(({ asleep }) => asleep)) void this.#usablePrimary?.wake();
  }
}
