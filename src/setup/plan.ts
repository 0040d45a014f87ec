// Decides which servers move, and what each move takes.
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { checkoutOf, worktreesOf } from '../base/checkout.js';
import { defaultConfigFile } from '../base/home.js';
import { getOrAdd } from '../base/maps.js';
import { type Approvals, guardsOf, type MovedTool } from '../config/clients/guards/guards.js';
import type { Client } from '../config/clients/client.js';
import { valueAt } from '../config/dialects/dialect.js';
import { isSameServer } from '../config/import/merge.js';
import { passNamedVariables } from '../config/import/portable.js';
import { settingsSchema } from '../config/schema.js';
import { isFor, prefixOf } from '../config/sections/selection.js';
import { twinsAmong } from '../config/sections/twins.js';
import { Namespace } from '../federation/names/namespace.js';
import { type CarriedRule, ClientGuards } from './guards/carry-over.js';
import { type ConfigEntry, documentOf, entriesOf } from './own-config.js';
import type { Outcome, ProbedServer } from './probe.js';
import { type Candidate, type Survey, Surveyor } from './survey.js';
import { isEquivalent, type Target, targetsOf } from './targets.js';

export interface Move {
  candidate: Candidate;
  target: Target;
  tools: MovedTool[];
  rules: CarriedRule[];
  approvals: Approvals;
}

export interface ClientPlan extends Survey {
  moves: Move[];
}

export interface Plan {
  clients: ClientPlan[];
  /** The proxy's config as it is now. */
  entries: ConfigEntry[];
  read: Surveyor['read'];
}

/** Starts the servers that it has not started yet. */
export type Prober = (servers: ProbedServer[]) => Promise<Outcome[]>;

export async function makePlan(clients: Client[], probe: Prober): Promise<Plan> {
  const surveyor = new Surveyor();
  const file = defaultConfigFile();
  surveyor.note(file);
  const entries = entriesOf(file);
  const surveys = await surveyor.survey(clients);
  for (const survey of surveys) {
    for (const candidate of survey.candidates) candidate.stays ??= whyClashes(candidate, survey, entries);
    keepNamesTogether(survey.candidates);
  }
  const targets = targetsOf(surveys, entries);
  const distinct = [...new Set(targets.values())];
  passNamedVariables(distinct.map(({ keys }) => keys));
  const identify = twinsAmong(() => [...entries, ...distinct], { environments: [process.env], folder: dirname(file) });
  const outcomes = await probe(distinct.map((target) => ({ ...probedOf(target), entry: identify(target) })));
  const document = documentOf(file);
  const settings: Settings = {
    toolNameLength: settingsSchema.shape.toolNameLength.parse(valueAt(document, ['toolNameLength'])),
    toolSearch: !!valueAt(document, ['toolSearch']),
  };
  const planned = surveys.map((survey) => {
    const guards = new ClientGuards(guardsOf(survey.client));
    const moves = survey.candidates.flatMap((candidate) => {
      const target = targets.get(candidate);
      const outcome = target && outcomes[distinct.indexOf(target)];
      if (!outcome) return [];
      const move =
        'failure' in outcome
          ? whyNotStarted(outcome)
          : moveOf(candidate, target, outcome.tools, { survey, guards, settings, entries });
      if (typeof move !== 'string') return move;
      candidate.stays = move;
      return [];
    });
    keepNamesTogether(survey.candidates);
    return { ...survey, moves: moves.filter(({ candidate }) => !candidate.stays) };
  });
  return { clients: planned, entries, read: surveyor.read };
}

interface Settings {
  toolNameLength: number;
  toolSearch: boolean;
}

function probedOf({ name, keys, project }: Target): ProbedServer {
  const checkout = project === undefined ? undefined : checkoutOf(project);
  const worktrees = checkout && checkout.main === project && !keys.within ? worktreesOf(checkout) : [];
  return { name, keys, roots: project === undefined ? undefined : [project, ...worktrees] };
}

function whyNotStarted({ failure, needsLogin }: Extract<Outcome, { failure: string }>): string {
  return needsLogin ? 'it needs a login, which setup offers in a terminal' : `it did not start: ${failure}`;
}

