import { isDeepStrictEqual } from 'node:util';
import { TOPICS } from '../../protocol/vocabulary.js';
import { mapStrings } from '../dialects/references.js';
import { freeName } from '../dialects/tables.js';
import { intersect } from '../dialects/tool-rules.js';
import type { ServerInput } from '../schema.js';
import { defaultPrefix, isUsablePrefix } from '../sections/servers.js';
import { duration } from '../values/units.js';
import type { Patterns } from '../../protocol/caller.js';

export interface ImportedServer {
  name: string;
  keys: ServerInput;
  /** The files that list it. */
  from: string[];
  /** The projects of those files, with `undefined` for a user-wide one. */
  projects: (string | undefined)[];
  ofOtherProject?: boolean;
}

/** One entry per distinct server, each with a name and a prefix of its own. */
export function mergeServers(found: ImportedServer[], note: (text: string) => void): ImportedServer[] {
  const merged: ImportedServer[] = [];
  for (const server of found) {
    // Two entries of one file were written apart on purpose.
    const original = merged.find(
      ({ keys, from }) => !from.includes(server.from[0] ?? '') && isSameServer(keys, server.keys),
    );
    if (original) mergeInto(original, server, note);
    else merged.push(withFreeName(server, merged, note));
  }
  return merged;
}

/** Whether both start the same program or reach the same address, in the same way. `pkg@latest` is `pkg`. */
export function isSameServer(a: ServerInput, b: ServerInput): boolean {
  const unversioned = (arg: unknown): string =>
    String(arg).replace(/^((?:--[\w-]+=)?(?:@[\w.-]+\/)?[\w.-]+)@latest$/, '$1');
  const identity = ({ command, args = [], env = {}, envFile, cwd, url, headers = {}, oauth }: ServerInput): unknown =>
    mapStrings([command, [args].flat().map(unversioned), env, envFile, cwd, url, headers, oauth], (text) =>
      text.replaceAll('${env:', '${'),
    );
  return isDeepStrictEqual(identity(a), identity(b));
}

/** The result is as restricted as both together, and has the time and the variables that either had. */
function mergeInto(original: ImportedServer, added: ImportedServer, note: (text: string) => void): void {
  const { name, keys, from } = added;
  const kept = original.keys;
  const place = from.join(', ');
  if (name !== original.name) {
    note(`"${name}" in ${place} is the same server as "${original.name}", and is listed once.`);
  }
  const here = [original, added].filter(({ ofOtherProject }) => !ofOtherProject);
  const disabled = here.length === 0 || here.some((server) => server.keys.disabled) || undefined;
  if (disabled && here.some((server) => !server.keys.disabled)) {
    note(`"${original.name}" is off in one file and on in another, so it is off. To use it, remove its "disabled".`);
  }
  original.ofOtherProject = here.length === 0;
  if (!isDeepStrictEqual([kept.allow, kept.deny], [keys.allow, keys.deny])) {
    note(`"${original.name}" is restricted differently in ${place}. All its restrictions now apply to every client.`);
  }
  original.projects.push(...added.projects);
  original.from.push(...from);
  original.keys = {
    ...keys,
    ...kept,
    disabled,
    inheritEnv: keys.inheritEnv === true || (kept.inheritEnv ?? keys.inheritEnv),
    requestTimeout: longer(kept.requestTimeout, keys.requestTimeout),
    startupTimeout: longer(kept.startupTimeout, keys.startupTimeout),
    allow: combine(kept.allow, keys.allow, intersect),
    deny: combine(kept.deny, keys.deny, (a, b) => [...a, ...b]),
  };
}

export function longer(a: string | undefined, b: string | undefined): string | undefined {
  return (duration.safeParse(a).data ?? 0) < (duration.safeParse(b).data ?? 0) ? b : a;
}

function combine(
  a: Patterns | undefined,
  b: Patterns | undefined,
  both: (a: string[], b: string[]) => string[],
): Patterns | undefined {
  if (!a || !b) return a ?? b;
  const combined = { ...a, ...b };
  for (const kind of TOPICS) if (a[kind] && b[kind]) combined[kind] = [...new Set(both(a[kind], b[kind]))];
  return combined;
}

function withFreeName(server: ImportedServer, others: ImportedServer[], note: (text: string) => void): ImportedServer {
  const prefixOf = ({ name, keys: { prefix = name } }: ImportedServer): string =>
    typeof prefix === 'string' ? defaultPrefix(prefix) : '';
  const prefixTaken = (prefix: string): boolean => others.some((other) => prefixOf(other) === prefix);

  const name = freeName(server.name, (candidate) => others.some((other) => other.name === candidate));
  if (name !== server.name) {
    note(`"${server.name}" in ${server.from.join(', ')} differs from another of that name, and is now "${name}".`);
  }
  const wanted = prefixOf({ ...server, name });
  const prefix = freeName(isUsablePrefix(wanted) ? wanted : 'server', prefixTaken);
  const keeps = prefix === wanted || (server.keys.prefix === false && !prefixTaken(''));
  return { ...server, name, keys: keeps ? server.keys : { ...server.keys, prefix } };
}
