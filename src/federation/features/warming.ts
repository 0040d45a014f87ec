import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, detachedCall } from '../../protocol/call.js';
import { messageOf } from '../../protocol/errors.js';
import type { Log } from '../../telemetry/log.js';
import { forward } from '../forwarding/forward.js';
import type { UpstreamConnection } from '../servers/connection.js';
import type { Registry } from '../servers/registry.js';
import { warms } from '../catalog/startup.js';
import type { Upstream } from '../servers/upstream.js';
import { lacksLogin } from '../sharing.js';
import { skillFileTest } from './skills/skills.js';

const YIELD_MS = 50;
/** How long invalidations must have paused. */
const PAUSE_MS = 500;
const MAX_PAUSE_MS = 10 * 60_000;

/** Reads the resources that a `warm` rule matches: one at a time, and only while no client is queueing. */
export class Warmer {
  readonly #running = new WeakSet<UpstreamConnection>();
  readonly #due = new WeakMap<Upstream, { timer: NodeJS.Timeout; pause: number }>();

  constructor(
    private readonly registry: Registry,
    private readonly log: Log,
  ) {}

  warm(connection: UpstreamConnection): void {
    const { upstream, audience } = connection;
    if (this.#running.has(connection) || !warms(upstream.server) || lacksLogin(upstream, audience.caller)) return;
    this.#running.add(connection);
    void this.#readAll(connection).finally(() => this.#running.delete(connection));
  }

  /** Reads again what has ended, once invalidations have paused. */
  invalidated(upstream: Upstream): void {
    if (!warms(upstream.server)) return;
    const connections = (): UpstreamConnection[] =>
      this.registry.pools.find((pool) => pool.upstream === upstream)?.connections ?? [];
    const warming = (): boolean => connections().some((connection) => this.#running.has(connection));
    const last = this.#due.get(upstream);
    clearTimeout(last?.timer);
    // A server that announces a change whenever it is read would otherwise be read for ever.
    const pause = last && warming() && !this.registry.writing ? Math.min(MAX_PAUSE_MS, last.pause * 2) : PAUSE_MS;
    const timer = setTimeout(() => {
      if (this.registry.writing || warming()) timer.refresh();
      else for (const connection of connections()) this.warm(connection);
    }, pause).unref();
    this.#due.set(upstream, { timer, pause });
  }

  async #readAll(connection: UpstreamConnection): Promise<void> {
    const { catalog, warmReads } = connection;
    const resources = catalog.list('resources');
    await Promise.all([resources.refresh(), catalog.list('skills').refresh()]);
    const uris = new Set([...warmReads.uris.keys(), ...resources.items.map(({ own }) => own)]);
    for (const client of readersOf(connection)) await this.#read(connection, client, uris);
  }

  async #read(connection: UpstreamConnection, client: Client, uris: Set<string>): Promise<void> {
    const { upstream, catalog, warmReads } = connection;
    const { cache, bulkheads, name, access } = upstream;
    const isSkillFile = skillFileTest(catalog);
    const { evictions } = cache.counters;
    for (const uri of uris) {
      if (!cache.ruleFor({ kind: 'resources', target: uri })?.warm || !access.resource(client.caller, uri)) continue;
      // The skills extension forbids fetching a file before it is needed.
      if (isSkillFile(uri)) continue;
      while (bulkheads.queued > 0) await sleep(YIELD_MS, undefined, { ref: false });
      if (this.registry.writing) return this.invalidated(upstream);
      // In a full cache, going on would push out what clients really read.
      if (!connection.running || cache.counters.evictions > evictions) return;
      try {
        await forward({
          call: { ...detachedCall('resources/read', { uri }), client },
          connection,
          target: uri,
          prefetch: true,
        });
      } catch (error) {
        warmReads.uris.delete(uri);
        this.log.debug(`${name}: could not warm ${uri}: ${messageOf(error)}`);
      }
    }
  }
}

/** Whom to read for. An answer is only for clients like the one that asked, so these stand for the connection's own. */
function readersOf({ upstream, audience, warmReads }: UpstreamConnection): Client[] {
  // The connection also serves its caller under other profiles.
  const { client: plain } = detachedCall('resources/read', {}, { ...audience.caller, profile: undefined });
  // A server of both eras has a connection for each, which serves only its own.
  plain.era = upstream.eras.of(audience) ?? plain.era;
  const known = audience.owner ? [audience.owner] : [...warmReads.readers.values()];
  return known.length > 0 ? known.map(({ era, capabilities }) => ({ ...plain, era, capabilities })) : [plain];
}
