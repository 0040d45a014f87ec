import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ownNames, SERVER } from '../client/work.js';
import { findProgram, node, projectPath, type Command } from '../processes.js';
import { overHttp, overStdio, upstreamEntry, type Contender, type Setup, type Stage } from './contender.js';

const NO_CACHE = 'Neither caches nor aggregates: in cached rows it asks the upstream each time.';

const upstreamFor = ({ scope, era }: Stage, setup: Setup): ReturnType<typeof upstreamEntry> =>
  upstreamEntry(scope, setup.upstream, { name: SERVER, era, resources: setup.catalog?.resources });

const shellLine = ({ command, args }: Command): string =>
  [command, ...args].map((word) => `'${word.replaceAll("'", `'\\''`)}'`).join(' ');

// Both npm peers bridge transports: HTTP clients to a stdio upstream, or a stdio client to an HTTP upstream.

export const supergateway: Contender = {
  name: 'supergateway',
  role: 'peer',
  runtime: 'node',
  note: NO_CACHE,
  legacyOnly: ({ client }) =>
    client === 'http' ? 'it starts a new upstream process for each modern request' : 'its stdio side is legacy only',
  async start(stage, setup) {
    const upstream = await upstreamFor(stage, setup);
    const program = [projectPath('node_modules/supergateway/dist/index.js'), '--logLevel', 'none'];
    if ('url' in upstream) return overStdio(stage, ownNames(), node(...program, '--streamableHttp', upstream.url));
    const preload = ['--import', pathToFileURL(projectPath('build/bench/servers/loopback-only.js')).href];
    const flags = ['--stdio', shellLine(upstream), '--outputTransport', 'streamableHttp', '--stateful'];
    return overHttp(stage, ownNames(), (port) => node(...preload, ...program, ...flags, '--port', String(port)));
  },
};

export const mcpProxy: Contender = {
  name: 'mcp-proxy',
  role: 'peer',
  runtime: 'node',
  note: NO_CACHE,
  legacyOnly: ({ client }) => (client === 'stdio' ? 'its stdio side is legacy only' : undefined),
  async start(stage, setup) {
    const upstream = await upstreamFor(stage, setup);
    if ('url' in upstream) {
      return overStdio(stage, ownNames(), node(projectPath('build/bench/servers/mcp-proxy-stdio.js'), upstream.url));
    }
    const program = projectPath('node_modules/.bin/mcp-proxy');
    const flags = ['--host', '127.0.0.1', '--server', 'stream', '--no-eventStore', '--upstreamProtocol', stage.era];
    return overHttp(stage, ownNames(), (port) =>
      node(program, ...flags, '--port', String(port), '--', upstream.command, ...upstream.args),
    );
  },
};

export const fastmcp: Contender = {
  name: 'FastMCP',
  role: 'peer',
  runtime: 'other',
  note: 'Python, with its caching middleware: for lists always, for reads in cached rows.',
  legacyOnly: () => 'version 3 does not speak the modern era',
  async start(stage, setup) {
    const python = process.env.FASTMCP_PYTHON ?? join(dirname(realpathSync(findProgram('fastmcp'))), 'python');
    const options = { server: await upstreamFor(stage, setup), cached: setup.cached ?? false };
    const command = (port?: number): Command => ({
      command: python,
      args: [projectPath('bench/servers/fastmcp_proxy.py'), JSON.stringify({ ...options, port })],
      env: { FASTMCP_CHECK_FOR_UPDATES: 'off', FASTMCP_LOG_LEVEL: 'ERROR' },
    });
    return setup.client === 'http' ? overHttp(stage, ownNames(), command) : overStdio(stage, ownNames(), command());
  },
};

export const PEERS = [supergateway, mcpProxy, fastmcp];
