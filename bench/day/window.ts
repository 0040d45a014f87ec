// What one agent window holds: a connection to each server, or one to its own proxy.
import { createInterface } from 'node:readline';
import type { ServerConfig } from '../../dist/config/types.js';
import { connect } from '../client/sdk.js';
import { Refused, Session, type Agent } from '../client/session.js';
import { StdioWire } from '../client/stdio.js';
import type { Result, Tool } from '../client/wire.js';
import type { Stage } from '../contenders/contender.js';
import { serveStdio } from '../contenders/federate.js';
import { Program } from '../processes.js';
import type { Scope } from '../scope.js';
import { within } from '../waiting.js';

export interface Link {
  client: Pick<Session, 'request' | 'capabilities'> & { wasAskedForRoots?: boolean };
  /** Of the process at the other end, unless that is a remote server. */
  pid?: number;
}

export interface ProxyLink extends Required<Link> {
  /** The servers that the proxy has so far logged as up, once for each start. */
  started: string[];
}

const METHOD_NOT_FOUND = -32_601;
const START_SECONDS = 120;

async function open(scope: Scope, { endpoint }: ServerConfig, agent?: Agent): Promise<Link> {
  if (endpoint.type !== 'stdio') {
    const client = await connect(scope, endpoint);
    const request: Session['request'] = async (method, params) =>
      (await client.request({ method: method as 'tools/list', params })) as Result;
    return { client: { request, capabilities: client.getServerCapabilities() ?? {} } };
  }
  // Linux shares the cores out by session, and the proxy gives each server its own. Without the same here, any other
  // load on the machine would slow the direct side far more.
  const program = new Program(scope, { cwd: agent?.folder, ...endpoint, detached: true });
  const wire = new StdioWire(program);
  // Most servers are legacy, so this order spares the direct side a probe.
  const client = await Session.open(wire, 'legacy', agent).catch((error) => {
    if (error instanceof Refused) return Session.open(wire, 'modern', agent);
    throw error;
  });
  return { client, pid: program.pid };
}

export const openDirect = (scope: Scope, server: ServerConfig, agent?: Agent): Promise<Link> =>
  within(START_SECONDS, open(scope, server, agent)).catch((error: Error) => {
    const remedy = 'Run "mcp-federate check" on the config, or set "disabled" for this server.';
    throw new Error(`${server.name} cannot be reached directly: ${error.message}. ${remedy}`);
  });

/** Starts all servers at once, and does `work` with each as soon as it is there. */
export const eachDirect = <T>(
  scope: Scope,
  servers: ServerConfig[],
  work: (link: Link) => Promise<T>,
  agent?: Agent,
): Promise<T[]> => Promise.all(servers.map(async (server) => work(await openDirect(scope, server, agent))));

/** Windows with the same `home` share a local store. */
export async function openProxy(stage: Stage, file: string, home: string): Promise<ProxyLink> {
  const running = serveStdio(stage, file, { env: { MCP_FEDERATE_HOME: home } });
  const started: string[] = [];
  createInterface(running.program.child.stderr).on('line', (line) =>
    started.push(...(line.match(/[\w-]+(?= is up)/) ?? [])),
  );
  return { client: await running.connect(), pid: running.program.pid, started };
}

async function pagesOf({ client }: Link, capability: string, method: string): Promise<Result[]> {
  if (!(capability in client.capabilities)) return [];
  const pages = [await client.request(method)];
  for (let cursor; (cursor = pages.at(-1)!.nextCursor);) pages.push(await client.request(method, { cursor }));
  return pages;
}

export const listTools = async (link: Link): Promise<Tool[]> =>
  (await pagesOf(link, 'tools', 'tools/list')).flatMap((page) => page.tools ?? []);

/** The lists that a client asks for besides the tools. */
export async function listOthers(link: Link): Promise<void> {
  const lists = [
    pagesOf(link, 'prompts', 'prompts/list'),
    pagesOf(link, 'resources', 'resources/list'),
    pagesOf(link, 'resources', 'resources/templates/list'),
  ];
  const unlessUnknown = (error: { code?: number }): void => {
    if (error.code !== METHOD_NOT_FOUND) throw error;
  };
  await Promise.all(lists.map((list) => list.catch(unlessUnknown)));
}

export async function listAll<T extends Link>(link: T): Promise<T> {
  await Promise.all([listTools(link), listOthers(link)]);
  return link;
}
