import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { MemoryStore } from '../cache/memory-store.js';
import { ReadCache } from '../cache/read-cache.js';
import type { RedisLink } from '../cache/redis/link.js';
import type { Entry } from '../cache/shelf.js';
import type { Limits, ServerConfig } from '../config/types.js';
import { type Caller, type Client, OPERATOR } from '../protocol/call.js';
import { anyGlob, type Matcher } from '../protocol/glob.js';
import type { Era, Identity } from '../protocol/vocabulary.js';
import type { Log } from '../telemetry/log.js';
import { UpstreamFailure } from '../upstream/failure.js';
import { Lanes } from '../upstream/lanes.js';
import { loginChanged, loginFingerprint } from '../upstream/oauth/fingerprint.js';
import { Access } from './access.js';
import { Branch, type BranchEvents } from './branch.js';
import type { Namespace } from './names.js';

/** What all members of one federation share. */
export interface Commons {
  configFile: string | undefined;
  limits: Limits;
  log: Log;
  identity: Identity;
  store: MemoryStore<Entry>;
  redis: RedisLink | undefined;
  events: BranchEvents;
  /** Set when the federation serves one client only, as over stdio. */
  soleClient: Client | undefined;
  /** Whether there is more than one caller. */
  authenticated: boolean;
}

const IDLE_CHECK_MS = 5000;
const DRAIN_CHECK_MS = 10;

/** One configured server: its names, rules and cache, and its connections to it. */
export class Member {
  readonly access: Access;
  readonly lanes: Lanes;
  readonly cache: ReadCache;
  readonly readOnlyTool: Matcher;
  readonly branches = new Map<string, Branch>();
  /** The operator's connection. It opens at start-up, finds out the era, and speaks for the member in `status`. */
  readonly primary: Branch;
  era: Era | undefined;
  /** The OAuth login that its connections and entries belong to. */
  readonly login: string;
  /** Resolves once the members that this one replaces have ended. Its connections wait for that. */
  readonly vacated: Promise<unknown>;
  readonly #credentials = new WeakMap<Caller, string>();
  readonly #closing = new Set<Promise<void>>();
  readonly #idleCheck: NodeJS.Timeout;
  #closed = false;

  constructor(
    readonly server: ServerConfig,
    readonly names: Namespace,
    readonly commons: Commons,
    /** The members that this one replaces, each once it has ended. */
    former: Promise<Member>[],
  ) {
    const { limits, store, redis } = commons;
    this.login = loginFingerprint(server.endpoint);
    this.access = new Access(server, names);
    this.lanes = new Lanes(server, limits);
    this.readOnlyTool = anyGlob(server.readOnlyTools);
    this.cache = new ReadCache({
      server,
      login: this.login,
      store,
      redis,
      qualify: names.qualifyUri,
      maxWatched: limits.subscriptions,
    });
    this.vacated = Promise.all(former.map(async (old) => this.cache.writes.inheritFrom((await old).cache.writes)));
    this.primary = new Branch(this, { key: '', caller: OPERATOR, owner: commons.soleClient });
    this.branches.set('', this.primary);
    const shortest = Math.min(server.idleTimeout ?? Infinity, limits.connectionIdle);
    this.#idleCheck = setInterval(() => this.#stopIdle(), Math.min(IDLE_CHECK_MS, shortest / 4)).unref();
  }

  /** After a login or logout it stands for somebody else, and must be replaced. */
  get loginChanged(): boolean {
    return loginChanged(this.server.endpoint, this.login);
  }

  /** The connection that serves `client`, opened on first use. */
  branchFor(client: Client): Branch {
    const key = this.keyFor(client);
    const branch = this.branches.get(key) ?? this.#open(key, client);
    branch.lastAsked = Date.now();
    return branch;
  }

  /** A legacy server keeps state per connection, so callers share one only on the operator's word. */
  keyFor({ caller, session }: Client): string {
    const { isolation } = this.server;
    if (this.era === 'modern' || isolation === 'shared') return this.#credentialOf(caller);
    return isolation === 'connection' && session && !this.commons.soleClient
      ? sessionKey(session.id)
      : caller.partition;
  }

  /** After an upgrade or a rollback, connections of both eras can be open. Callers share only while none is legacy. */
  reviewEra(): void {
    const before = this.era;
    const legacy = [...this.branches.values()].some(({ upstream }) => upstream.supervisor.connection?.era === 'legacy');
    this.era = legacy ? 'legacy' : 'modern';
    if (before && before !== this.era) this.commons.events.regrouped(this);
  }

