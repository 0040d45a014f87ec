import type { Awaitable } from '../../base/middleware.js';
import { within } from '../../base/waiting.js';
import type { Origin } from '../../cache/request.js';
import type { Call, Client } from '../../protocol/call.js';
import type { Caller } from '../../protocol/caller.js';
import { asString, type JsonObject } from '../../protocol/json/json.js';
import { announcesChanges, type KnownEras, offersSubscriptions, type Handshake } from '../../protocol/handshake.js';
import { type LogLevel, TOPICS } from '../../protocol/vocabulary.js';
import { Channel } from '../../upstream/channel.js';
import type { ChannelStatus } from '../../upstream/diagnostics.js';
import type { Run } from '../../upstream/reliability.js';
import type { Watch, Watches } from '../../upstream/subscriptions/watches.js';
import type { Catalog } from '../catalog/catalog.js';
import type { CatalogList } from '../catalog/list.js';
import type { SavedCatalog } from '../catalog/saved/saved-catalog.js';
import type { StartMode, Startup } from '../catalog/startup.js';
import { type Audience, type ConnectionFacts, dependsOnRoots, mayHoldState } from '../sharing.js';
import { ServerState } from './client-state.js';
import { listsOf, savedEras } from './connection-lists.js';
import type { ConnectionOptions, Siblings } from './connection-options.js';
import type { Changes, Upstream } from './upstream.js';
import { ClientUsage } from './usage.js';
import { WarmReads } from './warm-reads.js';

const LIST_CHANGES = new Map(TOPICS.map((topic) => [`notifications/${topic}/list_changed`, topic]));
const ONE_COPY = 'Another copy of it is running for another client. If it can run only once, set "isolation": "shared"';

let serials = 0;

/** One connection to an upstream across sleeps and restarts, with its catalog and whatever state its server holds. */
export class UpstreamConnection implements Origin, ConnectionFacts {
  readonly serial = ++serials;
  readonly introduced: Client | undefined;
  readonly catalog: Catalog;
  readonly usage = new ClientUsage();
  readonly #channel: Channel;
  readonly #startup: Startup;
  readonly #saved: SavedCatalog | undefined;
  #audience: Audience;
  #state: ServerState | undefined;
  #warmReads: WarmReads | undefined;
  #abandoned = false;
  #failing = false;
  #questions = 0;

