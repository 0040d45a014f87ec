import { digest } from '../base/digest.js';
import type { CacheCounters } from '../cache/entries/counters.js';
import { advise } from '../federation/advice/advice.js';
import type { Advice, Suggestion } from '../federation/advice/types.js';
import { ALL_KINDS, type CoreKind, extensionFor } from '../federation/catalog/kinds.js';
import type { Dispatcher } from '../federation/pipeline/dispatcher.js';
import type { ConnectionPool } from '../federation/servers/pool.js';
import { OPERATOR } from '../protocol/caller.js';
import { excerpt } from '../protocol/errors.js';
import { asString } from '../protocol/json/json.js';
import { type Era, PRODUCT } from '../protocol/vocabulary.js';
import { LATENCY_BOUNDS, type RequestRecord, type Series } from '../telemetry/activity.js';
import { type Bin, quantile } from '../telemetry/latencies.js';
import type { ChannelStatus } from '../upstream/diagnostics.js';
import { isDashboard } from './asker.js';
import { healthOf, type UpstreamHealth } from './health.js';
import { keepersIn, type ListedLogin, listLogins } from './logins/listing.js';
import { totals } from './totals.js';

const MAX_SUGGESTIONS = 5;

export type UpstreamState = ChannelStatus['state'];

export interface UpstreamStatus extends UpstreamHealth {
  name: string;
  prefix: string;
  transport: string;
  era?: Era;
  protocol?: string;
  /** What is wrong with its lists. */
  problems: string[];
  counts: Record<CoreKind, number>;
  /** The size of its tools' definitions, as they are listed. */
  toolBytes: number;
  /** Changes whenever one of the lists does that the dashboard may see. */
  listsVersion: string;
  /** Of the responses that carried its tool results, reads and prompts to clients. */
  sentBytes: number;
  connections: number;
  restarts: number;
  /** Of clients' requests to it. Null before the first. */
  latency: Record<'medianMs' | 'p95Ms', number | null>;
  active: number;
  queued: number;
  cache: CacheCounters;
  advice?: Advice;
  /** The best of the advice's rules for resources. */
  suggestions: Suggestion[];
}

export interface RecentRequest extends RequestRecord {
  /** A listed tool's name on its server. A long prefix may have left nothing of it in `target`. */
  ownName?: string;
}

/** One snapshot behind `status`, the metrics and the dashboard. It holds no secrets and no contents. */
export interface Status {
  version: string;
  uptimeMs: number;
  configFile?: string;
  /** Set for a stdio proxy, which serves one window of a client. */
  window?: { client: string; folder: string; pid: number };
  /** Legacy sessions and modern listen streams. */
  listeners: number;
  /** `redisUp` is unset without Redis. */
  cache: { bytes: number; maxSize: number; redisUp?: boolean };
  /** Set while an edit of the config is refused, and the one before it still runs. */
  rejectedReload?: Dispatcher['rejectedReload'];
  upstreams: UpstreamStatus[];
  /** Who is logged in where. Unset without a `perCaller` server, and while the logins cannot be read. */
  logins?: ListedLogin[];
  /** Of all requests, finer than the buckets of `requests`. */
  latencies: Bin[];
  latencyBounds: readonly number[];
  requests: Series[];
  recent: RecentRequest[];
  olderFailures: RecentRequest[];
}

