// Clients' rules about tools, as a server's `allow` and `deny`.
import { anyGlob, glob } from '../../base/glob.js';
import { isObject } from '../../protocol/json/json.js';

type RuleKeys = Record<string, unknown>;

interface ToolRule {
  /** Globs over the server's own names for its tools. */
  tools: string[];
  allowed: boolean;
}

export function denyTools(keys: RuleKeys, tools: string[]): void {
  const { deny = {} } = keys;
  if (tools.length === 0 || !isObject(deny)) return;
  const { tools: denied = [] } = deny;
  if (Array.isArray(denied)) keys.deny = { ...deny, tools: [...new Set([...denied, ...tools])] };
}

export function allowOnly(keys: RuleKeys, tools: string[]): void {
  const { allow = {} } = keys;
  if (tools.includes('*') || !isObject(allow)) return;
  const { tools: allowed = ['*'] } = allow;
  if (Array.isArray(allowed)) keys.allow = { ...allow, tools: intersect(allowed.map(String), tools) };
}

/** The globs of each list that the other covers. Two that merely overlap are dropped, which allows less. */
export function intersect(a: string[], b: string[]): string[] {
  return [...new Set([...a.filter(anyGlob(b)), ...b.filter(anyGlob(a))])];
}

/** Of the rules that match a tool, the last decides. An exception to part of a denied glob stays denied. */
export function applyRules(keys: RuleKeys, rules: ToolRule[]): void {
  let allowed = ['*'];
  let denied: string[] = [];
  for (const rule of rules) {
    for (const tool of rule.tools) {
      if (rule.allowed) [allowed, denied] = [[...allowed, tool], denied.filter((other) => !glob(tool)(other))];
      else if (tool === '*') [allowed, denied] = [[], []];
      else denied.push(tool.replaceAll('?', '*'));
    }
  }
  if (allowed.length > 0) allowOnly(keys, allowed);
  denyTools(keys, allowed.length > 0 ? denied : ['*']);
}

/** What `pattern`, a glob over names that start with a server's `prefix`, asks of the rest of the name. */
export function toolsUnder(prefix: string, pattern: string): string[] {
  let rests = [pattern.replace(/\*+/g, '*')];
  for (const character of prefix) {
    const next = rests.flatMap((rest) => {
      const wild = rest.startsWith('*');
      const literal = wild ? rest.slice(1) : rest;
      const advances = literal.startsWith(character) || literal.startsWith('?');
      return [...(wild ? [rest] : []), ...(advances ? [literal.slice(1)] : [])];
    });
    rests = [...new Set(next)];
  }
  return rests.includes('*') ? ['*'] : rests.filter(Boolean);
}

/** A server's name as most clients put it into the names of its tools. */
export function asToolPrefix(name: string): string {
  return name.replace(/[^\w-]/g, '_');
}
