import { basename, resolve } from 'node:path';
import * as z from 'zod';
import { isRecord, quoteAll, type Findings, type KeyPath, type Source } from '../findings.js';
import { settingsSchema } from '../schema.js';
import { validate } from '../validate.js';
import { dialectOf, type Dialect } from './dialect.js';
import { denyTools, translateEntry, type ServerEntry } from './entry.js';
import { checkTopKey } from './stray-keys.js';

/** Any client's file, in the proxy's own keys. */
export interface Translation {
  client?: string;
  /** Unset when the file has no place for servers at all. */
  entries?: ServerEntry[];
  /** The proxy's own top-level keys, not yet validated. */
  settings: Record<string, unknown>;
}

const SERVER_TABLES: KeyPath[] = [
  ['mcpServers'],
  ['servers'],
  ['mcp', 'servers'],
  ['context_servers'],
  ['mcp_servers'],
];

const names = z.array(z.string()).nullish();

/** Lists outside a server's entry that switch it, or some of its tools, off. */
const switchesSchema = z.object({
  disabledMcpServers: names,
  disabledMcpjsonServers: names,
  mcp: z.object({ allowed: names, excluded: names }).nullish(),
  allowMCPServers: names,
  excludeMCPServers: names,
  excludeTools: names,
  tools: z.object({ exclude: names }).nullish(),
});

const READ_HERE = new Set<unknown>([...SERVER_TABLES.map(([key]) => key), ...Object.keys(switchesSchema.shape)]);

export function translateDocument({ file, value: document }: Source, findings: Findings): Translation {
  if (!isRecord(document)) return { settings: {} };
  const dialect = dialectOf(file, document);

  const settings: Record<string, unknown> = {};
  const shared = dialect.client !== undefined || basename(file ?? '') === 'settings.json';
  for (const [key, value] of Object.entries(document)) {
    if (Object.hasOwn(settingsSchema.shape, key)) settings[key] = value;
    else if (!READ_HERE.has(key)) checkTopKey(key, value, shared, findings);
  }

  const tables = SERVER_TABLES.filter((path) => valueAt(document, path) !== undefined);
  const entries = new Map<string, ServerEntry>();
  for (const entry of tables.flatMap((path) => readTable(document, path, dialect, findings))) {
    if (entries.has(entry.name)) findings.error(entry.locate([]), 'is defined twice. Rename or remove one.');
    entries.set(entry.name, entry);
  }
  const { projects } = document;
  if (isRecord(projects) && dialect.client !== 'Codex') addProjects(document, entries, dialect, findings);
  else if (tables.length === 0) return { client: dialect.client, settings };

  applySwitches(document, [], entries, findings);
  return { client: dialect.client, entries: [...entries.values()], settings };
}

function valueAt(document: unknown, path: KeyPath): unknown {
  return path.reduce((parent, key) => (isRecord(parent) ? parent[key] : undefined), document);
}

function readTable(document: unknown, path: KeyPath, dialect: Dialect, findings: Findings): ServerEntry[] {
  const table = valueAt(document, path) ?? {};
  if (!isRecord(table)) {
    findings.error(path, 'must be an object of servers by name, as in { "docs": { "command": "npx" } }.');
    return [];
  }
  return Object.entries(table).flatMap(([name, written]) => {
    if (isRecord(written)) return [translateEntry([...path, name], written, dialect, findings)];
    findings.error([...path, name], 'must be an object with a "command" or a "url".');
    return [];
  });
}

/** Claude Code keeps every project's private servers in the user's file. Only the current project's are on. */
function addProjects(
  document: Record<string, unknown>,
  entries: Map<string, ServerEntry>,
  dialect: Dialect,
  findings: Findings,
): void {
  const folders = Object.keys(document.projects as object);
  const serversOf = (workspace: string): ServerEntry[] =>
    readTable(document, ['projects', workspace, 'mcpServers'], { ...dialect, workspace }, findings);

  const current = folders.find((folder) => resolve(folder) === process.cwd());
  if (current !== undefined) {
    for (const entry of serversOf(current)) entries.set(entry.name, entry);
    applySwitches(document, ['projects', current], entries, findings);
  }
  for (const folder of folders.filter((other) => other !== current)) {
    const others = serversOf(folder);
    for (const entry of others) {
      const name = freeName(entry.name, (candidate) => entries.has(candidate));
      entries.set(name, { ...entry, name, keys: { ...entry.keys, disabled: true } });
    }
    if (others.length > 0) {
      const listed = quoteAll(others.map(({ name }) => name));
      findings.warn(['projects', folder], `${listed} switched off, because this project is not the current folder.`);
    }
  }
}

export function freeName(name: string, taken: (candidate: string) => boolean): string {
  let candidate = name;
  for (let n = 2; taken(candidate); n++) candidate = `${name}-${n}`;
  return candidate;
}

function applySwitches(document: unknown, at: KeyPath, entries: Map<string, ServerEntry>, findings: Findings): void {
  const switches = validate(switchesSchema, valueAt(document, at), findings, (path) => [...at, ...path]) ?? {};
  const { mcp, disabledMcpServers, disabledMcpjsonServers, excludeMCPServers } = switches;
  const allowed = mcp?.allowed ?? switches.allowMCPServers;
  const excluded = [mcp?.excluded, excludeMCPServers, disabledMcpServers, disabledMcpjsonServers].flat();
  // An entry such as "run_shell_command(rm)" is about the client's own tools.
  const tools = [...(switches.tools?.exclude ?? []), ...(switches.excludeTools ?? [])].filter((t) => !t.includes('('));

  for (const { name, keys } of entries.values()) {
    if (excluded.includes(name) || (allowed && !allowed.includes(name))) keys.disabled = true;
    denyTools(
      keys,
      tools.map((tool) => unqualified(tool, name)),
    );
  }
}

/** Gemini CLI may name a tool with its server. */
function unqualified(tool: string, server: string): string {
  const qualifier = [`${server}__`, `mcp_${server}_`].find((start) => tool.startsWith(start));
  return tool.slice(qualifier?.length);
}
