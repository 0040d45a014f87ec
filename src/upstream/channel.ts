import type { ServerConfig } from '../config/types.js';
import type { Call, Notify } from '../protocol/call.js';
import type { Caller } from '../protocol/caller.js';
import { asObject, type JsonObject } from '../protocol/json/json.js';
import { methodOf } from '../protocol/methods.js';
import { announcesChanges, type Handshake } from '../protocol/handshake.js';
import { type LogLevel, type Topic, TOPICS } from '../protocol/vocabulary.js';
import { ignore, within } from '../base/waiting.js';
import { traceUpstream } from '../telemetry/tracing.js';
import type { ChannelOptions } from './channel-options.js';
import { worthRetrying } from './retrying.js';
import type { ServerSession } from './rpc/server-session.js';
import type { Deadline } from './rpc/deadline.js';
import { UpstreamFailure } from '../protocol/failure.js';
import { Inbound } from './rpc/inbound.js';
import { ListenFeed } from './subscriptions/listen-feed.js';
import type { Peer } from './rpc/peer.js';
import type { PeerRequestOptions } from './rpc/requests.js';
import { redactReport } from './rpc/redaction.js';
import { SubscribeFeed } from './subscriptions/subscribe-feed.js';
import { type State, Supervisor } from './supervisor.js';
import { LogLevelSync } from './log-level.js';
import { type ChannelStatus, ChannelDiagnostics } from './diagnostics.js';
import { FailureRuns } from './reliability.js';
import { RootsSync } from './roots-sync.js';
import { Stops } from './stops.js';
import { Watchdog } from './watchdog.js';
import { Watches } from './subscriptions/watches.js';

const LISTEN_WAIT_MS = 1000;

/** Sends requests to one server, across restarts. At any time it has at most one `ServerSession`. */
export class Channel {
  readonly watches = new Watches();
  readonly failures = new FailureRuns();
  readonly roots: RootsSync;
  readonly #supervisor: Supervisor;
  readonly #stops = new Stops();
  /** From the current session or the last one: what a server offers does not change while it restarts. */
  handshake: Handshake | undefined;
  /** When a client's request last ended. */
  lastUsed = Date.now();
  /** When it was last woken from `idle`. */
  wokenAt = 0;
  /** Counts the calls of `retain`. */
  uses = 0;
  /** Client requests queued or under way, and whatever else needs the server to keep running: subscriptions and tasks. */
  #users = 0;
  readonly #diagnostics: ChannelDiagnostics;
  #announced: readonly Topic[] = [];
  #watchdog: Watchdog | undefined;
  readonly #logLevel: LogLevelSync;

