import { dirname, resolve } from 'node:path';
import { webProxySecrets } from '../base/web-proxy.js';
import { resolveAuth } from './sections/auth.js';
import { checkCallerLogins } from './sections/caller-logins.js';
import { translateDocument } from './dialects/document.js';
import { ConfigError } from './errors.js';
import { Diagnostics, type Source } from './checks/diagnostics.js';
import { settingsSchema, type FederationConfig, type ParsedSettings } from './schema.js';
import { Secrets } from './values/secrets.js';
import { confineFlaws } from './sections/flaws.js';
import { resolveProfiles } from './sections/profiles.js';
import { selectEntries, type Selection } from './sections/selection.js';
import { resolveServers } from './sections/servers.js';
import { remoteProjectEntries, twinsAmong } from './sections/twins.js';
import type { CacheConfig, Config, Limits } from './types.js';
import { duration } from './values/units.js';
import { validate } from './checks/validate.js';
import { hasScheme, ValueReader } from './values/reader.js';

const DEFAULT_DISK_BYTES = 1e9;

export interface ConfigOptions extends Selection {
  /** Replaces the top-level `cache.ttl`. */
  ttl?: string;
  /** Where `${VARIABLES}` come from; `process.env` by default. */
  env?: NodeJS.ProcessEnv;
  /** An error within a server's entry makes that server unusable, and is not thrown. */
  confineFlaws?: boolean;
}

/** Checks a config object and fills it in. Relative paths start from the current folder. Throws `ConfigError`. */
export function resolveConfig(input: FederationConfig, options: ConfigOptions = {}): Config {
  return resolveSource({ value: input }, options);
}

export function resolveSource(source: Source, options: ConfigOptions): Config {
  const diagnostics = new Diagnostics(source);
  const file = source.file && resolve(source.file);
  const secrets = new Secrets();
  const context = { environments: [options.env ?? process.env], folder: file ? dirname(file) : process.cwd(), secrets };
  const reader = new ValueReader(context, diagnostics, (path, { what, remedy }) =>
    diagnostics.error(path, `${what}. ${remedy}.`),
  );

  const { entries: outer, settings: all } = translateDocument(source, diagnostics);
  const { projects, ...written } = all;
  if (!outer && !projects) {
    diagnostics.error([], 'no "mcpServers". A config looks like { "mcpServers": { "docs": { "url": "…" } } }.');
  }
  const settings = parseSettings(all, diagnostics);
  const entries = selectEntries(outer ?? [], projects, options, diagnostics);
  const ttl = options.ttl === undefined ? settings.cache.ttl : parseTtlOption(options.ttl);

  const resolved = resolveServers(entries, ttl, written, reader);
  const servers = options.confineFlaws ? confineFlaws(resolved, entries, diagnostics) : resolved;
  const unusable = entries.filter(({ name }) =>
    servers.some((server) => server.name === name && server.endpoint.type === 'unusable'),
  );
  const identify = twinsAmong(() => [...(outer ?? []), ...remoteProjectEntries(projects)], context, unusable);
  for (const { name, endpoint } of servers) {
    const entry = entries.find((each) => each.name === name);
    if (entry && 'url' in endpoint) endpoint.entry = identify(entry);
  }
  if (servers.length === 0 && options.client === undefined) diagnostics.warn([], 'no server is enabled.');
  const http = resolveHttp(settings.http, reader);
  const auth = resolveAuth(settings, entries, reader);
  const profiles = resolveProfiles(settings, entries, diagnostics);
  const cache = resolveCache(settings.cache, auth !== undefined, reader);
  const stateSecret =
    settings.stateSecret && reader.checked(['stateSecret'], settings.stateSecret, 'a secret', (text) => text !== '');
  for (const secret of [stateSecret, ...webProxySecrets(process.env)]) secrets.add(secret);
  checkCallerLogins({ servers, auth, stateSecret }, entries, diagnostics);
  diagnostics.throwIfAny();

  return {
    file,
    servers,
    cache,
    limits: resolveLimits(settings.limits),
    http,
    auth,
    resourceTools: settings.resourceTools,
    toolSearch: settings.toolSearch,
    largeResults: settings.largeResults,
    profiles,
    toolNameLength: settings.toolNameLength,
    stateSecret,
    secrets: secrets.list(),
    warnings: diagnostics.warnings,
  };
}

/** An invalid section is replaced by its defaults, only so that the other sections can still be checked. */
function parseSettings(written: Record<string, unknown>, diagnostics: Diagnostics): ParsedSettings {
  const invalid = new Set<unknown>();
  const settings = validate(settingsSchema, written, diagnostics, (path) => {
    invalid.add(path[0]);
    return path;
  });
  return settings ?? settingsSchema.parse(Object.fromEntries(Object.entries(written).filter(([k]) => !invalid.has(k))));
}

function parseTtlOption(text: string): number {
  const { data, error } = duration.safeParse(text);
  if (error) throw new ConfigError(`--ttl ${error.issues[0]?.message}`);
  return data;
}

function resolveCache(
  { maxSize, maxEntrySize, disk, redis: written }: ParsedSettings['cache'],
  authenticated: boolean,
  reader: ValueReader,
): CacheConfig {
  // An empty value means no Redis, so that "${REDIS_URL:-}" serves a laptop and a cluster alike.
  const accepts = (url: string): boolean => url === '' || hasScheme(url, /^rediss?:$/);
  const redis = written && reader.checked(['cache', 'redis'], written, 'a redis:// or rediss:// URL', accepts);
  if (redis) reader.context.secrets.addUrl(new URL(redis));
  return {
    maxSize,
    maxEntrySize: Math.min(maxEntrySize, maxSize),
    disk: (disk ?? (!authenticated && DEFAULT_DISK_BYTES)) || 0,
    ...(redis && { redis }),
  };
}

/** A limit that is written holds for every case, also where the defaults differ. */
function resolveLimits({
  startupWait,
  connections,
  connectionsPerCaller,
  ...limits
}: ParsedSettings['limits']): Limits {
  return {
    ...limits,
    // Codex gives up on a handshake after 8 s, and most clients on a list after 30 s.
    startupWait: startupWait ?? 7000,
    firstListWait: startupWait ?? 25_000,
    connections: connections ?? 100,
    connectionsPerCaller: connectionsPerCaller ?? 16,
    // A session costs far less than a process.
    forUrls: { connections: connections ?? 2000, connectionsPerCaller: connectionsPerCaller ?? 1500 },
  };
}

function resolveHttp(written: ParsedSettings['http'], reader: ValueReader): Config['http'] {
  const read = (key: keyof typeof written, expected: string, form: RegExp): string[] =>
    written[key].flatMap(
      (item, index) =>
        reader.checked(['http', key, index], item, expected, (text) => form.test(text))?.toLowerCase() ?? [],
    );
  const originForm = /^[a-z][\w+.-]*:\/\/[^\s/*@]+\/?$/i;
  const origins = read('allowedOrigins', 'an origin such as "https://app.example"', originForm);
  return {
    allowedHosts: read('allowedHosts', 'a host name such as "mcp.example"', /^[^\s/*@]+$/),
    // As a browser sends them: no trailing slash and no default port.
    allowedOrigins: origins.map((origin) => (URL.parse(origin)?.href ?? origin).replace(/\/$/, '')),
  };
}
