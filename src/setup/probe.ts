// Starts servers as windows would, to see that they work and to save their lists.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { status, type UpstreamStatus } from '../admin/status.js';
import { ignore } from '../base/waiting.js';
import { ConfigError } from '../config/errors.js';
import { resolveConfig } from '../config/resolve.js';
import type { ServerInput } from '../config/schema.js';
import { inCheckout } from '../config/sections/selection.js';
import type { Config, HttpEndpoint, ServerConfig } from '../config/types.js';
import { ALL_KINDS, KINDS } from '../federation/catalog/kinds.js';
import { Host } from '../host.js';
import { type Client, detachedCall } from '../protocol/call.js';
import { OPERATOR } from '../protocol/caller.js';
import { MODERN, NEWEST_LEGACY, PRODUCT } from '../protocol/vocabulary.js';
import { Log } from '../telemetry/log.js';

const AT_ONCE = 24;

export interface ProbedServer {
  name: string;
  keys: ServerInput;
  /** For a project's server: the project's folder, and the same in another worktree if there is one. */
  roots?: string[];
  /** As it will be in the config, so that a login made now is this entry's then. */
  entry?: HttpEndpoint['entry'];
}

export type Outcome = { tools: string[] } | { failure: string; needsLogin?: ServerConfig; secrets: string[] };

export interface ProbeOptions {
  /** Whether to save the lists. */
  save: boolean;
  /** Is given a function that names the servers that are starting. */
  onProgress: (starting: () => string[]) => void;
}

// Lists that are equal for these two, in two folders, are lent to any first window.
const ABLE: Client = {
  caller: OPERATOR,
  era: 'modern',
  revision: MODERN,
  capabilities: { roots: {}, sampling: {}, elicitation: { form: {}, url: {} } },
  info: { name: PRODUCT.name },
};
const PLAIN: Client = { ...ABLE, era: 'legacy', revision: NEWEST_LEGACY, capabilities: {} };

export async function probe(servers: ProbedServer[], options: ProbeOptions): Promise<Map<ProbedServer, Outcome>> {
  const outcomes = new Map<ProbedServer, Outcome>();
  const elsewhere = mkdtempSync(join(tmpdir(), `${PRODUCT.name}-`));
  try {
    for (let at = 0; at < servers.length; at += AT_ONCE) {
      const batch = servers.slice(at, at + AT_ONCE);
      const first = await startAll(batch, ABLE, (server) => configOf(server, 0, process.cwd()), options);
      const working = options.save ? batch.filter((server) => 'tools' in (first.get(server) ?? {})) : [];
      const again = await startAll(working, PLAIN, (server) => bare(configOf(server, -1, elsewhere)), options);
      for (const [server, outcome] of first) {
        const more = again.get(server) ?? outcome;
        const both = 'tools' in outcome && 'tools' in more && [...new Set([...outcome.tools, ...more.tools])];
        outcomes.set(server, both ? { tools: both } : outcome);
      }
    }
  } finally {
    rmSync(elsewhere, { recursive: true, force: true });
  }
  return outcomes;
}

/** Throws `ConfigError`. */
function configOf({ name, keys, roots, entry }: ProbedServer, rootAt: number, folder: string): Config {
  const root = roots?.at(rootAt);
  const config = resolveConfig({ mcpServers: { [name]: root ? inCheckout({ keys }, root).keys : keys } });
  for (const { endpoint } of config.servers) {
    if (endpoint.type === 'stdio') endpoint.cwd ??= folder;
    if ('url' in endpoint) endpoint.entry = entry;
  }
  return config;
}

/** As under a client that passes on little of its environment. */
function bare(config: Config): Config {
  for (const { endpoint } of config.servers) {
    if (endpoint.type === 'stdio' && endpoint.inherit) endpoint.inherit.globs = [];
  }
  return config;
}

async function startAll(
  batch: ProbedServer[],
  client: Client,
  configFor: (server: ProbedServer) => Config,
  { save, onProgress }: ProbeOptions,
): Promise<Map<ProbedServer, Outcome>> {
  const outcomes = new Map<ProbedServer, Outcome>();
  const started: { probed: ProbedServer; config: Config }[] = [];
  for (const probed of batch) {
    try {
      started.push({ probed, config: configFor(probed) });
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      outcomes.set(probed, { failure: error.problems.join(' '), secrets: [] });
    }
  }
  if (started.length === 0) return outcomes;
  const host = new Host(together(started.map(({ config }) => config)), new Log(ignore, 'silent'), { localStore: save });
  const upstreams = (): UpstreamStatus[] => status(host.dispatcher, { withAdvice: false }).upstreams;
  onProgress(() => upstreams().flatMap(({ state, name }) => (state === 'starting' ? name : [])));
  try {
    host.dispatcher.start(client, 'live');
    const list = async (method: string): Promise<unknown> =>
      host.dispatcher.handle({ ...detachedCall(method, {}), client });
    await Promise.allSettled(ALL_KINDS.map((kind) => list(KINDS[kind].method)));
    for (const [at, { state, lastError = `it is ${state}` }] of upstreams().entries()) {
      const { primary, upstream } = host.dispatcher.registry.pools[at] ?? {};
      const tools = primary?.catalog.list('tools');
      const failure = state === 'up' ? (tools?.known ? undefined : 'it did not list its tools') : lastError;
      const needsLogin = state === 'needs-login' ? upstream?.server : undefined;
      const outcome = failure
        ? { failure, needsLogin, secrets: host.dispatcher.config.secrets }
        : { tools: tools?.items.map(({ own }) => own) ?? [] };
      outcomes.set(started[at]?.probed as ProbedServer, outcome);
    }
  } finally {
    await host.close();
  }
  return outcomes;
}

/** One config with the one server of each. Names may repeat among them, so prefixes are made up. */
function together(configs: Config[]): Config {
  const [first] = configs as [Config];
  const servers = configs.flatMap((config, at) => config.servers.map((server) => ({ ...server, prefix: `s${at}` })));
  const startupWait = first.limits.startupWait + Math.max(...servers.map(({ startupTimeout }) => startupTimeout));
  const limits = { ...first.limits, startupWait, firstListWait: startupWait, drain: 0 };
  return { ...first, servers, limits, secrets: configs.flatMap(({ secrets }) => secrets) };
}