  constructor(private readonly options: ChannelOptions) {
    const { events, owner } = options;
    this.#logLevel = new LogLevelSync(!owner?.session);
    this.roots = new RootsSync(this, owner?.roots, options.restartForRoots);
    const inbound = new Inbound(
      { ...events, roots: (askClient) => this.roots.answer(askClient).finally(() => events.rootsGiven()) },
      () => options.exclusive(),
    );
    this.#supervisor = new Supervisor(options, {
      prepare: (session) => this.#prepare(session),
      changed: (state) => this.#changed(state),
      notification: (...event) => inbound.notification(...event),
      request: (...event) => inbound.request(...event),
      stderr: (line) => this.#diagnostics.recordStderr(line),
      listening: (peer, listening) => {
        if (peer !== this.#peer) return;
        if (listening) events.resumed();
        else events.interrupted('lost');
      },
    });
    this.#diagnostics = new ChannelDiagnostics(options, this.#supervisor);
  }

  get #peer(): Peer | undefined {
    return this.#supervisor.session?.peer;
  }

  get state(): State {
    return this.#supervisor.state;
  }

  /** Set while requests wait for a session. Never rejects. */
  get starting(): Promise<void> | undefined {
    return this.#supervisor.starting;
  }

  /** Whether the server demands the headers that a tool's schema names. */
  get mirrorsHeaders(): boolean {
    return this.handshake?.era === 'modern' && this.#peer?.streamPerRequest === true;
  }

  status(): ChannelStatus {
    return this.#diagnostics.status(this.hung, this.watches.size);
  }

  whyFailing(caller: Caller): UpstreamFailure | undefined {
    return this.#diagnostics.whyFailing(caller);
  }

  /** Takes what an earlier run of the server said of itself, until it has started. */
  assume(handshake: Handshake): void {
    this.handshake = handshake;
  }

  /** `idle` lasts until the next request. The server may take its time to end until `hurry`. */
  stop(state: 'idle' | 'closed', mayBeSaving: boolean): Promise<void> {
    return this.#stops.run(mayBeSaving, (hurried) => this.#supervisor.stop(state, undefined, hurried));
  }

  /** Somebody waits for the stopped server to end. Unless that must be `atOnce`, it may still save its work. */
  hurry(atOnce: boolean): void {
    this.#stops.hurry(atOnce);
  }

  /** Stops a server that trying again cannot mend. It is down until `revive`. */
  giveUp(failure: UpstreamFailure): Promise<void> {
    return this.#supervisor.stop('down', failure);
  }

  /** Tries a server that is down again at once. */
  revive(): void {
    this.#supervisor.revive();
  }

  /** Whether stopping it could cut something short, including an abandoned write. */
  get inUse(): boolean {
    return this.#users > 0 || this.mayBeWriting;
  }

  /** Whether an abandoned write may still be running. */
  get mayBeWriting(): boolean {
    return this.#peer?.unfinished().hasWrite === true;
  }

  get hung(): boolean {
    return this.#watchdog?.hung ?? false;
  }

  /** Takes over the settings that need no restart. How the server is reached stays as it is. */
  reconfigure(server: ServerConfig): void {
    // The supervisor and its peers read the same options.
    this.options.server = { ...server, endpoint: this.options.server.endpoint };
    this.#watchdog?.start(server.pingInterval);
  }

  /** Whether notifications outside any request can arrive. */
  get listening(): boolean {
    return this.#peer?.listening === true;
  }

  /** Whether the server has asked for a wait with `Retry-After`. */
  get throttled(): boolean {
    return this.#peer?.throttled === true;
  }

  /** Whether a change to a list would reach us now. */
  announces(topic: Topic): boolean {
    return this.listening && this.#announced.includes(topic);
  }

  /** Starts the server if it is idle. Returns something to wait for only while it is starting. */
  wake(): Promise<void> | undefined {
    if (this.state === 'idle') this.wokenAt = Date.now();
    this.#supervisor.wake();
    return this.#supervisor.starting;
  }

  /** Without a `call`, the request is the proxy's own. */
  request(method: string, params: JsonObject, call?: Call, headers?: Record<string, string>): Promise<JsonObject> {
    const { server, log, bulkheads } = this.options;
    const stream = call && methodOf(method).queue === 'streams' ? this.#streamTo(call) : undefined;
    return traceUpstream(
      { server, revision: this.handshake?.revision, method, params, call },
      log,
      (traced, onSend) => {
        const send = (deadline: Deadline): Promise<JsonObject> =>
          this.#send(method, traced, { call, deadline, headers, stream, onSend });
        return bulkheads.run(method, call, send, call ? this : undefined);
      },
    );
  }

  /** Keeps the session from being stopped as idle, until `release`. */
  retain(): void {
    this.#users++;
    this.uses++;
  }

  release(): void {
    this.#users--;
    this.lastUsed = Date.now();
  }

  notify(method: string, params: JsonObject): void {
    const { session, starting } = this.#supervisor;
    // A server that is starting may already have asked for what this notification outdates.
    if (starting) void starting.then(() => this.notify(method, params));
    else if (session?.era === 'legacy') this.#peer?.notify(method, params);
  }

  setLogLevel(level: LogLevel): Promise<unknown> {
    return this.#logLevel.want(level, this.#supervisor.session);
  }

  #streamTo({ notify }: Call): Notify {
    return (method, params) => {
      const error = asObject(params.error);
      notify(method, error ? { ...params, error: redactReport(error, this.options.log) } : params);
    };
  }

  async #send(
    method: string,
    params: JsonObject,
    options: PeerRequestOptions & { deadline: Deadline },
    mayRetry = true,
  ): Promise<JsonObject> {
    const { call, deadline } = options;
    // A request sent to an unresponsive server could be lost with it, and would put off its restart.
    while (this.#watchdog?.unresponsive) await deadline.race(this.#watchdog.changed());
    // The proxy's own request must not start a server that the proxy has stopped.
    if (!call && this.state === 'idle') throw this.#diagnostics.whyNotRunning();
    const session = this.#supervisor.session ?? (await this.#connected(deadline, call));
    if (call && session.era === 'legacy' && !this.options.serves(call.client)) {
      const { name } = this.options.server;
      throw new UpstreamFailure('misplaced', name, 'it has restarted with an older protocol', { remedy: 'Try again' });
    }
    try {
      // The server may have restarted while the request was queued, or is being sent again.
      const settling = call && this.roots.settled();
      if (settling) await deadline.race(settling);
      if (call?.logLevel) await this.setLogLevel(call.logLevel);
      call?.beforeSend?.();
      const result = await session.request(method, params, options);
      this.#diagnostics.requestServed();
      if (call) {
        this.#supervisor.served();
        this.failures.answered(result);
      }
      return result;
    } catch (error) {
      this.#diagnostics.requestFailed(error);
      if (mayRetry && worthRetrying(method, error)) return this.#send(method, params, options, false);
      // A request that a restart has cut short says nothing against the server.
      if (call && this.state !== 'idle') this.failures.failed(error);
      throw call ? this.#diagnostics.explained(error, call.client.caller) : error;
    }
  }

  async #connected(deadline: Deadline, call: Call | undefined): Promise<ServerSession> {
    for (let starting = this.wake(); starting; starting = this.#supervisor.starting) await deadline.race(starting);
    const { session } = this.#supervisor;
    if (session) return session;
    throw this.#diagnostics.whyNotRunning(call?.client.caller);
  }

  async #prepare(session: ServerSession): Promise<void> {
    const { events, bulkheads } = this.options;
    const feed =
      session.era === 'modern'
        ? new ListenFeed(session, events.notify, (uri) => this.watches.lapsed(uri))
        : new SubscribeFeed(session, bulkheads);
    const renewed = this.watches.attach(feed);
    const topics = TOPICS.filter((topic) => announcesChanges(session, topic));
    // A modern server announces list changes only once it has acknowledged a stream for them.
    const listening = feed instanceof ListenFeed && feed.watchLists(topics).then((acked) => (this.#announced = acked));
    this.#announced = listening ? [] : topics;
    this.#logLevel.send(session);
    if (await within(LISTEN_WAIT_MS, Promise.allSettled([renewed, listening]))) return;
    // Requests need not wait for slow subscriptions, but whatever they miss meanwhile is another gap.
    void renewed.then(() => {
      if (session === this.#supervisor.session) events.resumed();
    });
  }

  #changed(state: State): void {
    const { server, events } = this.options;
    const { session } = this.#supervisor;
    const wasUp = this.#watchdog !== undefined;
    this.#diagnostics.changed();
    if (state === 'idle') this.failures.reset();
    const pinged = (error?: unknown): boolean => session === this.#supervisor.session && this.failures.pinged(error);
    this.#watchdog?.stop();
    this.#watchdog = session && new Watchdog(session, () => this.watches.size > 0, pinged);
    this.#watchdog?.start(server.pingInterval);
    if (session) {
      const { era, revision, capabilities, instructions, peer } = session;
      this.handshake = { era, revision, capabilities, instructions, sessionless: !peer.hasSession };
      events.started({ era, dual: session.dual });
      this.lastUsed = Date.now();
      return events.resumed();
    }
    this.watches.attach(undefined).catch(ignore);
    if (wasUp) {
      events.interrupted(state === 'idle' || state === 'closed' ? 'stopped' : 'lost');
      events.ended(this.#supervisor.failure);
      this.roots.reset();
    }
    if (state === 'down') events.started(undefined);
  }
}
