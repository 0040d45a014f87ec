import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Config, ServerConfig } from '../../dist/config/types.js';
import { WrongAnswer, type Agent } from '../client/session.js';
import type { Tool } from '../client/wire.js';
import type { Stage } from '../contenders/contender.js';
import { Access, loadConfig, Namespace, OPERATOR } from '../internals.js';
import type { Era } from '../protocol.js';
import type { Bound, Figure } from '../report/results.js';
import { Scope } from '../scope.js';
import { eachDirect, listOthers, listTools, openProxy, type ProxyLink } from './window.js';

const COMPLETE_WITHIN_MS = 120_000;
const RELIST_MS = 50;

/** A tool of a server, with the name under which the proxy must list it. */
export interface Offered {
  server: ServerConfig;
  tool: Tool;
  listedAs: string;
}

export interface Listing {
  /** From spawning the first process until the tool list is complete. */
  ms: number;
  tools: Tool[];
}

export interface ProxiedListing extends Listing, ProxyLink {
  missingAtFirst: number;
}

/** The servers that a run measures, and what one row has learnt that spares another starting them all. */
export class Subjects {
  readonly config: Config;
  private offered?: Offered[];
  private readonly homes = new Map<Era, string>();

  constructor(
    private readonly scope: Scope,
    readonly file: string,
    /** The targets were set for the published servers, and say nothing about others. */
    private readonly hasTargets: boolean,
    private readonly agent?: Agent,
  ) {
    this.config = loadConfig(file);
  }

  /** The same config with some servers added, or left out by `undefined`, and perhaps for another client. */
  variant(changes: Record<string, object | undefined>, agent = this.agent): Subjects {
    const file = this.fileWith({ mcpServers: { ...this.written.mcpServers, ...changes } });
    return new Subjects(this.scope, file, this.hasTargets, agent);
  }

  /** The same config with other top-level keys. */
  fileWith(settings: object): string {
    return this.scope.file('mcp.json', JSON.stringify({ ...this.written, ...settings }));
  }

  private get written(): { mcpServers: object } {
    return JSON.parse(readFileSync(this.file, 'utf8')) as { mcpServers: object };
  }

  target(bound: Bound): Bound {
    return this.hasTargets ? bound : {};
  }

  ratio(name: string, value: number, bound: Bound): Figure {
    return { name, value, unit: 'x', onlyMarked: true, ...this.target(bound) };
  }

  /** Opens and closes a window without a proxy. */
  listDirectly(): Promise<Listing> {
    return Scope.run(async (scope) => {
      const start = performance.now();
      const lists = await eachDirect(scope, this.config.servers, listTools, this.agent);
      const ms = performance.now() - start;
      this.offered = this.config.servers.flatMap((server, index) => this.visible(server, lists[index]!));
      return { ms, tools: this.offered.map(({ tool }) => tool) };
    });
  }

  async tools(): Promise<Offered[]> {
    if (!this.offered) await this.listDirectly();
    return this.offered!;
  }

  /** Opens a window on a proxy, lists until no tool is missing, and then asks for the other lists. */
  async openWindow(stage: Stage, home: string, file = this.file): Promise<ProxiedListing> {
    const expected = (await this.usableTools(stage)).map(({ listedAs }) => listedAs);
    const start = performance.now();
    const link = await openProxy({ ...stage, agent: this.agent }, file, home);
    for (let missingAtFirst; ; await sleep(RELIST_MS)) {
      const tools = await listTools(link);
      const ms = performance.now() - start;
      const listed = new Set(tools.map(({ name }) => name));
      const missing = expected.filter((name) => !listed.has(name));
      missingAtFirst ??= missing.length;
      if (missing.length === 0) {
        await listOthers(link);
        return { ...link, ms, tools, missingAtFirst };
      }
      if (ms > COMPLETE_WITHIN_MS) throw new WrongAnswer(`the tool list lacks ${missing.slice(0, 10).join(', ')}`);
    }
  }

  /** Opens a window whose first list must have the direct tools, and no others but the proxy's own. */
  async openEqualWindow(stage: Stage, home: string, file = this.file): Promise<ProxiedListing> {
    const window = await this.openWindow(stage, home, file);
    if (window.missingAtFirst > 0) throw new WrongAnswer(`the first list lacked ${window.missingAtFirst} tools`);
    const direct = new Map((await this.usableTools(stage)).map(({ listedAs, tool }) => [listedAs, tool]));
    const definition = (tool?: Tool): unknown => tool && [tool.description, tool.inputSchema, tool.annotations];
    const differing = window.tools
      .filter(
        (tool) => tool.name.includes('__') && !isDeepStrictEqual(definition(tool), definition(direct.get(tool.name))),
      )
      .map(({ name }) => name);
    if (differing.length > 0) throw new WrongAnswer(`not as in the direct list: ${differing.slice(0, 10).join(', ')}`);
    return window;
  }

  /** Opens and closes a window on a proxy that has nothing saved. */
  async listFirstTime(stage: Stage): Promise<ProxiedListing> {
    const home = this.scope.folder();
    const listing = await Scope.run((scope) => this.openWindow({ ...stage, scope }, home));
    this.homes.set(stage.era, home);
    return listing;
  }

  /** An `MCP_FEDERATE_HOME` that an earlier window of this era has used. */
  async usedHome(stage: Stage): Promise<string> {
    if (!this.homes.has(stage.era)) await this.listFirstTime(stage);
    return this.homes.get(stage.era)!;
  }

  /** A modern client cannot call a tool that runs only as a legacy task, so the proxy does not list it. */
  async usableTools({ era }: Stage): Promise<Offered[]> {
    return (await this.tools()).filter(({ tool }) => era === 'legacy' || tool.execution?.taskSupport !== 'required');
  }

  /** Leaves out the tools that are meant for an MCP Apps page alone, and those that the config hides. */
  private visible(server: ServerConfig, tools: Tool[]): Offered[] {
    const names = new Namespace(server.prefix, this.config.toolNameLength, server.override);
    const access = new Access(server, names);
    const taken = (name: string): boolean => tools.some((tool) => tool.name === name);
    return tools
      .filter((tool) => tool._meta?.ui?.visibility?.includes('model') ?? true)
      .map((tool) => ({ server, tool, listedAs: names.qualifyTool(tool.name, taken) }))
      .filter(({ tool, listedAs }) => access.named(OPERATOR, 'tools', tool.name, listedAs))
      .map((offered) => ({ ...offered, listedAs: names.overrides.get(offered.tool.name)?.name ?? offered.listedAs }));
  }
}
