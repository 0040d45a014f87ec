// The entries of the proxy's config that clients' servers become. Clients that have the same server get one entry.
import { isDeepStrictEqual } from 'node:util';
import { isSameServer, longer } from '../config/import/merge.js';
import type { ServerInput } from '../config/schema.js';
import { prefixOf } from '../config/sections/selection.js';
import type { ConfigEntry } from './own-config.js';
import type { Candidate, Survey } from './survey.js';

export interface Target {
  /** The name that its first client has for it. */
  name: string;
  keys: ServerInput;
  project: string | undefined;
  /** Set if the config has it already. */
  existing?: ConfigEntry;
}

/** Whether two entries for one server offer the same, in the same folders. */
export function isEquivalent(a: ServerInput, b: ServerInput): boolean {
  const offered = ({ allow = {}, deny = {}, disabled = false, override = {} }: ServerInput): unknown => [
    allow,
    deny,
    disabled,
    override,
  ];
  return isDeepStrictEqual(offered(a), offered(b));
}

export function targetsOf(surveys: Survey[], entries: ConfigEntry[]): Map<Candidate, Target> {
  const known = entries.map((existing): Target => ({ ...existing, existing }));
  const targets = new Map<Candidate, Target>();
  for (const candidate of surveys.flatMap(({ candidates }) => candidates).filter(({ stays }) => !stays)) {
    const { name, project, scope } = candidate.server;
    const keys = { ...candidate.keys, within: scope === 'repository' ? undefined : scope };
    const same = known.find(
      (other) =>
        other.project === project &&
        other.keys.within === keys.within &&
        prefixOf(other.name, other.keys) === prefixOf(name, keys) &&
        isSameServer(other.keys, keys) &&
        isEquivalent(other.keys, keys),
    );
    if (same && !same.existing) same.keys = joined(same.keys, keys);
    const target = same ?? { name, keys, project };
    if (!same) known.push(target);
    targets.set(candidate, target);
  }
  return targets;
}

/** The server gets the time and the variables that either client gave it. It can inherit only what a client passes on. */
function joined(a: ServerInput, b: ServerInput): ServerInput {
  return {
    ...a,
    inheritEnv: b.inheritEnv === true || (a.inheritEnv ?? b.inheritEnv),
    requestTimeout: a.requestTimeout && b.requestTimeout && longer(a.requestTimeout, b.requestTimeout),
    startupTimeout: longer(a.startupTimeout, b.startupTimeout),
  };
}
