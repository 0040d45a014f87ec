import type { Readable, Writable } from 'node:stream';
import { homeFolder } from './base/home.js';
import type { Storage } from './cache/cache.js';
import { CallerWrites } from './cache/invalidation/caller-writes.js';
import { Neighbours } from './cache/stores/local/neighbours.js';
import { LocalStore } from './cache/stores/local/store.js';
import { MemoryStore } from './cache/stores/memory.js';
import { RedisStore } from './cache/stores/redis/store.js';
import { ConfigError } from './config/errors.js';
import type { Config } from './config/types.js';
import type { HttpServer } from './downstream/http/server.js';
import { ModernEndpoint } from './downstream/modern/endpoint.js';
import { type ServerTransport, serveTransport } from './downstream/duplex/sdk-transport.js';
import { serveStreams } from './downstream/duplex/stdio.js';
import { Dispatcher } from './federation/pipeline/dispatcher.js';
import { ignore, within } from './base/waiting.js';
import type { CallMiddleware } from './protocol/call.js';
import type { Log } from './telemetry/log.js';
import { renewalsEnded } from './upstream/oauth/renewals.js';
import { watchLogins } from './upstream/oauth/watch.js';

export interface HostOptions {
  middleware?: readonly CallMiddleware[];
  localStore?: boolean;
}

/** Puts the stages together, and owns their life: start, reload, shutdown. */
export class Host {
  readonly dispatcher: Dispatcher;
  readonly #storage: Storage;
  readonly #local: LocalStore | undefined;
  readonly #modern: ModernEndpoint;
  readonly #servers = new Set<HttpServer>();
  readonly #transports = new Set<ServerTransport>();
  #endLoginWatch: () => void = ignore;
  #closing: Promise<void> | undefined;
  #hurry: () => void = ignore;

  constructor(
    config: Config,
    private readonly log: Log,
    { middleware = [], localStore = false }: HostOptions,
  ) {
    this.#adopt(config);
    const { redis, disk } = config.cache;
    const local = (this.#local = localStore ? new LocalStore({ home: homeFolder(), log, maxBytes: disk }) : undefined);
    const shared = redis === undefined ? local : new RedisStore(redis, log, local);
    const callerWrites = new CallerWrites(shared);
    const neighbours = local && new Neighbours(local, callerWrites);
    this.#storage = { memory: new MemoryStore(config.cache), shared, local, callerWrites, neighbours };
    this.dispatcher = new Dispatcher(config, log, this.#storage, middleware);
    this.#modern = new ModernEndpoint(this.dispatcher);
  }

  /** Resolves to the URL of the MCP endpoint. */
  async listen(port: number, host = '127.0.0.1'): Promise<string> {
    const [{ HttpServer }, { pages }] = await Promise.all([
      import('./downstream/http/server.js'),
      import('./admin/pages.js'),
    ]);
    const server = new HttpServer(this.dispatcher, this.#modern, pages(this.dispatcher));
    try {
      const url = await server.listen(port, host);
      if (this.#closing) throw new Error('The federation has been closed');
      this.#servers.add(server);
      this.dispatcher.registry.url ??= url;
      this.dispatcher.start();
      return url;
    } catch (error) {
      await server.close();
      throw error;
    }
  }

  /** Resolves when the client has hung up. */
  serveStreams(input: Readable, output: Writable): Promise<void> {
    return serveStreams(this.dispatcher, this.#modern, input, output);
  }

  connect(transport: ServerTransport): Promise<void> {
    this.dispatcher.start();
    this.#transports.add(transport);
    return serveTransport(this.dispatcher, this.#modern, transport, () => this.#transports.delete(transport));
  }

  reload(config: Config): void {
    if (this.#closing) return;
    for (const server of this.#servers) server.vet(config);
    const { redis } = this.dispatcher.config.cache;
    if (redis !== config.cache.redis) throw new ConfigError('cache.redis has changed, which takes a restart');
    this.#adopt(config);
    this.#storage.memory.resize(config.cache);
    this.#local?.resize(config.cache.disk);
    this.dispatcher.reconfigure(config);
    for (const server of this.#servers) server.reconfigure(config);
  }

  /** Lets the requests under way finish, then ends every upstream. A second call stops waiting for the requests. */
  close(): Promise<void> {
    this.#hurry();
    return (this.#closing ??= this.#shutDown());
  }

  async #shutDown(): Promise<void> {
    this.#endLoginWatch();
    const hurried = new Promise<void>((resolve) => (this.#hurry = resolve));
    for (const server of this.#servers) server.stopAccepting();
    this.#modern.close();
    await within(this.dispatcher.limits.drain, Promise.race([this.dispatcher.observer.drained(), hurried]));
    // Upstreams first, so that the requests which outlasted the drain are still answered, with an error.
    await this.dispatcher.close();
    this.#storage.memory.close();
    for (const store of new Set([this.#storage.shared, this.#local])) await store?.close();
    await Promise.all([...this.#servers, ...this.#transports].map((edge) => edge.close()));
    // A rotated refresh token must be stored first.
    await Promise.race([renewalsEnded(), hurried]);
  }

  /** `login` and `logout` run in another process. */
  #followLogins(): void {
    const { dispatcher } = this;
    if (dispatcher.registry.pools.some(({ upstream }) => upstream.loginChanged)) {
      dispatcher.reconfigure(dispatcher.config);
    }
  }

  #adopt({ secrets, warnings, servers }: Config): void {
    this.#endLoginWatch();
    const endpoints = servers.map(({ endpoint }) => endpoint);
    this.#endLoginWatch = watchLogins(endpoints, () => this.#followLogins());
    this.log.conceal(secrets);
    for (const warning of warnings) this.log.warn(warning);
  }
}