export function status(dispatcher: Dispatcher, { withAdvice = true } = {}): Status {
  const { registry, notifier, observer, observations, storage, config, log } = dispatcher;
  const { activity } = observer;
  const advice = withAdvice ? advise(observations.history(), config) : undefined;
  const { soleClient } = registry;
  const tools = new Map(registry.pools.map((pool) => [pool.upstream.name, pool.representative.catalog.list('tools')]));
  const shown = (record: RequestRecord): RecentRequest => {
    const { method, upstream, target, error } = record;
    const own = method === 'tools/call' ? tools.get(upstream)?.byExposed(target)?.own : undefined;
    return { ...record, target: log.redact(target), ownName: own && log.redact(own), error: log.redact(error) };
  };
  return {
    version: PRODUCT.version,
    uptimeMs: Math.round(process.uptime() * 1000),
    configFile: config.file,
    window: soleClient && {
      client: excerpt(log.redact(asString(soleClient.info?.name) ?? 'an unnamed client')),
      folder: process.cwd(),
      pid: process.pid,
    },
    listeners: notifier.size,
    cache: {
      bytes: storage.memory.bytes,
      maxSize: config.cache.maxSize,
      redisUp: config.cache.redis === undefined ? undefined : storage.shared?.up,
    },
    rejectedReload: dispatcher.rejectedReload,
    upstreams: registry.pools.map((pool) => upstreamStatus(dispatcher, pool, advice?.get(pool.upstream.name))),
    latencies: activity.latencies(),
    latencyBounds: LATENCY_BOUNDS,
    requests: activity.series(),
    recent: activity.recent().map(shown),
    olderFailures: activity.olderFailures().map(shown),
  };
}

/** The logins are in a store, which `status` does not wait for. */
export async function statusWithLogins(dispatcher: Dispatcher): Promise<Status> {
  const keepers = keepersIn(dispatcher);
  const logins = keepers.length > 0 ? await listLogins(keepers).catch(() => undefined) : undefined;
  return { ...status(dispatcher), logins };
}

function upstreamStatus(
  { registry, observer, log }: Dispatcher,
  pool: ConnectionPool,
  advice?: Advice,
): UpstreamStatus {
  const { upstream, representative, connections } = pool;
  const { server, bulkheads } = upstream;
  const latencies = observer.activity.latencies(server.name);
  const { catalog, handshake } = representative;
  const tools = catalog.list('tools');
  const lists = ALL_KINDS.map((kind) => catalog.list(kind));
  const core = lists.filter(({ kind }) => !extensionFor(kind));
  return {
    name: server.name,
    prefix: server.prefix,
    transport: server.endpoint.type === 'auto' ? 'http' : server.endpoint.type,
    ...healthOf(pool, log),
    era: handshake?.era,
    protocol: handshake?.revision,
    problems: lists.flatMap(({ kind, problems }) => problems.map((text) => log.redact(`${kind}: ${text}`))),
    counts: Object.fromEntries(core.map(({ kind, items }) => [kind, items.length])) as Record<CoreKind, number>,
    toolBytes: tools.items.reduce(
      (sum, { own, exposed }, at) =>
        sum + (upstream.access.named(OPERATOR, 'tools', own, exposed) ? tools.encoded.sizeOf(at) : 0),
      0,
    ),
    listsVersion: listsVersion(pool),
    sentBytes: observer.activity.sentBytes(server.name),
    connections: connections.filter(({ asleep }) => !asleep).length,
    active: bulkheads.active,
    queued: bulkheads.queued,
    latency: { medianMs: quantile(0.5, latencies), p95Ms: quantile(0.95, latencies) },
    ...totals(upstream.counts, registry.replaced),
    advice,
    suggestions: advice?.rules.filter(({ rule }) => rule.match !== undefined).slice(0, MAX_SUGGESTIONS) ?? [],
  };
}

const serials = new WeakMap<object, number>();
let lastSerial = 0;

/** A list keeps its array of items until they change. */
function listsVersion({ connections, representative }: ConnectionPool): string {
  // Other clients' own connections come and go, and the dashboard lists through none of them.
  const others = connections.filter(({ audience: { owner } }) => !owner || isDashboard(owner));
  const lists = [representative, ...others].flatMap(({ catalog }) => ALL_KINDS.map((kind) => catalog.list(kind).items));
  for (const items of lists) if (!serials.has(items)) serials.set(items, ++lastSerial);
  return digest(lists.map((items) => serials.get(items)).join());
}