  /** Within which a private answer may be reused. */
  partitionOf({ tenancy, upstream }: Branch, caller: Caller): string {
    return tenancy.owner || upstream.greeting?.era === 'legacy' ? tenancy.key : caller.partition;
  }

  /** The server's config with the headers that `caller` was given for it. */
  serverFor(caller: Caller): ServerConfig {
    const { endpoint } = this.server;
    const own = this.#headersOf(caller);
    if (!own || !('url' in endpoint)) return this.server;
    return { ...this.server, endpoint: { ...endpoint, headers: { ...endpoint.headers, ...own } } };
  }

  sessionEnded(id: string): void {
    const branch = this.branches.get(sessionKey(id));
    if (branch) this.#retire(branch);
  }

  /** Lets the requests under way finish first, for `limits.drain` at most. */
  async drain(): Promise<void> {
    const until = Date.now() + this.commons.limits.drain;
    const answering = ({ upstream }: Branch): boolean => upstream.supervisor.state === 'up' && !upstream.hung;
    const busy = (): boolean =>
      this.lanes.active + this.lanes.queued > 0 && [...this.branches.values()].some(answering);
    while (busy() && Date.now() < until) await sleep(DRAIN_CHECK_MS);
    await this.close();
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#idleCheck);
    this.cache.close();
    for (const branch of this.branches.values()) this.#retire(branch);
    await Promise.all(this.#closing);
  }

  #headersOf({ grants = [] }: Caller): Record<string, string> | undefined {
    const { name } = this.server;
    const sets = grants.filter(({ headers }) => Object.hasOwn(headers, name)).map(({ headers }) => headers[name]);
    return sets.length > 0 ? (Object.assign({}, ...sets) as Record<string, string>) : undefined;
  }

  #credentialOf(caller: Caller): string {
    if (!caller.grants) return '';
    let credential = this.#credentials.get(caller);
    if (credential === undefined) {
      const headers = this.#headersOf(caller);
      credential = headers ? `credential ${hash('sha256', JSON.stringify(headers), 'base64url')}` : '';
      this.#credentials.set(caller, credential);
    }
    return credential;
  }

  #open(key: string, client: Client): Branch {
    // A request that was being routed during a reload must not start a process that nobody would end.
    if (this.#closed) throw new UpstreamFailure('misplaced', this.server.name, 'it was shut down');
    const { caller, session } = client;
    const { limits } = this.commons;
    const others = [...this.branches.values()].filter((branch) => branch !== this.primary);
    const own = others.filter(({ tenancy }) => tenancy.caller.partition === caller.partition);
    if (own.length >= limits.connectionsPerCaller) this.#makeRoom(own, 'connectionsPerCaller');
    else if (others.length >= limits.connections) this.#makeRoom(others, 'connections');
    const owner = session && key === sessionKey(session.id) ? client : undefined;
    const branch = new Branch(this, { key, caller, owner });
    this.branches.set(key, branch);
    return branch;
  }

  #makeRoom(branches: Branch[], limit: keyof Limits): void {
    const [idlest] = branches.filter(unused).sort((a, b) => a.lastAsked - b.lastAsked);
    if (!idlest) {
      throw new UpstreamFailure('overloaded', this.server.name, `all its connections are busy (limits.${limit})`);
    }
    this.#retire(idlest);
  }

  #stopIdle(): void {
    const now = Date.now();
    const { idleTimeout = Infinity } = this.server;
    for (const branch of this.branches.values()) {
      const { supervisor, lastUsed } = branch.upstream;
      if (!unused(branch) || this.lanes.queued > 0) continue;
      const forgotten = now - Math.max(lastUsed, branch.lastAsked) >= this.commons.limits.connectionIdle;
      if (forgotten && branch !== this.primary) this.#retire(branch);
      else if (supervisor.state === 'up' && now - lastUsed >= idleTimeout) void supervisor.stop('idle');
    }
  }

  #retire(branch: Branch): void {
    this.branches.delete(branch.tenancy.key);
    const closing = branch.close().finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }
}

const sessionKey = (id: string): string => `session ${id}`;
const unused = ({ upstream }: Branch): boolean => !upstream.inUse && !upstream.supervisor.starting;
