import { getOrAdd } from '../../base/maps.js';
import { ruleStores } from '../../cache/policy.js';
import type { Config } from '../../config/types.js';
import { OPERATOR } from '../../protocol/caller.js';
import { MAX_OUTLINE_BYTES, thresholdFor } from '../results/size.js';
import { isEnough, wasteOf } from './evidence.js';
import type { History } from './history.js';
import { proposeRules } from './proposals.js';
import { type Repeat, replay, type SubjectFindings, type WritingTool } from './replay.js';
import { type ServerRules, serverRules } from './server-rules.js';
import type { Advice, Named, Waste, WriterAdvice } from './types.js';

const MAX_LISTED = 10;

/** The advice for each server of `config`, by name. Every list has its most costly item first. */
export function advise(history: History, config: Config): Map<string, Advice> {
  const servers = serverRules(config);
  const { subjects, writers } = replay(history, servers);
  const cacheable = subjects.filter((findings) => {
    const { subject, latest } = findings;
    const rules = servers.get(subject.server);
    if (!rules || !latest || isUnsafe(findings) || rules.cachesNothing || rules.writes(latest)) return false;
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
        rules: proposeRules(ownCacheable, own.filter(isUnsafe), rules),
        writers: writers
          .filter(({ tool, declared }) => tool.server === name && !declared)
          .map((writer) => writerAdvice(writer, own, repeats))
          .filter(({ lost, repeated }) => lost.rereads > 0 || repeated)
          .sort((a, b) => costOf(b) - costOf(a) || b.calls - a.calls)
          .slice(0, MAX_LISTED),
        keepOnWrite: mostCostly(ownCacheable.map(keepOnWrite)),
        ignoreMeta: mostCostly(ignoreMeta(ownCacheable)),
        changing: changingAnswers(changing, rules),
        largeResults: largeResults(history, config, name),
      };
      return [name, advice];
    }),
  );
}

const isUnsafe = (findings: SubjectFindings): boolean => findings.changesByItself || findings.dependsOnOutside;
const named = ({ subject }: SubjectFindings): Named => ({ kind: subject.kind, name: subject.target });
const costOf = ({ lost, repeated }: WriterAdvice): number => lost.wastedMs + (repeated?.wastedMs ?? 0);

function mostCostly<T extends Waste>(items: T[]): T[] {
  return items
    .filter(isEnough)
    .sort((a, b) => b.wastedMs - a.wastedMs)
    .slice(0, MAX_LISTED);
}

function writerAdvice(writer: WritingTool, own: SubjectFindings[], others: Repeat[]): WriterAdvice {
  const { target, hint } = writer.tool;
  const itself = own.find(({ subject }) => subject.kind === 'tools' && subject.target === target);
  const repeated = wasteOf(itself && !isUnsafe(itself) && hint !== false ? itself.repeats : []);
  const lost = wasteOf(others.filter(({ endedBy }) => endedBy.includes(writer)));
  return {
    tool: target,
    calls: writer.calls,
    lost: isEnough(lost) ? lost : wasteOf([]),
    repeated: isEnough(repeated) ? repeated : undefined,
  };
}

function largeResults({ observations }: History, config: Config, name: string): Advice['largeResults'] {
  const server = config.servers.find((each) => each.name === name);
  const sizes = observations.flatMap((each) => (each.server === name && each.largeBytes) || []);
  if (!server || sizes.length === 0 || thresholdFor(config, server, OPERATOR) !== undefined) return undefined;
  const bytes = sizes.reduce((sum, size) => sum + size, 0);
  return { results: sizes.length, bytes, savedBytes: bytes - sizes.length * MAX_OUTLINE_BYTES };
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
    .flatMap((findings) => {
      const rule = rules.ruleFor(findings.subject);
      const cached = !!rule && ruleStores(rule);
      // One change is reason enough to warn of a rule. That none is proposed is news only where one would have paid.
      const wouldPay = !findings.dependsOnOutside && isEnough(wasteOf([...findings.repeats, ...findings.changes]));
      return cached || wouldPay ? { ...named(findings), cached } : [];
    })
    .sort((a, b) => Number(b.cached) - Number(a.cached))
    .slice(0, MAX_LISTED);
}
