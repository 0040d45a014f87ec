import { homedir } from 'node:os';
import { join } from 'node:path';

/** The folder that all of a user's proxies share. */
export function homeFolder(): string {
  // Not under XDG_STATE_HOME: a terminal may have that set, and clients launch the proxy without it.
  return process.env.MCP_FEDERATE_HOME || join(homedir(), '.mcp-federate');
}

/** The config of every command that is given no other. */
export const defaultConfigFile = (): string => join(homeFolder(), 'config.json');
