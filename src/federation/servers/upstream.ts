import { isDeepStrictEqual } from 'node:util';
import { anyGlob, type Matcher } from '../../base/glob.js';
import { Cache, type Storage } from '../../cache/cache.js';
import type { CacheCounters } from '../../cache/entries/counters.js';
import type { Touched } from '../../cache/invalidation/invalidation.js';
import type { RateCounts } from '../../cache/stores/rate-counts.js';
import type { Limits, ServerConfig } from '../../config/types.js';
import type { Client } from '../../protocol/call.js';
import type { Caller } from '../../protocol/caller.js';
import { asObject } from '../../protocol/json/json.js';
import type { Era } from '../../protocol/vocabulary.js';
import type { Log } from '../../telemetry/log.js';
import { actsAsCaller } from '../../upstream/oauth/callers/kinds.js';
import { CallerLogins } from '../../upstream/oauth/callers/logins.js';
import { loginChanged, loginFingerprint } from '../../upstream/oauth/fingerprint.js';
import { Bulkheads } from '../../upstream/queues/bulkheads.js';
import { Incidents } from '../../upstream/reliability.js';
import { Access } from '../access/access.js';
import type { Observations } from '../advice/observations.js';
import type { Item } from '../catalog/items.js';
import { ListDocuments } from '../catalog/saved/documents.js';
import { type Declaration, declarations, touchedBy } from '../names/declared-writes.js';
import type { Namespace } from '../names/namespace.js';
import type { KeptResults } from '../results/kept.js';
import {
  addressOf,
  headersFor,
  identityOf,
  keepsConnections,
  listedServerKey,
  type ServerFacts,
  type Surroundings,
} from '../sharing.js';
import { surroundingsOf } from '../surroundings/surroundings.js';
import type { StateLedger } from './client-state.js';
import { Eras } from './eras.js';

export interface UpstreamOptions {
  limits: Limits;
  storage: Storage;
  observations: Observations;
  keptResults: KeptResults;
  rateCounts: RateCounts;
  soleClient: Client | undefined;
  expectedEra: Era | undefined;
  ledger: StateLedger;
  log: Log;
  stateSecret: () => string;
  /** A caller has logged in to the server, or out of it. */
  loginChanged: (upstream: Upstream, caller: Caller) => void;
  /** Entries may have been invalidated. */
  invalidated: (upstream: Upstream) => void;
}

/** Which parts of an upstream a reload has changed. */
export interface Changes {
  names: boolean;
  access: boolean;
  cache: boolean;
}

/** What goes on counting for a server after a reload has replaced its `Upstream`. */
export interface Counts {
  name: string;
  incidents: Incidents;
  cache: Readonly<CacheCounters>;
}

/** One configured server, as all connections to it have it in common: its names, rules, queues and cache. */
export class Upstream implements ServerFacts {
  access: Access;
  readonly name: string;
  readonly eras: Eras;
  readonly ledger: StateLedger;
  readonly soleClient: Client | undefined;
  readonly replica: boolean;
  /** As they were when the server was set up. */
  readonly surroundings: Surroundings | undefined;
  readonly bulkheads: Bulkheads;
  readonly cache: Cache;
  /** Unset where lists are not saved. */
  readonly listDocuments: ListDocuments | undefined;
  readonly observations: Observations;
  readonly keptResults: KeptResults;
  readonly rateCounts: RateCounts;
  readonly incidents = new Incidents();
  /** Puts `*` in the place of secrets. */
  readonly redact: (text: string) => string;
  /** The OAuth login that its connections and entries belong to. */
  readonly login: string;
  /** Set where each caller acts as itself, and nobody as the operator. */
  readonly callerLogins: CallerLogins | undefined;
  #identity: string | undefined;
  #readOnlyTools: Matcher;
  #writes: Declaration[];

