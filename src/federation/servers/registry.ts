import { getOrAdd } from '../../base/maps.js';
import type { Config, Limits, ServerConfig } from '../../config/types.js';
import type { Client } from '../../protocol/call.js';
import type { Caller } from '../../protocol/caller.js';
import type { Era, Identity } from '../../protocol/vocabulary.js';
import { RecentWindows } from '../catalog/saved/recent-windows.js';
import type { StartMode } from '../catalog/startup.js';
import { Namespace } from '../names/namespace.js';
import type { KeptResults } from '../results/kept.js';
import { lacksLogin, succeeds } from '../sharing.js';
import { StateLedger } from './client-state.js';
import type { UpstreamConnection } from './connection.js';
import { ConnectionPool, type PoolOptions } from './pool.js';
import { SavedWriters } from './saved-writers.js';
import { type Counts, Upstream, type UpstreamOptions } from './upstream.js';

/** What pools and upstreams need, but for what the registry works out itself. */
type RegistryOptions = Omit<PoolOptions, 'replaced' | 'allWrites' | 'recent' | 'mode'> &
  Omit<UpstreamOptions, 'soleClient' | 'expectedEra' | 'ledger'>;

/** The configured upstreams in the order of the config, each with its pool of connections. */
export class Registry {
  readonly limits: Limits;
  readonly identity: Identity;
  readonly keptResults: KeptResults;
  pools: readonly ConnectionPool[] = [];
  /** Whether callers act as themselves at some upstream. */
  hasCallerLogins = false;
  /** Of the upstreams that reloads have replaced or removed. */
  readonly replaced: Counts[] = [];
  /** Set when the proxy serves one client only, as over stdio. Servers are then told its capabilities. */
  soleClient: Client | undefined;
  /** Set when the era of the first requests is known before they come. */
  expectedEra: Era | undefined;
  /** Set when the proxy serves over HTTP. */
  url: string | undefined;
  mode: StartMode = 'eager';
  /** By server name. */
  readonly #ledgers = new Map<string, StateLedger>();
  #recent: RecentWindows | undefined;
  #byPrefix = new Map<string, ConnectionPool>();
  readonly #draining = new Map<ConnectionPool, Promise<void>>();

  constructor(private readonly options: RegistryOptions) {
    this.limits = options.limits;
    this.identity = options.identity;
    this.keptResults = options.keptResults;
  }

  /** An upstream that the caller may not see does not exist for it. The empty prefix finds the unprefixed one. */
  find(prefix: string, caller: Caller): ConnectionPool | undefined {
    const pool = this.#byPrefix.get(prefix);
    return pool && isVisible(pool, caller) && !lacksLogin(pool.upstream, caller) ? pool : undefined;
  }

  /** Unset once a reload has replaced the upstream. */
  poolOf({ upstream }: UpstreamConnection): ConnectionPool | undefined {
    const pool = this.#byPrefix.get(upstream.names.prefix);
    return pool?.upstream === upstream ? pool : undefined;
  }

  visibleTo(caller: Caller): readonly ConnectionPool[] {
    const granted = this.grantedTo(caller);
    return this.hasCallerLogins ? granted.filter(({ upstream }) => !lacksLogin(upstream, caller)) : granted;
  }

  /** Also those to which the caller has yet to log in. */
  grantedTo(caller: Caller): readonly ConnectionPool[] {
    return caller.grants || caller.profile ? this.pools.filter((pool) => isVisible(pool, caller)) : this.pools;
  }

  /** The connections whose lists `client` is shown. */
  connectionsFor(client: Client): UpstreamConnection[] {
    return this.visibleTo(client.caller).map((pool) => pool.listedFor(client));
  }

  /**
   * Starts what is new, stops what is gone, and restarts only what is reached in another way.
   * Returns the upstreams that are gone, and all those whose lists may look different to clients.
   */
  apply({
    servers,
    toolNameLength,
  }: Pick<Config, 'servers' | 'toolNameLength'>): Record<'gone' | 'changed', Upstream[]> {
    const kept = servers.map((server) => this.pools.find(({ upstream }) => upstream.reaches(server)));
    const gone = this.pools.filter((pool) => !kept.includes(pool));
    for (const pool of gone) {
      this.replaced.push(pool.upstream.counts);
      this.#draining.set(
        pool,
        pool.drain().finally(() => this.#draining.delete(pool)),
      );
    }
    const changed = [...gone];
    this.pools = servers.map((server, at) => {
      const names = new Namespace(server.prefix, toolNameLength, server.override);
      const pool = kept[at] ?? this.#start(server, names);
      const changes = kept[at]?.upstream.reconfigure(server, names);
      if (changes) pool.reconfigure(changes);
      if (!changes || changes.names || changes.access) changed.push(pool);
      return pool;
    });
    this.hasCallerLogins = this.pools.some(({ upstream }) => upstream.callerLogins);
    this.#byPrefix = new Map(this.pools.map((pool) => [pool.upstream.names.prefix, pool]));
    return { gone: gone.map(({ upstream }) => upstream), changed: changed.map(({ upstream }) => upstream) };
  }

  /** Whether a write through any upstream is under way. */
  get writing(): boolean {
    return this.pools.some(({ upstream }) => upstream.cache.writing);
  }

  /** A caller has written, and so will not be served the older entries of any upstream. */
  written(): void {
    for (const { upstream } of this.pools) this.options.invalidated(upstream);
  }

  async close(): Promise<void> {
    this.apply({ servers: [], toolNameLength: 0 });
    this.keptResults.close();
    const pools = [...this.#draining.keys()];
    // A client kills a stdio proxy that takes more than a moment to end.
    for (const pool of pools) pool.hurry(this.soleClient !== undefined);
    await Promise.all(pools.map((pool) => pool.close()));
  }

  /** A server waits for its predecessor, which may hold a port or a lock, or be writing what the new one would cache. */
  #start(server: ServerConfig, names: Namespace): ConnectionPool {
    const { storage } = this.options;
    const { soleClient, expectedEra, url } = this;
    // To its clients, a renamed server with the same prefix is still the one that they wrote to.
    const former = this.#byPrefix.get(names.prefix)?.upstream.ledger;
    const saved = (): SavedWriters | undefined =>
      url && storage.local ? new SavedWriters(storage.local, url, server.name) : undefined;
    const ledger = getOrAdd(this.#ledgers, server.name, () => former ?? new StateLedger(saved()));
    const upstream = new Upstream(server, names, { ...this.options, soleClient, expectedEra, ledger });
    const replaced = Promise.all(
      [...this.#draining].map(async ([pool, ended]) => {
        if (!succeeds(pool.upstream.server, server)) return;
        pool.hurry(false);
        await ended;
        upstream.cache.inheritWrites(pool.upstream.cache);
      }),
    );
    const allWrites = (): number => storage.callerWrites.position;
    const pool = new ConnectionPool(upstream, {
      ...this.options,
      mode: this.mode,
      recent: soleClient && storage.local && (this.#recent ??= new RecentWindows(storage.local)),
      replaced,
      allWrites,
    });
    pool.start();
    return pool;
  }
}

const isVisible = ({ upstream }: ConnectionPool, caller: Caller): boolean => upstream.access.visibleTo(caller);
