// Writes a client's rules again for the names that a server's tools get behind the proxy.
import { glob } from '../../base/glob.js';
import type { Guards, MovedTool, Rule } from '../../config/clients/guards/guards.js';
import { asToolPrefix, toolsUnder } from '../../config/dialects/tool-rules.js';
import { PROXY_NAME } from '../../config/clients/entries.js';

/** A server, with the names of its tools before and after it moves. */
export interface Renaming {
  name: string;
  /** What the proxy puts before its tools' names. */
  lead: string;
  tools: MovedTool[];
}

/** A tool as a client names it, directly and behind the proxy. */
export function clientNames(guards: Guards, { name, tools }: Renaming): { before: string; after: string }[] {
  const [before, after] = [guards.toolPrefix(name), guards.toolPrefix(PROXY_NAME)];
  const { spell = asToolPrefix } = guards;
  return tools.map(({ own, exposed }) => ({ before: spell(before + own), after: spell(after + exposed) }));
}

export const matcherOf = (pattern: string): ((name: string) => boolean) =>
  pattern.includes('?')
    ? (name) => toolsUnder(name, `${pattern}\0`).some((rest) => /^\*?\0$/.test(rest))
    : glob(pattern);

/**
 * The patterns that must be added for `rule` to go on matching the same tools of a server. Unset if no patterns can do
 * that. `siblings` are the rules of the same file, among which are the copies of an earlier run.
 */
export function patternsFor(rule: Rule, siblings: Rule[], guards: Guards, server: Renaming): string[] | undefined {
  const [oldPrefix, newPrefix] = [guards.toolPrefix(server.name), guards.toolPrefix(PROXY_NAME) + server.lead];
  const names = clientNames(guards, server);
  const matches = matcherOf(rule.pattern);
  const alike = siblings.filter(({ effect }) => effect === rule.effect);
  const wasMatched = (name: string): boolean => alike.some(({ pattern }) => matcherOf(pattern)(name));
  if (names.some(({ before, after }) => matches(after) && !wasMatched(before))) return undefined;

  // A rule that names the server is also about the tools that it does not list at present.
  const namesServer = rule.pattern.startsWith(oldPrefix) && `${rule.text}__`.startsWith(oldPrefix);
  const lost = names.filter(({ before, after }) => matches(before) && !matches(after));
  if (lost.length === 0 && !namesServer) return [];
  const patterns = toolsUnder(oldPrefix, rule.pattern).flatMap((rest) => {
    if (!/[*?]/.test(rest)) return names.find(({ before }) => before === oldPrefix + rest)?.after ?? newPrefix + rest;
    return guards.exactNames ? [] : newPrefix + rest;
  });
  // An approval may leave out the tools that come later. A question or a denial may not.
  if (guards.exactNames && rule.effect !== 'allow' && /[*?]/.test(rule.pattern)) return undefined;
  const isCovered = (name: string): boolean => patterns.some((pattern) => matcherOf(pattern)(name));
  // A shortened name ends in a hash, which no wildcard can have foreseen.
  patterns.push(...lost.map(({ after }) => after).filter((name) => !isCovered(name)));
  if (names.some(({ before, after }) => isCovered(after) && !matches(before))) return undefined;
  return [...new Set(patterns)];
}
