import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { compose } from '../../base/middleware.js';
import { Signer } from '../../base/signer.js';
import type { Storage } from '../../cache/cache.js';
import { PURGE_ALL } from '../../cache/invalidation/invalidation.js';
import type { Config, Limits } from '../../config/types.js';
import type { Call, CallHandler, CallMiddleware, Client, Listener } from '../../protocol/call.js';
import type { Caller } from '../../protocol/caller.js';
import type { JsonObject } from '../../protocol/json/json.js';
import type { Payload } from '../../protocol/json/payload.js';
import { disguisedMethod } from '../../protocol/lookalikes.js';
import { newIdentity } from '../../protocol/vocabulary.js';
import type { Log } from '../../telemetry/log.js';
import { Observations } from '../advice/observations.js';
import { Profiles, toolSearchFor } from '../access/profiles.js';
import { loginGate, sweepLogins } from '../features/logins/gate.js';
import { Notifier } from '../features/notifications/notifier.js';
import { Subscriptions } from '../features/notifications/subscriptions.js';
import { TaskIds } from '../features/tasks/task-ids.js';
import { Tasks } from '../features/tasks/tasks.js';
import { Warmer } from '../features/warming.js';
import { KeptResults } from '../results/kept.js';
import { thresholdFor } from '../results/size.js';
import type { ConnectionEvents } from '../servers/connection-options.js';
import type { UpstreamConnection } from '../servers/connection.js';
import { RateCounts } from '../../cache/stores/rate-counts.js';
import { Registry } from '../servers/registry.js';
import type { StartMode } from '../catalog/startup.js';
import type { Upstream } from '../servers/upstream.js';
import { clientRoots } from './client-roots.js';
import type { Gateway } from './gateway.js';
import { reroute, unambiguousKeys } from './guards.js';
import { featureHandler } from './handlers.js';
import { inputRounds } from './input-rounds.js';
import { Observer } from './observe.js';
import { signedState } from './signed-state.js';
import { toolAsRead } from './tool-as-read.js';
import { unwrap } from './unwrap.js';

/** Builds the chain that every request takes, and connects the upstreams' events to the features. */
export class Dispatcher implements Gateway {
  readonly limits: Limits;
  readonly handle: CallHandler;
  readonly registry: Registry;
  readonly profiles: Profiles;
  readonly observer: Observer;
  readonly observations: Observations;
  readonly notifier: Notifier;
  /** Set while the config file holds an edit that was refused, so that `config` is an older one. */
  rejectedReload: { at: number; error: string } | undefined;
  readonly #subscriptions: Subscriptions;
  readonly #warmer: Warmer;
  #loginSweep: NodeJS.Timeout | undefined;
  #started = false;

