// Goes through a history in order, and compares each answer with the one before it.
import { anyGlob } from '../../base/glob.js';
import { getOrAdd } from '../../base/maps.js';
import { type History, type Observation, type ServerSubject, subjectId } from './history.js';
import { bindsServer } from './outside.js';
import type { ServerRules } from './server-rules.js';

/** A call that brought the same answer as the one before. */
export interface Repeat {
  ms: number;
  /** When it was sent, and when the one before was answered. */
  at: number;
  previousAt: number;
  /** The same for all repeats of one request. */
  request: string;
  /** The writing tools that would have ended its entry in between. */
  endedBy: WritingTool[];
}

export interface SubjectFindings {
  subject: ServerSubject;
  /** Unset if none of its answers was hashed. */
  latest?: Observation;
  repeats: Repeat[];
  /** The calls that brought another answer than the one before. */
  changes: { ms: number }[];
  /** Whether an answer may depend on files or pages that change without the proxy. A rule would cover all its calls. */
  dependsOnOutside: boolean;
  changesByItself: boolean;
  changesAfterWrites: boolean;
  /** By key of `_meta`: the durations of the calls that differed in it from the one before, and got the same answer. */
  splits: Map<string, number[]>;
  /** The keys of `_meta` that differed when the answer did. */
  significantMeta: Set<string>;
}

export interface WritingTool {
  tool: Observation;
  /** Whether `writes` says what it touches. */
  declared: boolean;
  calls: number;
  lastEnd: number;
  ends: (findings: SubjectFindings) => boolean;
}

interface Findings {
  subjects: SubjectFindings[];
  writers: WritingTool[];
}

export function replay({ observations, changing }: History, servers: Map<string, ServerRules>): Findings {
  const subjects = new Map<string, SubjectFindings>();
  const writers = new Map<string, WritingTool>();
  const findingsOf = (subject: ServerSubject): SubjectFindings =>
    getOrAdd(subjects, subjectId(subject), () => noFindings(subject));
  for (const subject of changing) findingsOf(subject).changesByItself = true;

  const known = observations.filter(({ server }) => servers.has(server));
  const rulesOf = ({ server }: ServerSubject): ServerRules => servers.get(server) as ServerRules;
  const boundServers = new Set(known.filter((call) => bindsServer(call, rulesOf(call))).map(({ server }) => server));
  for (const call of known) {
    if (boundServers.has(call.server) || call.given === 'nothing' || call.given === 'local') {
      findingsOf(call).dependsOnOutside = true;
    }
  }
  // A write counts from its start, so that it also explains the answers that it overlaps.
  const steps = [
    ...known.filter((call) => rulesOf(call).writes(call)).map((call) => ({ call, at: call.start, write: true })),
    ...known.filter(({ request }) => request !== undefined).map((call) => ({ call, at: call.end, write: false })),
  ].sort((a, b) => a.at - b.at);

  const latest = new Map<string, Observation>();
  for (const { call, write } of steps) {
    const id = subjectId(call);
    if (write) {
      const writer = getOrAdd(writers, id, () => newWriter(call, rulesOf));
      writer.calls += call.calls ?? 1;
      writer.lastEnd = Math.max(writer.lastEnd, call.end);
      continue;
    }
    const findings = findingsOf(call);
    findings.latest = call;
    const ignored = anyGlob(rulesOf(call).ruleFor(call)?.ignoreMeta ?? []);
    const meta = Object.entries(call.meta ?? {}).filter(([key]) => !ignored(key));
    const anyMeta = `${call.request}`;
    const request = anyMeta + JSON.stringify(meta);
    const [previous, similar] = [latest.get(request), latest.get(anyMeta)];
    latest.set(request, call).set(anyMeta, call);
    if (previous) {
      // An unmarked tool is judged as if it were read-only, which is the one case in which it could be cached.
      const between = (writer: WritingTool): boolean => writer.lastEnd > previous.start && writer !== writers.get(id);
      const endedBy = [...writers.values()].filter((writer) => between(writer) && writer.ends(findings));
      const repeat = { ms: call.end - call.start, at: call.start, previousAt: previous.end, request, endedBy };
      if (previous.answer === call.answer) findings.repeats.push(repeat);
      else {
        findings.changes.push(repeat);
        // In a busy session, some other server's write comes between any two calls.
        const explained = endedBy.some(({ tool }) => tool.server === call.server);
        findings[explained ? 'changesAfterWrites' : 'changesByItself'] = true;
      }
    } else if (similar) {
      for (const key of Object.keys({ ...similar.meta, ...call.meta })) {
        if (ignored(key) || similar.meta?.[key] === call.meta?.[key]) continue;
        if (similar.answer === call.answer) getOrAdd(findings.splits, key, () => []).push(call.end - call.start);
        else findings.significantMeta.add(key);
      }
    }
  }
  return { subjects: [...subjects.values()], writers: [...writers.values()] };
}

function noFindings({ server, kind, target, exposed }: ServerSubject): SubjectFindings {
  return {
    subject: { server, kind, target, exposed },
    repeats: [],
    changes: [],
    dependsOnOutside: false,
    changesByItself: false,
    changesAfterWrites: false,
    splits: new Map(),
    significantMeta: new Set(),
  };
}

function newWriter(tool: Observation, rulesOf: (subject: ServerSubject) => ServerRules): WritingTool {
  const verdicts = new Map<SubjectFindings, boolean>();
  const ends = (findings: SubjectFindings): boolean =>
    getOrAdd(verdicts, findings, () => rulesOf(tool).ends(tool, findings.subject, rulesOf(findings.subject)));
  return { tool, declared: rulesOf(tool).declares(tool), calls: 0, lastEnd: 0, ends };
}
