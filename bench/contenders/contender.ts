import { HttpWire } from '../client/http.js';
import { Session, type Agent } from '../client/session.js';
import { StdioWire } from '../client/stdio.js';
import type { Names } from '../client/work.js';
import { freePort, node, Program, projectPath, type Command } from '../processes.js';
import type { Era } from '../protocol.js';
import type { Scope } from '../scope.js';
import type { UpstreamOptions } from '../servers/responder.js';

/** What stands on either side of a contender. */
export interface Setup {
  client: 'http' | 'stdio';
  upstream: 'stdio' | 'json' | 'sse';
  /** Whether reads should be cached, by those who can. */
  cached?: boolean;
  /** Replaces the one upstream with so many, each listing so many resources. */
  catalog?: { upstreams: number; resources: number };
}

export const BRIDGE: Setup = { client: 'http', upstream: 'stdio' };
export const CACHING: Setup = { ...BRIDGE, cached: true };

export interface Stage {
  scope: Scope;
  /** Of the client and the upstreams alike. */
  era: Era;
  /** Where mcp-federate writes a CPU profile, if it should. */
  profile?: string;
  /** Over stdio, who the client is and where its program runs. By default it has no roots. */
  agent?: Agent;
}

export interface Running {
  program: Program;
  names: Names;
  /** Over HTTP, each call opens another session. */
  connect(): Promise<Session>;
  /** A client without a proxy has a connection to each further upstream. */
  others?: Running[];
  /** Rejects if the feature being measured shows no sign of use. */
  confirm?: () => Promise<void>;
}

export interface Contender {
  name: string;
  role: 'subject' | 'peer' | 'limit';
  runtime: 'node' | 'other';
  /** What a reader of the table should know. */
  note?: string;
  /** Why it runs in the legacy era in modern rows too, if it does. */
  legacyOnly?(setup: Setup): string | undefined;
  start(stage: Stage, setup: Setup): Promise<Running>;
}

export const mcpUrl = (port: number): string => `http://127.0.0.1:${port}/mcp`;

export const upstreamCommand = (options: UpstreamOptions): Command =>
  node(projectPath('build/bench/servers/upstream.js'), JSON.stringify(options));

export const serverNames = (count: number): string[] => Array.from({ length: count }, (_, index) => `up${index}`);

export async function startHttpUpstream(
  scope: Scope,
  options: UpstreamOptions,
): Promise<{ port: number; program: Program }> {
  const port = options.port ?? (await freePort());
  return { port, program: await new Program(scope, upstreamCommand({ ...options, port })).listening(port) };
}

/** An `mcpServers` entry for an upstream. One that speaks HTTP is started here. */
export async function upstreamEntry(
  scope: Scope,
  transport: Setup['upstream'],
  options: UpstreamOptions,
): Promise<Command | { url: string }> {
  if (transport === 'stdio') return upstreamCommand(options);
  const { port } = await startHttpUpstream(scope, { ...options, sse: transport === 'sse' });
  return { url: mcpUrl(port) };
}

export function httpClient({ scope, era }: Stage, port: number, token?: string): Promise<Session> {
  const wire = new HttpWire(port, token);
  scope.defer(() => wire.close());
  return Session.open(wire, era);
}

export async function overHttp(
  stage: Stage,
  names: Names,
  command: (port: number) => Command,
  token?: string,
): Promise<Running & { port: number }> {
  const port = await freePort();
  const program = await new Program(stage.scope, command(port)).listening(port);
  return { program, names, port, connect: () => httpClient(stage, port, token) };
}

export function overStdio({ scope, era, agent }: Stage, names: Names, command: Command): Running {
  const program = new Program(scope, { cwd: agent?.folder, ...command });
  return { program, names, connect: () => Session.open(new StdioWire(program), era, agent) };
}
