import { pathToFileURL } from 'node:url';
import type * as Loader from '../dist/config/load.js';
import { projectPath } from './processes.js';

// The package does not export its file loader, and the path to it differs between bench/ and build/bench/.
export const { loadConfig } = (await import(pathToFileURL(projectPath('dist/config/load.js')).href)) as typeof Loader;
