import { getOrAdd } from '../../base/maps.js';
import { ruleStores } from '../../cache/policy.js';
import type { Config } from '../../config/types.js';
import type { History } from './history.js';
import { proposeRules, wasteOf } from './proposals.js';
import { type Repeat, replay, type SubjectFindings, type WritingTool } from './replay.js';
import { type ServerRules, serverRules } from './server-rules.js';
import type { Advice, Named, Waste, WriterAdvice } from './types.js';

const MAX_LISTED = 10;

/** The advice for each server of `config`, by name. Every list has its most costly item first. */
export function advise(history: History, config: Config): Map<string, Advice> {
  const servers = serverRules(config);
  const { subjects, writers } = replay(history, servers);
  const cacheable = subjects.filter(({ subject, latest, changesByItself }) => {
    const rules = servers.get(subject.server);
    if (!rules || !latest || changesByItself || rules.cachesNothing || rules.writes(latest)) return false;
    const rule = rules.ruleFor(subject);
    return !rule || ruleStores(rule);
  });
  const repeats = cacheable.flatMap((findings) => findings.repeats);
  return new Map(
    Array.from(servers, ([name, rules]) => {
      const isOwn = ({ subject }: SubjectFindings): boolean => subject.server === name;
      const [own, ownCacheable] = [subjects.filter(isOwn), cacheable.filter(isOwn)];
      const changing = own.filter(({ changesByItself }) => changesByItself);
      const advice: Advice = {
        rules: proposeRules(ownCacheable, changing, rules),
        writers: writers
          .filter(({ tool, declared }) => tool.server === name && !declared)
          .map((writer) => writerAdvice(writer, own, repeats))
          .sort((a, b) => costOf(b) - costOf(a) || b.calls - a.calls)
          .slice(0, MAX_LISTED),
        keepOnWrite: mostCostly(ownCacheable.map(keepOnWrite)),
        ignoreMeta: mostCostly(ignoreMeta(ownCacheable)),
        changing: changingAnswers(changing, rules),
      };
      return [name, advice];
    }),
  );
}

const named = ({ subject }: SubjectFindings): Named => ({ kind: subject.kind, name: subject.target });
const costOf = ({ lost, repeated }: WriterAdvice): number => lost.wastedMs + (repeated?.wastedMs ?? 0);

function mostCostly<T extends Waste>(items: T[]): T[] {
  return items
    .filter(({ rereads }) => rereads > 0)
    .sort((a, b) => b.wastedMs - a.wastedMs)
    .slice(0, MAX_LISTED);
}

function writerAdvice(writer: WritingTool, own: SubjectFindings[], others: Repeat[]): WriterAdvice {
  const { target, hint } = writer.tool;
  const repeats = own.find(({ subject }) => subject.kind === 'tools' && subject.target === target)?.repeats ?? [];
  return {
    tool: target,
    calls: writer.calls,
    lost: wasteOf(others.filter(({ endedBy }) => endedBy.includes(writer))),
    repeated: repeats.length > 0 && hint !== false ? wasteOf(repeats) : undefined,
  };
}

function keepOnWrite(findings: SubjectFindings): Named & Waste {
  // What a write is declared to touch ends even under `keepOnWrite`.
  const spared = ({ endedBy }: Repeat): boolean => endedBy.length > 0 && endedBy.every(({ declared }) => !declared);
  return { ...named(findings), ...wasteOf(findings.changesAfterWrites ? [] : findings.repeats.filter(spared)) };
}

function ignoreMeta(subjects: SubjectFindings[]): Advice['ignoreMeta'] {
  const byKey = new Map<string, { ms: number }[]>();
  for (const { splits, significantMeta } of subjects) {
    for (const [key, durations] of splits) {
      if (!significantMeta.has(key)) getOrAdd(byKey, key, () => []).push(...durations.map((ms) => ({ ms })));
    }
  }
  return Array.from(byKey, ([key, calls]) => ({ key, ...wasteOf(calls) }));
}

function changingAnswers(changing: SubjectFindings[], rules: ServerRules): Advice['changing'] {
  return changing
    .filter(({ latest }) => !latest || !rules.writes(latest))
    .map((findings) => {
      const rule = rules.ruleFor(findings.subject);
      return { ...named(findings), cached: !!rule && ruleStores(rule) };
    })
    .sort((a, b) => Number(b.cached) - Number(a.cached))
    .slice(0, MAX_LISTED);
}