  constructor(
    public config: Config,
    readonly log: Log,
    readonly storage: Storage,
    middleware: readonly CallMiddleware[],
  ) {
    const authenticated = (): boolean => this.config.auth !== undefined;
    const limits = (this.limits = { ...config.limits });
    const events: ConnectionEvents<UpstreamConnection> = {
      listChanged: (connection, topic) => {
        this.registry.poolOf(connection)?.listChanged(connection, topic);
        notifier.listChanged(connection, topic);
      },
      notified: (...event) => notifier.notified(...event),
      asked: (...event) => notifier.asked(...event),
      updated: (...event) => subscriptions.updated(...event),
      wantsWarming: ({ upstream }) => this.#warmer.invalidated(upstream),
      resumed: (connection) => this.#resumed(connection),
    };
    const listeningClients = (): Client[] => notifier.listeningClients();
    const moved = (client: Client): void => subscriptions.follow(client);
    const invalidated = (upstream: Upstream): void => this.#warmer.invalidated(upstream);
    const identity = newIdentity();
    const observations = (this.observations = new Observations(storage.local, () => this.config));
    const registry = new Registry({
      configFile: config.file,
      limits,
      log,
      identity,
      storage,
      observations,
      keptResults: new KeptResults(storage.shared, () => this.config),
      rateCounts: new RateCounts(storage.shared),
      events,
      listeningClients,
      authenticated,
      moved,
      invalidated,
      stateSecret: () => this.config.stateSecret ?? '',
      // The request that found a login dead must get that failure, and not that of a closed connection.
      loginChanged: (upstream, caller) => void setImmediate(() => this.#loginChanged(upstream, caller)),
    });
    // With one caller there is nobody to keep an id from, and a fixed key lets ids outlive a restart.
    const ownSecret = randomUUID();
    const signer = new Signer(() => this.config.stateSecret ?? (authenticated() ? ownSecret : ''));
    const taskIds = new TaskIds(signer);
    const tasks = new Tasks(registry, taskIds);
    const subscriptions = (this.#subscriptions = new Subscriptions(registry));
    const notifier: Notifier = (this.notifier = new Notifier(registry, subscriptions, tasks, authenticated));
    this.registry = registry;
    this.profiles = new Profiles(config);
    this.observer = new Observer(log, authenticated);
    this.#warmer = new Warmer(registry, log);
    this.handle = compose(
      [
        unwrap(() => this.config, registry),
        toolAsRead(() => this.config, registry),
        this.observer.observe,
        unambiguousKeys,
        ...middleware,
        loginGate(registry),
        inputRounds,
        signedState(signer, taskIds, authenticated),
        clientRoots(),
        reroute(registry),
      ],
      featureHandler({ registry, tasks, notifier, subscriptions, config: () => this.config }),
    );
  }

  start(soleClient?: Client, mode: StartMode = soleClient ? 'lazy' : 'eager'): void {
    if (this.#started) return;
    this.#started = true;
    this.registry.soleClient = soleClient;
    this.registry.mode = mode;
    this.registry.apply(this.config);
    this.#sweepLogins();
  }

  /** For a program's or a command's own requests, which are modern. */
  startForOwnCalls(mode: StartMode = 'eager'): void {
    if (!this.#started) this.registry.expectedEra = 'modern';
    this.start(undefined, mode);
  }

  reconfigure(config: Config): void {
    const former = this.config;
    this.config = config;
    const profiles = this.profiles.apply(config);
    Object.assign(this.limits, config.limits);
    if (!this.#started) return;
    const { gone, changed } = this.registry.apply(config);
    this.#sweepLogins();
    for (const { cache } of gone) void cache.invalidate(PURGE_ALL);
    this.notifier.upstreamsChanged(changed);
    this.notifier.listsChangedFor(({ profile }) => !!profile && profiles.includes(profile));
    const shapeOf = (of: Config, caller: Caller): unknown => [
      toolSearchFor(of, caller),
      of.servers.flatMap((server) => (thresholdFor(of, server, caller) === undefined ? [] : server.name)),
    ];
    this.notifier.listsChangedFor(
      (caller) => !isDeepStrictEqual(shapeOf(former, caller), shapeOf(config, caller)),
      ['tools'],
    );
    for (const pool of this.registry.pools) for (const connection of pool.connections) this.#warmer.warm(connection);
  }

  /** Only an upstream connection that serves this client alone hears of it. One with a request's method would bypass the access rules. */
  notified(client: Client, method: string, params: JsonObject): void {
    if (disguisedMethod(method)) return;
    for (const pool of this.registry.visibleTo(client.caller)) {
      const connection = pool.find(client);
      // Many servers run a request that has no id, and access rules cannot see into an unknown one.
      const refused = !method.startsWith('notifications/') && pool.upstream.access.restrictsAny(client.caller);
      if (connection?.audience.owner && !refused) connection.notify(method, params);
    }
  }

  sent(call: Call, response: Payload): void {
    this.observer.activity.sent(call, response);
  }

  attach(session: Listener): void {
    this.notifier.attach(session);
  }

  detach(session: Listener): void {
    this.notifier.detach(session);
  }

  async close(): Promise<void> {
    // So that a later `start` does nothing.
    this.#started = true;
    clearInterval(this.#loginSweep);
    // A client may kill a proxy whose servers are slow to end.
    await Promise.all([this.observations.save(), this.registry.close()]);
    await this.observations.save();
  }

  #sweepLogins(): void {
    if (!this.registry.hasCallerLogins) return;
    this.#loginSweep ??= sweepLogins(this.registry, () => this.notifier.listeningClients());
  }

  #loginChanged(upstream: Upstream, caller: Caller): void {
    this.registry.pools.find((pool) => pool.upstream === upstream)?.loginChanged(caller);
    this.#subscriptions.move([upstream], caller);
    this.notifier.listsChangedFor(({ id }) => id === caller.id);
  }

  #resumed(connection: UpstreamConnection): void {
    if (this.registry.poolOf(connection)?.reviewEra()) this.notifier.upstreamsChanged([connection.upstream]);
    this.#subscriptions.resumed(connection);
    this.#warmer.warm(connection);
  }
}
