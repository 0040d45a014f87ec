// Looks up what this machine adds to a server's config. `sharing.ts` says what follows from it.
import { isAbsolute, parse, resolve } from 'node:path';
import { comparablePath } from '../../base/system/spelling.js';
import type { Endpoint, StdioEndpoint } from '../../config/types.js';
import { identifyingVariables } from '../../upstream/transports/environment.js';
import type { Surroundings } from '../sharing.js';
import { codeStamp } from './code.js';
import { folderId } from '../../base/stats.js';

const THIS_MACHINE =
  /^(?:(?:.+\.)?localhost\.?|127\.[\d.]+|0\.0\.0\.0|\[::1?\]|host\.(?:docker|containers)\.internal)$/;

/** Unset for a server on another machine, or in this process. */
export function surroundingsOf(endpoint: Endpoint): Surroundings | undefined {
  if (endpoint.type === 'stdio') return ofProgram(endpoint);
  if (!('url' in endpoint) || !THIS_MACHINE.test(new URL(endpoint.url).hostname)) return undefined;
  return { ...ofFolder(comparablePath(process.cwd()), []), variables: [], credentials: [], code: '' };
}

function ofProgram(endpoint: StdioEndpoint): Surroundings {
  const path = comparablePath(endpoint.cwd ?? process.cwd());
  const named = endpoint.args.map((argument) => resolve(path, argument.replace(/^-[\w-]+=/, '')));
  return {
    ...ofFolder(path, [...named, ...Object.values(endpoint.env).filter(isAbsolute)]),
    ...identifyingVariables(endpoint),
    code: codeStamp(endpoint, path),
  };
}

function ofFolder(path: string, named: string[]): Pick<Surroundings, 'path' | 'folders' | 'fileSystem'> {
  const folders = [path, ...named].map(folderId).filter((id) => id !== undefined);
  return { path, folders, fileSystem: folderId(parse(path).root) };
}
