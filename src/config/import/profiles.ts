// One config holds all servers, so each client's file selects those that belong where it applies.
import { basename, sep } from 'node:path';
import { freeName } from '../dialects/tables.js';
import { defaultPrefix } from '../sections/servers.js';
import type { ImportedServer } from './merge.js';

interface ImportProfile {
  name: string;
  servers: ImportedServer[];
}

/** By project, or unset for the user-wide files. One that may have every server needs no profile, and has none. */
export function profilesFor(
  projects: (string | undefined)[],
  all: ImportedServer[],
): Map<string | undefined, ImportProfile> {
  const profiles = new Map<string | undefined, ImportProfile>();
  for (const project of new Set(projects)) {
    const covers = (home: string | undefined): boolean =>
      home === undefined || (project !== undefined && `${project}${sep}`.startsWith(`${home}${sep}`));
    const servers = all.filter((server) => server.projects.some(covers));
    if (servers.length === all.length) continue;
    const wanted = project === undefined ? 'user-wide' : `in-${defaultPrefix(basename(project))}`;
    const name = freeName(wanted, (candidate) => [...profiles.values()].some((other) => other.name === candidate));
    profiles.set(project, { name, servers });
  }
  return profiles;
}
