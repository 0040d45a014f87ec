// Keeps an error in one server's entry from costing the other servers.
import type { Diagnostics } from '../checks/diagnostics.js';
import type { ServerEntry } from '../dialects/entry.js';
import { freeName } from '../dialects/tables.js';
import { ConfigError } from '../errors.js';
import type { Config, ServerConfig } from '../types.js';
import { prefixOf } from './selection.js';
import { isUsablePrefix, unusableServer } from './servers.js';

/** Takes the errors within entries out of `diagnostics`. Those of an entry that is off become warnings. */
export function confineFlaws(
  servers: ServerConfig[],
  entries: ServerEntry[],
  diagnostics: Diagnostics,
): ServerConfig[] {
  const on = entries.filter(
    ({ keys, isMalformed, locate }) => (keys.disabled !== true || isMalformed) && locate([]).length > 0,
  );
  const flaws = new Map(on.map((entry) => [entry, diagnostics.takeErrors(entry.locate([]))]));
  for (const path of diagnostics.entryPaths) diagnostics.warnings.push(...diagnostics.takeErrors(path));
  const flawed = on.filter((entry) => flaws.get(entry)?.length);
  if (flawed.length === 0) return servers;

  const sound = servers.filter(({ name }) => !flawed.some((entry) => entry.name === name));
  const taken = new Set(sound.map(({ prefix }) => prefix));
  const standIns = flawed.map((entry) => {
    // It keeps its prefix if it can, so that a call to one of its tools is told of the flaw.
    const wanted = prefixOf(entry.name, entry.keys);
    const keeps = entry.keys.prefix === false ? !taken.has('') : isUsablePrefix(wanted);
    const prefix = freeName(keeps ? wanted : 'server', (candidate) => taken.has(candidate));
    taken.add(prefix);
    return unusableServer(entry.name, prefix, { type: 'unusable', reason: flaws.get(entry)!.join(' '), flawed: true });
  });
  const byName = new Map([...sound, ...standIns].map((server) => [server.name, server]));
  return [...new Set(entries.flatMap(({ name }) => byName.get(name) ?? []))];
}

/** A slip in an edit must not end a server that works, and the state in it. Throws `ConfigError`. */
export function refuseNewFlaws(running: Config, edited: Config): void {
  const works = (name: string): boolean =>
    running.servers.some((server) => server.name === name && server.endpoint.type !== 'unusable');
  const flaws = edited.servers.flatMap(({ name, endpoint }) =>
    endpoint.type === 'unusable' && endpoint.flawed && works(name) ? endpoint.reason : [],
  );
  if (flaws.length > 0) throw new ConfigError(flaws);
}
