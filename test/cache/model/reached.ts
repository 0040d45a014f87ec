// Hits that the design promises, and other situations that the schedules must reach to prove anything.
import { type Answer, type Read, stateFor } from './oracle.js';
import type { Schedule } from './schedules.js';
import { PUBLIC_TTL } from './subjects.js';

const EVERYWHERE = [
  'tool hit',
  'prompt hit',
  'hit from a legacy server',
  'hit from a modern server',
  'hit from another client',
  'hit after a declared write',
  'hit kept on write',
  'hit with state',
  'state kept from another client',
  'read with state beside another process',
  'answer kept from another name',
  'answer kept from other capabilities',
  'answer kept from another root',
  'late landing',
  'told in flight',
  'told after crash',
  'told after reloadEnv',
  'told after restart',
  'told after idle',
  'stateless process ended',
  'stateless hit from another client after a write',
];

export const IN_WINDOWS = [
  ...EVERYWHERE,
  'hit from a closed window',
  'hit while asleep',
  'update missed after suspend',
  'update missed after kill',
  'landing behind a frozen window',
  'read beside a stuck one',
];

export const IN_TEAMS = [
  ...EVERYWHERE,
  'private answer kept from another caller',
  'public hit for another caller',
  'public answer too old for another caller',
  'hit for another caller on one connection',
];

/** What has happened in a schedule so far. */
interface History {
  schedule: Schedule;
  answers: Answer[];
  /** By tool: the step of its latest call. */
  calledAt: Record<string, number>;
}

export class Reached {
  readonly counts: Record<string, number>;

  constructor(situations: string[]) {
    this.counts = Object.fromEntries(situations.map((situation) => [situation, 0]));
  }

  count(situation: string) {
    if (situation in this.counts) this.counts[situation]!++;
  }

  countAnswer(history: History, read: Read, answer: Answer, hit: boolean) {
    const earlier = history.answers.filter(
      ({ subject, step, at }) => subject === read.subject && step >= read.fence && at < read.at,
    );
    const situations = hit ? ofHit(history, read, answer) : earlier[0] && ofMiss(history, read, earlier.at(-1)!);
    for (const [situation, holds] of Object.entries(situations ?? {})) if (holds) this.count(situation);
  }
}

function ofHit(
  { schedule, calledAt }: History,
  { client, subject, running }: Read,
  { sender, step, hasState }: Answer,
) {
  const { era, stateless } = schedule;
  const { save = 0, edit = 0, click = 0 } = calledAt;
  const otherCaller = sender.traits.caller !== client.traits.caller;
  return {
    'tool hit': subject.kind === 'tools',
    'prompt hit': subject.kind === 'prompts',
    [`hit from a ${era} server`]: true,
    'hit from another client': sender !== client && !sender.gone,
    'hit from a closed window': sender.gone,
    'hit while asleep': !running.some(({ proxy, server }) => proxy === client.proxy && server === subject.server),
    'hit after a declared write': !subject.keep && step < Math.max(edit, click),
    'hit kept on write': step < save,
    'hit with state': hasState && !stateless,
    'stateless hit from another client after a write': hasState && stateless && sender !== client,
    'public hit for another caller': otherCaller && era === 'modern',
    'hit for another caller on one connection': otherCaller && era === 'legacy',
  };
}

/** Why a read may have missed `kept`, the latest answer that no write or update has ended. */
function ofMiss({ schedule }: History, read: Read, kept: Answer) {
  const { client, subject, at } = read;
  const { name = client.traits.name, flavour = client.traits.flavour, root = client.roots.at(-1) } = kept.audience;
  const otherCaller = kept.sender.traits.caller !== client.traits.caller;
  const isPublic = subject.public && schedule.era === 'modern';
  const own = stateFor(read, schedule);
  return {
    'state kept from another client': !schedule.stateless && kept.hasState && kept.sender !== client,
    'read with state beside another process': !schedule.stateless && own && own !== kept.process,
    'answer kept from another name': name !== client.traits.name,
    'answer kept from other capabilities': flavour !== client.traits.flavour,
    'answer kept from another root': root !== client.roots.at(-1),
    'private answer kept from another caller': otherCaller && !isPublic,
    'public answer too old for another caller': otherCaller && isPublic && at - kept.at >= PUBLIC_TTL,
  };
}