  constructor(
    readonly upstream: Upstream,
    audience: Audience,
    private readonly options: ConnectionOptions<UpstreamConnection>,
    private readonly siblings: Siblings,
  ) {
    const { configFile, limits, log, identity, events } = options;
    const { bulkheads, eras } = upstream;
    const server = upstream.serverFor(audience.caller);
    this.#audience = audience;
    this.introduced = audience.owner;
    if (!audience.era) eras.recall(savedEras(upstream));
    this.#channel = new Channel({
      server,
      configFile,
      callerTokens: upstream.callerLogins?.sourceFor(audience.caller),
      limits,
      log,
      bulkheads,
      incidents: upstream.incidents,
      identity,
      owner: audience.owner,
      predecessors: () => {
        this.hurry();
        return siblings.predecessors().then(() => this.#saved?.launching());
      },
      knownEra: () => eras.known(this.audience, savedEras(upstream)),
      wantedEra: () => eras.wanted(this.audience),
      serves: (client) => this.audience.owner !== undefined || this.serves(client),
      exclusive: () => this.audience.owner?.id !== undefined,
      restartForRoots: () => (this.hasState ? undefined : this.#restart('it had to ask for roots again')),
      remedy: () => ('command' in server.endpoint && siblings.anotherRuns() ? ONE_COPY : undefined),
      events: {
        notify: (method, params) => this.#notified(method, params),
        ask: (...question) => events.asked(this, ...question),
        asked: () => this.#questions++,
        rootsGiven: () => this.#saved?.rootsGiven(),
        started: (found) => this.#started(found),
        interrupted: (cause) => this.#interrupted(cause),
        ended: (failure) => this.#ended(failure?.summary ?? 'it was stopped'),
        resumed: () => this.#resumed(),
        refusalChanged: () => events.listChanged(this, 'tools'),
      },
    });
    const lists = listsOf<UpstreamConnection>(this, this.#channel, options);
    this.catalog = lists.catalog;
    this.#saved = lists.saved;
    this.#startup = lists.startup;
  }

  get audience(): Audience {
    return this.#audience;
  }

  get handshake(): Handshake | undefined {
    return this.#channel.handshake;
  }

  get running(): boolean {
    return this.#channel.state === 'up';
  }

  /** Whether its server is not running, and starts on use. */
  get asleep(): boolean {
    return this.#channel.state === 'idle';
  }

  get closed(): boolean {
    return this.#channel.state === 'closed';
  }

  /** Set while its server is starting. Never rejects. */
  get starting(): Promise<void> | undefined {
    return this.#channel.starting;
  }

  /** Whether no client will use it again. It stays only for a write that may still be running. */
  get abandoned(): boolean {
    return this.#abandoned;
  }

  /** Whether stopping its server could cut something short. */
  get busy(): boolean {
    return this.#channel.inUse || !!this.starting;
  }

  /** Whether a write that was given up may still be running. */
  get mayBeWriting(): boolean {
    return this.#channel.mayBeWriting;
  }

  /** Since a client last asked for anything, or its server last finished a request. */
  get idleMs(): number {
    return Math.min(this.serverIdleMs, Date.now() - this.usage.lastAsked);
  }

  get serverIdleMs(): number {
    return Date.now() - this.#channel.lastUsed;
  }

  get state(): ServerState | undefined {
    return this.#state;
  }

  get hasState(): boolean {
    return this.#state !== undefined;
  }

  get stateHolders(): Client[] {
    return [...(this.#state?.holders.values() ?? [])];
  }

  get unattributedQuestions(): number {
    return this.#questions;
  }

  get askedForRoots(): boolean {
    return this.#channel.roots.asked;
  }

  get warmReads(): WarmReads {
    return (this.#warmReads ??= new WarmReads(() => this.options.events.wantsWarming(this)));
  }

  get watches(): Watches {
    return this.#channel.watches;
  }

  /** Whether notifications outside any request can arrive. */
  get listening(): boolean {
    return this.#channel.listening;
  }

  /** Whether the server demands the headers that a tool's schema names. */
  get mirrorsHeaders(): boolean {
    return this.#channel.mirrorsHeaders;
  }

  /** The failures in a row that speak against the running server, if there are enough. */
  get failureRun(): Run | undefined {
    return this.#channel.failures.current;
  }

  status(): ChannelStatus {
    return this.#channel.status();
  }

  whyFailing(caller: Caller): Error | undefined {
    return this.#channel.whyFailing(caller);
  }

  serves(client: Client): boolean {
    return this.siblings.serves(client);
  }

  start(mode: StartMode): void {
    this.#startup.begin(mode);
  }

  /** Begins asleep, with the handshake and lists of another connection to the server. */
  startLike({ handshake, catalog }: UpstreamConnection): void {
    if (handshake) this.#channel.assume(handshake);
    this.catalog.copyFrom(catalog);
  }

  /** Starts the server if it is asleep. Returns something to wait for only while it is starting. */
  wake(): Promise<void> | undefined {
    return this.#channel.wake();
  }

  /** Something to wait for while the server has never said what it offers, for `ms` from its start at most. */
  firstHandshake(ms: number): Promise<unknown> | undefined {
    const left = this.#channel.wokenAt + ms - Date.now();
    return this.starting && !this.handshake && left > 0 && !this.#saved?.stalled
      ? within(left, this.starting)
      : undefined;
  }

  /** Whether a call to `target` that was routed by `list` can be sent at once. */
  isReady(list: CatalogList | undefined, target = ''): boolean {
    if (this.asleep || this.starting || this.#channel.roots.pending) return false;
    return list?.state !== 'saved' && !list?.awaits(target);
  }

  /** Starts the server if need be, and waits until it has its client's roots and `list` is its own. */
  async getReady(list: CatalogList | undefined, target = ''): Promise<void> {
    this.retain();
    try {
      await this.wake();
      await this.#channel.roots.settled();
      if (list?.state === 'saved' || list?.state === 'missing') await list.confirm();
      await list?.settled(target);
    } finally {
      this.release();
    }
  }

  /** Without a `call`, the request is the proxy's own. */
  request(method: string, params: JsonObject, call?: Call, headers?: Record<string, string>): Promise<JsonObject> {
    if (call) this.#startup.called();
    return this.#channel.request(method, params, call, headers);
  }

  /** Passes on a notification of its one client. */
  notify(method: string, params: JsonObject): void {
    this.#channel.notify(method, params);
    if (method !== 'notifications/roots/list_changed') return;
    this.#channel.roots.changed();
    this.upstream.cache.forget(this);
  }

  setLogLevel(level: LogLevel): Promise<unknown> {
    return this.#channel.setLogLevel(level);
  }

  /** Keeps the server from being stopped as idle, until `release`. */
  retain(): void {
    this.#channel.retain();
  }

  release(): void {
    this.#channel.release();
  }

  subscribe(uri: string): Watch | undefined {
    return this.handshake && offersSubscriptions(this.handshake) ? this.watches.hold(uri) : undefined;
  }

  unsubscribe(watch: Watch): void {
    this.watches.releaseSoon(watch);
  }

  /** Names the roots that the server's answers are for. Unset if they are not known, or play no part. */
  rootsKey(): Awaitable<string | undefined> {
    const { owner } = this.audience;
    return owner && dependsOnRoots(this) ? this.#channel.roots.key(owner) : undefined;
  }

  noteRequest(client: Client): void {
    this.usage.noteRequest(client);
    // What the server answered under other roots does not hold any more.
    const otherRoots = this.audience.owner && client.roots && this.#channel.roots.update(client.roots);
    if (otherRoots) this.upstream.cache.forget(this);
  }

  /** A write of `client` is about to be sent. Returns the state that it goes to, unless the server keeps none. */
  noteWrite(client: Client): ServerState | undefined {
    if (mayHoldState(this)) this.upstream.ledger.wrote(client, (this.#state ??= new ServerState()));
    return this.#state;
  }

  /** From now on it serves one client alone. */
  dedicateTo(audience: Audience): void {
    this.#audience = audience;
  }

  abandon(): void {
    this.#abandoned = true;
  }

  reconfigure(changes: Changes): void {
    this.#channel.reconfigure(this.upstream.serverFor(this.audience.caller));
    if (changes.names) this.catalog.rename();
    this.#channel.revive();
  }

  /** Stops the server until its next use. Clients that lose state are told that this was `because`. */
  sleep(because: string): Promise<void> {
    return this.#stop('idle', because);
  }

  async close(because: string): Promise<void> {
    // A client that gives up on a window would otherwise wait for this server in every next one.
    const waitedMs = this.starting ? Date.now() - this.#channel.wokenAt : 0;
    if (waitedMs >= this.options.limits.startupWait && !this.catalog.knows('tools')) this.#saved?.outlasted();
    this.#startup.close();
    this.catalog.close();
    this.upstream.cache.forget(this);
    await Promise.all([this.#stop('closed', because), this.#saved?.close()]);
  }

  /** Somebody waits for the stopped server to end. Unless that must be `atOnce`, it may still save its work. */
  hurry(atOnce = false): void {
    this.#channel.hurry(atOnce);
  }

  async #restart(because: string): Promise<void> {
    void this.sleep(because);
    await this.wake();
  }

  #stop(state: 'idle' | 'closed', because: string): Promise<void> {
    const mayBeSaving = this.hasState;
    this.#loseState(because);
    return this.#channel.stop(state, mayBeSaving);
  }

  #loseState(because: string): void {
    if (!this.#state) return;
    this.#state.lose(because);
    this.#state = undefined;
    this.upstream.cache.expire(this);
  }

  #ended(because: string): void {
    this.#loseState(because);
    this.#saved?.stopped();
    // The server may come back as another version.
    this.catalog.stopped();
  }

  #notified(method: string, params: JsonObject): void {
    const { cache } = this.upstream;
    const { events } = this.options;
    const topic = LIST_CHANGES.get(method);
    const uri = method === 'notifications/resources/updated' ? asString(params.uri) : undefined;
    if (topic) {
      void cache.invalidate({ cause: 'list-changed', kind: topic });
      this.catalog.announced(topic);
    } else if (uri !== undefined) {
      void cache.invalidate({ cause: 'update', uri }).then(() => events.updated(this, uri, params));
    } else events.notified(this, method, params);
  }

  #started(found: KnownEras | undefined): void {
    if (found) {
      this.upstream.eras.learn(found);
      this.#saved?.started(found);
      this.catalog.started();
      if (dependsOnRoots(this)) this.#channel.roots.expectQuestion();
    } else this.#saved?.failed();
    // The built-in tools say which servers are failing.
    const failing = found === undefined;
    if (failing !== this.#failing) this.options.events.listChanged(this, 'tools');
    this.#failing = failing;
  }

  #interrupted(cause: 'lost' | 'stopped'): void {
    const { handshake, upstream } = this;
    upstream.cache.gap(this, cause === 'lost' && !!handshake && announcesChanges(handshake, 'resources'));
    this.catalog.expire();
  }

  #resumed(): void {
    // What was stored while notifications could not arrive is as doubtful as what was stored before.
    this.upstream.cache.gap(this, false);
    this.catalog.refresh();
    this.options.events.resumed(this);
  }
}
