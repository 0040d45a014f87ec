// What the design promises about an answer, judged only by what clients and servers have seen.
import type { ModelClient } from '../../model/client.js';
import type { Audience, ModelProcess } from './process.js';
import type { Schedule } from './schedules.js';
import { PUBLIC_TTL, type Subject, TTL } from './subjects.js';

/** Where an answer came from. The server puts only its number into the text. */
export interface Answer {
  subject: Subject;
  process: ModelProcess;
  sender: ModelClient;
  audience: Audience;
  /** The step at which the server received the request. */
  step: number;
  /** The time at which it answered. */
  at: number;
  /** Whether its process had served a write by then. */
  hasState: boolean;
}

/** A client's read, and how things stood when it was sent. */
export interface Read {
  client: ModelClient;
  subject: Subject;
  at: number;
  /** No answer that was requested before this step may be served. */
  fence: number;
  /** The index of the client's root. */
  root: number;
  /** The variable in its proxy's entry for the server. */
  env: string;
  running: ModelProcess[];
}

export function faultsOfFreshness(read: Read, answer: Answer) {
  return failed({
    'is about something else': answer.subject !== read.subject,
    'had been ended': answer.step < read.fence,
    'had expired': read.at - answer.at >= TTL,
  });
}

export function faultsOfAudience({ client, at, root: firstRoot, env }: Read, answer: Answer, schedule: Schedule) {
  const { name, flavour, root } = answer.audience;
  const { era, isolation, stateless } = schedule;
  // A server that is told nothing about its client answers for anyone.
  const differs = (told: string | undefined, own: string) => told !== undefined && told !== own;
  const toldRoots =
    era === 'legacy' && !!client.roots[0] && (!client.traits.caller || (isolation === 'connection' && !stateless));
  const callersShare =
    era === 'legacy' ? isolation === 'shared' || stateless : answer.subject.public && at - answer.at < PUBLIC_TTL;
  return failed({
    'was made for another name': differs(name, client.traits.name),
    'was made for other capabilities': differs(flavour, client.traits.flavour),
    'was made for another root': root === undefined ? toldRoots : !client.roots.includes(root, firstRoot),
    'was made for another caller': answer.sender.traits.caller !== client.traits.caller && !callersShare,
    'was made with another variable': answer.process.env !== env && answer.at <= at,
  });
}

export function faultsOfState(read: Read, { process, hasState, step }: Answer, schedule: Schedule) {
  if (schedule.stateless) return [];
  const own = stateFor(read, schedule);
  return failed({
    "depends on another's state": hasState && !mayUse(read.client, process, schedule),
    'depends on state that is lost': hasState && !process.running && !read.running.includes(process),
    // What was fetched before the first write stays for as long as no write ends it.
    "ignores its process's state": !!own?.running && own !== process && step > Math.min(...own.writers.values()),
  });
}

/** The process with state that the reader was using. */
export function stateFor({ client, subject, running }: Read, schedule: Schedule) {
  return running.find(
    (each) => each.server === subject.server && each.writers.size > 0 && mayUse(client, each, schedule),
  );
}

/** Whether `client` is among those who share a process with the clients that have written to it. */
export function mayUse(client: ModelClient, { proxy, writers }: ModelProcess, { era, isolation, stateless }: Schedule) {
  if (proxy !== client.proxy) return false;
  if (era === 'modern' || isolation === 'shared' || stateless) return true;
  return [...writers.keys()].every((writer) =>
    isolation === 'caller' ? writer.traits.caller === client.traits.caller : writer === client,
  );
}

const failed = (checks: Record<string, boolean>) => Object.keys(checks).filter((what) => checks[what]);
