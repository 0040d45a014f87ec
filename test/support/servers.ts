import { nodeScript } from './process.js';

// Each of these is an `mcpServers` entry, and can be given to `startProcess` to reach the server directly.

export function exampleServer(name: 'app' | 'database' | 'files', ...args: string[]) {
  return nodeScript(`build/examples/${name}.js`, ...args);
}

export function publishedServer(name: 'everything' | 'memory' | 'filesystem' | 'basic-vanillajs', ...args: string[]) {
  return nodeScript(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`, ...args);
}
