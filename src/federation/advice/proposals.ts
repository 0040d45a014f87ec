// Turns repeats into cache rules.
import { glob } from '../../base/glob.js';
import { getOrAdd } from '../../base/maps.js';
import type { Topic } from '../../protocol/vocabulary.js';
import { isEnough, wasteOf } from './evidence.js';
import { type Repeat, type SubjectFindings } from './replay.js';
import type { ServerRules } from './server-rules.js';
import type { Suggestion } from './types.js';

const LIFETIMES = Object.entries({ '1m': 60_000, '5m': 300_000, '15m': 900_000, '1h': 3_600_000 });
const LONGEST_MS = 3_600_000;
/** The shortest lifetime is proposed that reaches this part of the repeats which the longest would. */
const ENOUGH = 0.9;
const MAX_RULES = 100;

/**
 * Rules for the end of the list, so that they change nothing that the config already decides. Several resources of one
 * template share a rule, unless it would cover one that is `unsafe`.
 */
export function proposeRules(stable: SubjectFindings[], unsafe: SubjectFindings[], rules: ServerRules): Suggestion[] {
  const isSafe = (kind: Topic, pattern: string): boolean => {
    const matches = glob(pattern);
    return !unsafe.some(({ subject: { kind: its, target, exposed = rules.names.qualifyUri(target) } }) => {
      if (its !== kind) return false;
      // A remembered URI has `*` for what must not be stored.
      const overlaps = matches(target) || (target.includes('*') && glob(target)(pattern));
      return overlaps || (rules.names.isPrefixed(kind, pattern) && matches(exposed));
    });
  };
  const safeTemplates = new Map<string, boolean>();
  const groups = new Map<string, { kind: Topic; pattern: string; repeats: Repeat[] }>();
  for (const { subject, latest, repeats: all } of stable) {
    const { kind, target } = subject;
    const repeats = all.filter(({ at, previousAt }) => at - previousAt < LONGEST_MS);
    if (repeats.length === 0 || rules.ruleFor(subject) || !isSafe(kind, target)) continue;
    const template = latest?.template;
    const safe = template !== undefined && getOrAdd(safeTemplates, template, () => isSafe(kind, template));
    const shared = safe ? template : target;
    const group = getOrAdd(groups, `${kind} ${shared}`, () => ({ kind, pattern: target, repeats: [] }));
    if (group.repeats.length > 0) group.pattern = shared;
    group.repeats.push(...repeats);
  }
  return Array.from(groups.values(), ({ kind, pattern, repeats }): Suggestion => {
    const wanted = ENOUGH * wasteOf(within(repeats, LONGEST_MS)).rereads;
    const [ttl, ms] = LIFETIMES.find(([, each]) => wasteOf(within(repeats, each)).rereads >= wanted) as [
      string,
      number,
    ];
    const savedMs = wasteOf(within(repeats, ms).filter(({ endedBy }) => endedBy.length === 0)).wastedMs;
    const rule = kind === 'resources' ? { match: pattern, ttl } : { [kind]: [pattern], ttl };
    return { rule, ...wasteOf(repeats), savedMs };
  })
    .filter(isEnough)
    .sort((a, b) => b.savedMs - a.savedMs || b.wastedMs - a.wastedMs)
    .slice(0, MAX_RULES);
}

/** The repeats that come before their entry expires. An entry's life begins at a miss, and a hit does not prolong it. */
function within(repeats: Repeat[], ttlMs: number): Repeat[] {
  const entries = new Map<string, { storedAt: number; lastAt: number }>();
  return repeats.filter(({ request, at, ms, previousAt, endedBy }) => {
    const entry = entries.get(request);
    // Where the previous call was no repeat, it brought a new answer.
    const storedAt = entry && previousAt - entry.lastAt < 0.01 ? entry.storedAt : previousAt;
    const fresh = at - storedAt < ttlMs;
    entries.set(request, { storedAt: fresh && endedBy.length === 0 ? storedAt : at + ms, lastAt: at + ms });
    return fresh;
  });
}