  constructor(
    public server: ServerConfig,
    public names: Namespace,
    options: UpstreamOptions,
  ) {
    const { limits, storage, soleClient, log } = options;
    this.login = loginFingerprint(server.endpoint);
    this.name = server.name;
    this.callerLogins = actsAsCaller(server.endpoint)
      ? new CallerLogins(server.name, server.endpoint, {
          records: storage.shared?.records,
          secret: options.stateSecret,
          log,
          changed: (caller) => options.loginChanged(this, caller),
        })
      : undefined;
    this.observations = options.observations;
    this.keptResults = options.keptResults;
    this.rateCounts = options.rateCounts;
    this.redact = (text) => log.redact(text, '*');
    this.access = new Access(server, names);
    this.#readOnlyTools = anyGlob(server.readOnlyTools);
    this.#writes = declarations(server);
    this.eras = new Eras(server, soleClient, options.expectedEra);
    this.ledger = options.ledger;
    this.soleClient = soleClient;
    this.replica = !soleClient && !!storage.shared?.spansMachines;
    this.surroundings = surroundingsOf(server.endpoint);
    const savable = server.endpoint.type !== 'in-process' && server.endpoint.type !== 'unusable';
    // A caller's lists end with its login, so they are not saved.
    const store = savable && !this.callerLogins ? storage.local : undefined;
    this.listDocuments = store && new ListDocuments(store, server.name, listedServerKey(this));
    this.bulkheads = new Bulkheads(server, limits);
    this.cache = new Cache(server, {
      ...storage,
      address: addressOf(server),
      names: () => this.names,
      redact: this.redact,
      invalidated: () => options.invalidated(this),
      maxSubscriptions: limits.subscriptions,
    });
  }

  get identity(): string {
    return (this.#identity ??= identityOf(this));
  }

  get counts(): Counts {
    return { name: this.name, incidents: this.incidents, cache: this.cache.counters };
  }

  /** After a login or logout its connections and entries belong to another user, and it must be replaced. */
  get loginChanged(): boolean {
    return loginChanged(this.server.endpoint, this.login);
  }

  /** `tool` is the server's own name, and `item` what the server lists under it. */
  isReadOnly(tool: string, item: Item | undefined): boolean {
    return asObject(item?.source.annotations)?.readOnlyHint === true || this.#readOnlyTools(tool);
  }

  /** All that the config says a writing tool touches. Unset if it says nothing. */
  declaredWrites(tool: string, item: Item | undefined): Touched | undefined {
    return this.#writes.length > 0 ? touchedBy(this.#writes, this.names, tool, item?.exposed) : undefined;
  }

  /** Whether `server` is reached as this one is, so that its connections can stay. */
  reaches(server: ServerConfig): boolean {
    return keepsConnections(this.server, server) && !this.loginChanged;
  }

  /** Takes on the settings that need no new connection. */
  reconfigure(server: ServerConfig, names: Namespace): Changes {
    const differs = (...keys: (keyof ServerConfig)[]): boolean =>
      keys.some((key) => !isDeepStrictEqual(this.server[key], server[key]));
    const changes = {
      names: differs('prefix', 'override') || names.toolNameLength !== this.names.toolNameLength,
      access: differs('allow', 'deny'),
      cache: differs('prefix', 'cache', 'readOnlyTools'),
    };
    this.server = server;
    this.names = names;
    if (changes.names || changes.access) this.access = new Access(server, names);
    if (changes.cache) this.cache.reconfigure(server);
    this.#readOnlyTools = anyGlob(server.readOnlyTools);
    this.#writes = declarations(server);
    this.bulkheads.reconfigure(server);
    return changes;
  }

  /** The server's config with the headers that `caller` was given for it. */
  serverFor(caller: Caller): ServerConfig {
    const { endpoint } = this.server;
    const own = headersFor(this.server, caller);
    if (!own || !('url' in endpoint)) return this.server;
    return { ...this.server, endpoint: { ...endpoint, headers: { ...endpoint.headers, ...own } } };
  }
}
