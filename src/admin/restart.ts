import { excerpt } from '../protocol/errors.js';
import type { Asker } from './asker.js';
import { healthOf, type UpstreamHealth } from './health.js';

export type Restarted = Pick<UpstreamHealth, 'state' | 'health' | 'lastError'>;

/** Resolves once the server is up again, or has failed to start. */
export async function restart({ dispatcher: { registry, log }, caller }: Asker, server: string): Promise<Restarted> {
  const pool = registry.pools.find(({ upstream }) => upstream.name === server);
  if (!pool) throw new Error(`The config has no enabled server "${excerpt(server)}"`);
  log.info(`${server} is being restarted by ${caller.name}`, { upstream: server });
  await pool.restart();
  const { state, health, lastError } = healthOf(pool, log);
  return { state, health, lastError };
}
