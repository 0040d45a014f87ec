import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from './cleanup.js';
import { nodeScript, runProcess, startHttpServer, startProcess, type Command, type Running } from './process.js';

export const TRANSPORTS = ['stdio', 'http'] as const;
export type TransportName = (typeof TRANSPORTS)[number];

export interface ProxyOptions extends Pick<Command, 'env' | 'cwd'> {
  /** Appended to the command line. */
  args?: string[];
}

export interface Proxy extends Running {
  configPath: string;
}

export interface HttpProxy extends Proxy {
  /** The MCP endpoint; `new URL('/healthz', url)` reaches the others. */
  url: string;
}

/** A string is written as it is. */
export function writeConfig(config: object | string, path = join(tempDir(), 'config.json')): string {
  writeFileSync(path, typeof config === 'string' ? config : JSON.stringify(config, null, 2));
  return path;
}

export function cliCommand(args: string[], { args: more = [], ...options }: ProxyOptions = {}): Command {
  return { ...nodeScript('dist/cli/main.js', ...args, ...more), ...options };
}

export function runCli(args: string[], options?: ProxyOptions) {
  return runProcess(cliCommand(args, options));
}

/** Serves one client: pass it to `connect` or `rawStdio`. */
export function startStdioProxy(config: object | string, options?: ProxyOptions): Proxy {
  const configPath = writeConfig(config);
  return { ...startProcess(cliCommand(['serve', '--config', configPath], options)), configPath };
}

export async function startHttpProxy(config: object | string, options?: ProxyOptions): Promise<HttpProxy> {
  const configPath = writeConfig(config);
  const command = cliCommand(['serve', '--config', configPath, '--port', '0'], options);
  return { ...(await startHttpServer(command)), configPath };
}

export async function startProxy(
  transport: TransportName,
  config: object | string,
  options?: ProxyOptions,
): Promise<Proxy> {
  return transport === 'http' ? startHttpProxy(config, options) : startStdioProxy(config, options);
}
