// Looks up what this machine adds to a server's config. `sharing.ts` says what follows from it.
import { type Stats, statSync } from 'node:fs';
import { delimiter, isAbsolute, join, parse, resolve } from 'node:path';
import { forThisTurn } from '../base/for-this-turn.js';
import { getOrAdd } from '../base/maps.js';
import type { Endpoint, StdioEndpoint } from '../config/types.js';
import { identifyingVariables } from '../upstream/transports/environment.js';
import type { Surroundings } from './sharing.js';

const THIS_MACHINE =
  /^(?:(?:.+\.)?localhost\.?|127\.[\d.]+|0\.0\.0\.0|\[::1?\]|host\.(?:docker|containers)\.internal)$/;

/** Unset for a server on another machine, or in this process. */
export function surroundingsOf(endpoint: Endpoint): Surroundings | undefined {
  if (endpoint.type === 'stdio') return ofProgram(endpoint);
  if (!('url' in endpoint) || !THIS_MACHINE.test(new URL(endpoint.url).hostname)) return undefined;
  return { ...ofFolder(process.cwd(), []), variables: [], code: [] };
}

function ofProgram(endpoint: StdioEndpoint): Surroundings {
  const path = endpoint.cwd ?? process.cwd();
  const named = endpoint.args.map((argument) => resolve(path, argument.replace(/^-[\w-]+=/, '')));
  return {
    ...ofFolder(path, [...named, ...Object.values(endpoint.env).filter(isAbsolute)]),
    variables: identifyingVariables(endpoint),
    code: [programStamp(endpoint, path), ...named.map(fileStamp)].filter((stamp) => stamp !== undefined),
  };
}

function ofFolder(path: string, named: string[]): Omit<Surroundings, 'variables' | 'code'> {
  const folders = [path, ...named].map(folderId).filter((id) => id !== undefined);
  return { path, folders, fileSystem: folderId(parse(path).root) };
}

/** A file system reuses the number of a deleted folder, so its time of birth counts too. */
export function folderId(path: string): string | undefined {
  const stats = statOf(path);
  return stats?.isDirectory() ? `${stats.dev} ${stats.ino} ${stats.birthtimeMs}` : undefined;
}

/** `PATH` itself is left out: clients put folders of their own on it, which differ from one window to the next. */
function programStamp({ command, env }: StdioEndpoint, folder: string): string | undefined {
  if (/[\\/]/.test(command)) return fileStamp(resolve(folder, command));
  const endings = ['', ...(process.env.PATHEXT?.split(delimiter) ?? [])];
  for (const place of (env.PATH ?? process.env.PATH ?? '').split(delimiter)) {
    const stamp = endings.map((ending) => fileStamp(resolve(folder, join(place, command + ending)))).find(Boolean);
    if (stamp) return stamp;
  }
  return undefined;
}

/** Package managers may give every version of a file the same modification time, but not the same change time. */
function fileStamp(path: string): string | undefined {
  const stats = statOf(path);
  return stats?.isFile() ? `${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : undefined;
}

/** Servers that are set up together mostly name the same programs and folders. */
const seen = forThisTurn(() => new Map<string, Stats | null>());

function statOf(path: string): Stats | null {
  return getOrAdd(seen(), path, () => {
    try {
      return statSync(path, { throwIfNoEntry: false }) ?? null;
    } catch {
      // Most arguments are not paths, and some cannot be.
      return null;
    }
  });
}
