// Lists outside a server's entry that switch it, or some of its tools, off.
import * as z from 'zod';
import type { Diagnostics, KeyPath } from '../checks/diagnostics.js';
import { isObject } from '../../protocol/json/json.js';
import { validate } from '../checks/validate.js';
import { valueAt } from './dialect.js';
import type { Restriction } from './entry.js';
import { isBlocked, policySchema } from './server-policy.js';
import { asToolPrefix, denyTools, toolsUnder } from './tool-rules.js';

export const names = z.array(z.string()).nullish();

const switchesSchema = z.object({
  // Claude Code. Copilot CLI has the first too, and Cursor the last.
  disabledMcpServers: names,
  allowedMcpServers: policySchema,
  deniedMcpServers: policySchema,
  enabledPlugins: z.record(z.string(), z.unknown()).nullish(),
  disabledMcpjsonServers: names,
  permissions: z.object({ deny: names }).nullish(),
  // Copilot CLI's older spelling
  disabled_mcp_servers: names,
  // Gemini CLI, in its current and its older layout
  mcp: z.object({ allowed: names, excluded: names }).nullish(),
  tools: z.object({ exclude: names }).nullish(),
  allowMCPServers: names,
  excludeMCPServers: names,
  excludeTools: names,
});

export type SwitchReader = (document: unknown, diagnostics: Diagnostics) => Restriction;

/** For a file in a format of its own. Its `schema` is built on use, since every window's start loads the clients. */
export function switchReader<T>(
  schema: () => z.ZodType<T>,
  read: (parsed: T, diagnostics: Diagnostics) => Restriction,
): SwitchReader {
  return (document, diagnostics) => {
    const parsed = validate(schema(), document ?? {}, diagnostics, (path) => path);
    return parsed === undefined ? () => {} : read(parsed, diagnostics);
  };
}

export function isSwitch(key: string, value: unknown): boolean {
  if (!Object.hasOwn(switchesSchema.shape, key)) return false;
  const section = switchesSchema.shape[key as keyof typeof switchesSchema.shape].unwrap().unwrap();
  // A "tools" that holds none of the lists above is someone's guess at our syntax, and must not pass in silence.
  return !('shape' in section) || (isObject(value) && Object.keys(section.shape).some((list) => list in value));
}

export function readSwitches(document: unknown, at: KeyPath, diagnostics: Diagnostics): Restriction {
  const switches = validate(switchesSchema, valueAt(document, at), diagnostics, (path) => [...at, ...path]) ?? {};
  const { mcp, disabledMcpServers, disabledMcpjsonServers, disabled_mcp_servers: disabledInCopilot } = switches;
  const allowed = mcp?.allowed ?? switches.allowMCPServers;
  const excluded = [...(mcp?.excluded ?? []), ...(switches.excludeMCPServers ?? [])];
  // An entry such as "run_shell_command(rm)" is about the client's own tools.
  const tools = [...(switches.tools?.exclude ?? []), ...(switches.excludeTools ?? [])].filter((t) => !t.includes('('));
  const rules = switches.permissions?.deny ?? [];

  return (entry) => {
    const { keys, plugin } = entry;
    const name = plugin ? `plugin:${plugin.split('@')[0]}:${entry.name}` : entry.name;
    if (plugin && switches.enabledPlugins?.[plugin] === false) keys.disabled = true;
    // Rejecting a server of `.mcp.json` leaves the user's own of that name on.
    const disabled = [disabledMcpServers, disabledInCopilot, entry.isPrivate ? [] : disabledMcpjsonServers].flat();
    const isIn = (list: string[]): boolean => list.some((other) => sameName(other, name));
    // Gemini CLI takes an empty list for none.
    const unlisted = allowed?.length && !isIn(allowed);
    const blocked = isBlocked(entry, switches.allowedMcpServers, switches.deniedMcpServers);
    if (disabled.includes(name) || isIn(excluded) || unlisted || blocked) keys.disabled = true;
    denyTools(keys, [
      ...tools.flatMap((tool) => excludedByGemini(name, tool)),
      ...rules.flatMap((rule) => deniedBy(name, rule)),
    ]);
  };
}

/** As Gemini CLI compares the names of servers. */
export function sameName(a: string, b: string): boolean {
  return a.trim().toLowerCase() === b.trim().toLowerCase();
}

/** A name without a server's prefix applies to every server. */
function excludedByGemini(server: string, tool: string): string[] {
  const own = [`${server}__`, `mcp_${server}_`].flatMap((prefix) => toolsUnder(prefix, tool));
  return own.length > 0 ? own : [tool];
}

/** Claude Code writes `mcp__server__tool`, and Cursor `Mcp(server:tool)`. */
function deniedBy(server: string, rule: string): string[] {
  const [, inCursor] = /^Mcp\((.*)\)$/.exec(rule) ?? [];
  if (inCursor !== undefined) return inCursor === server ? ['*'] : toolsUnder(`${server}:`, inCursor);
  const prefixes = [server, asToolPrefix(server)].map((name) => `mcp__${name}`);
  // The proxy cannot deny by arguments, so a rule with some denies the tool.
  const tool = rule.startsWith('mcp__') ? rule.replace(/\(.*\)$/s, '') : rule;
  return prefixes.includes(tool) ? ['*'] : prefixes.flatMap((prefix) => toolsUnder(`${prefix}__`, tool));
}

/** Zed turns tools off per agent profile, and the proxy cannot know which profile is in use. */
export function warnOfProfiles(document: unknown, diagnostics: Diagnostics): void {
  for (const [name, profile] of Object.entries(valueAt(document, ['agent', 'profiles']) ?? {})) {
    if (Object.keys(valueAt(profile, ['context_servers']) ?? {}).length === 0) continue;
    const remedy = `Choose the proxy's tools in this profile again, or add "deny".`;
    diagnostics.warn(['agent', 'profiles', name], `its choice of tools does not carry over. ${remedy}`);
  }
}
