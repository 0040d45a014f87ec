import { pathToFileURL } from 'node:url';
import type * as Loader from '../dist/config/load.js';
import type { Result } from './client/wire.js';
import { projectPath } from './processes.js';

interface Library {
  createFederation: (config: object) => Promise<{
    request(method: string, params: object): Promise<Result>;
    close(): Promise<void>;
  }>;
}

const built = (path: string): Promise<unknown> => import(pathToFileURL(projectPath(`dist/${path}`)).href);

export const configLoader = (): Promise<typeof Loader> => built('config/load.js') as Promise<typeof Loader>;
export const library = (): Promise<Library> => built('index.js') as Promise<Library>;