/** Returns why the server stays, if it must. */
function moveOf(
  candidate: Candidate,
  target: Target,
  listed: string[],
  {
    survey,
    guards,
    settings,
    entries,
  }: { survey: Survey; guards: ClientGuards; settings: Settings; entries: ConfigEntry[] },
): Move | string {
  const { name, written } = candidate.server;
  const names = new Namespace(prefixOf(target.name, target.keys), settings.toolNameLength);
  const asListed = (qualified: string): string => names.acceptedName(qualified) ?? qualified;
  const lead = asListed(names.lead);
  const tools = listed.map((own) => ({
    own,
    exposed: asListed(names.qualifyTool(own, (other) => listed.includes(other))),
  }));
  const { rules, obstacles } = guards.carry({ name, lead, tools }, [...candidate.files], [...candidate.projects]);
  const [obstacle] = obstacles;
  if (obstacle) return `${obstacle.guard} in ${obstacle.file} applies to it`;
  const approvalsOf = (entry: Record<string, unknown>): Approvals =>
    guardsOf(survey.client).approvals?.(entry, tools) ?? {};
  const approvals = approvalsOf(written);
  if (approvals.obstacle) return approvals.obstacle;
  // Approvals go into the user's file under the tools' names, and so hold for every server of this name.
  const namesakes = survey.candidates.filter(({ server }) => server.name === name);
  if (namesakes.some(({ server }) => !isDeepStrictEqual(approvalsOf(server.written), approvals))) {
    return 'another entry of that name has other approvals';
  }
  const hasMovedNamesake = entries.some(
    (entry) =>
      entry !== target.existing &&
      !entry.keys.disabled &&
      isFor(survey.client.id, entry.keys) &&
      prefixOf(entry.name, entry.keys) === names.prefix,
  );
  const approves = (value: unknown): boolean => JSON.stringify(value ?? {}).includes(`"${lead}`);
  if (hasMovedNamesake && (approves(approvals) || approves(survey.entry?.written))) {
    return "it would share approvals with a server of that name in the proxy's config";
  }
  if (settings.toolSearch && rules.some(({ rule }) => rule.effect !== 'allow')) {
    return 'under "toolSearch", call_tool would get past the rules that apply to it';
  }
  return { candidate, target, tools, rules, approvals };
}

/** Whether another server would have its prefix, for the same client in the same place. */
function whyClashes(candidate: Candidate, { client, candidates }: Survey, entries: ConfigEntry[]): string | undefined {
  const { server, keys } = candidate;
  const prefix = prefixOf(server.name, keys);
  const twin = candidates.find(
    (other) => other.server.name !== server.name && prefixOf(other.server.name, other.keys) === prefix,
  );
  if (twin) return `its tools would get the same prefix as those of "${twin.server.name}"`;
  const rival = entries.find(
    (entry) =>
      entry.project === server.project && prefixOf(entry.name, entry.keys) === prefix && isFor(client.id, entry.keys),
  );
  if (!rival || (isSameServer(rival.keys, keys) && isEquivalent(rival.keys, keys))) return undefined;
  return `the proxy's config has another server "${rival.name}"`;
}

/**
 * A project's entry replaces, or is merged into, the user's of that name. If either stays in the client, so must the
 * other: else both would be on, or a partial entry would lose its base.
 */
function keepNamesTogether(candidates: Candidate[]): void {
  const byName = new Map<string, Candidate[]>();
  for (const candidate of candidates) getOrAdd(byName, candidate.server.name, () => []).push(candidate);
  for (const namesakes of byName.values()) {
    const staying = namesakes.filter(({ stays }) => stays);
    for (const one of staying) {
      for (const other of namesakes.filter((each) => !each.stays && overlap(one, each))) {
        other.stays = `the entry of that name in ${one.server.file} stays`;
        staying.push(other);
      }
    }
  }
}

function overlap(a: Candidate, b: Candidate): boolean {
  const [first, second] = [a.server.project, b.server.project];
  if (first === undefined || second === undefined) return true;
  const top = (folder: string): string => checkoutOf(folder)?.main ?? folder;
  return top(first) === top(second) || a.projects.has(second) || b.projects.has(first);
}
