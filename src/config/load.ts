import { existsSync } from 'node:fs';
import { defaultConfigFile } from '../base/home.js';
import { ConfigError } from './errors.js';
import { resolveSource, type ConfigOptions } from './resolve.js';
import { readJsonSource } from './files/json.js';
import type { Config } from './types.js';

/** Reads the proxy's own config, or any MCP client's JSON file. Throws `ConfigError`. */
export function loadConfig(path: string, options: ConfigOptions = {}): Config {
  if (path === defaultConfigFile() && !existsSync(path)) {
    throw new ConfigError(`There is no ${path} yet. Run "mcp-federate setup", or name a config with --config FILE.`);
  }
  return resolveSource(readJsonSource(path), options);
}
