import fc from 'fast-check';
import { ERAS } from '../../support/index.js';
import { CALLS, SUBJECTS } from './subjects.js';

const RESOURCES = SUBJECTS.filter(({ kind }) => kind === 'resources');

const WEIGHTS = {
  fetch: 16,
  read: 4,
  answer: 4,
  failRead: 1,
  writeAtOnce: 3,
  write: 2,
  land: 2,
  finishWrite: 2,
  cancelWrite: 1,
  answerLate: 1,
  update: 2,
  listChanged: 1,
  purge: 1,
  reload: 1,
  reloadEnv: 1,
  restart: 1,
  crash: 1,
  move: 2,
  reopen: 2,
  leap: 2,
  wait: 1,
};
export type Action = keyof typeof WEIGHTS | 'idle' | 'outlivePublic' | 'kill' | 'suspend' | 'resume';
const ACTIONS = Object.entries(WEIGHTS).flatMap(([action, weight]) => Array<string>(weight).fill(action));

/** Runs of steps on one subject that chance alone seldom brings together. `other` is by the next client. */
const PHRASES = [
  'write, other fetch, land, other fetch, finishWrite',
  'write, cancelWrite, other fetch, land, other fetch',
  'reopen, purge, writeAtOnce, answer, other reopen, other fetch',
  'read, failRead, fetch',
  'fetch, reopen, fetch, move, fetch',
  'fetch, reload, leap, update, other fetch',
  'fetch, other fetch, reopen, update, other fetch',
  'purge, fetch, other fetch, idle, other fetch',
  'fetch, writeAtOnce, fetch',
  'fetch, writeAtOnce, fetch, other fetch',
  'writeAtOnce, purge, fetch, fetch, other fetch',
  'writeAtOnce, other purge, other fetch, fetch',
];
const LOSSES = [
  'writeAtOnce, fetch, crash, fetch, other fetch, writeAtOnce',
  'write, crash, writeAtOnce',
  'writeAtOnce, reloadEnv, fetch, writeAtOnce',
  'writeAtOnce, restart, other fetch, writeAtOnce',
  'writeAtOnce, idle, fetch, writeAtOnce',
];
const WINDOWS = [
  'kill',
  'suspend',
  'fetch, other fetch, suspend, update, wait, other fetch, resume, fetch',
  // New windows are alike, and have neither state nor subscriptions.
  'reopen, other reopen, writeAtOnce, purge, fetch, other fetch',
  'reopen, other reopen, fetch, other fetch, suspend, update, wait, other fetch',
  'reopen, other reopen, fetch, suspend, update, wait, other fetch, resume, fetch',
  'reopen, other reopen, fetch, other fetch, kill, update, wait, other fetch, fetch',
  'reopen, other reopen, fetch, kill, update, wait, other fetch',
  'purge, read, other read, wait, wait',
  'purge, read, suspend, other read, wait, wait',
  'purge, read, kill, other read, wait, wait',
  'write, suspend, wait, other fetch, land, other fetch, resume, finishWrite, other fetch',
  'write, kill, wait, other fetch, land, other fetch',
];
const CALLERS = ['purge, fetch, other fetch', 'purge, fetch, outlivePublic, other fetch'];

/** Mostly the first, so that clients are alike often enough to share answers. */
const mostly = <T>(usual: T, other: T) => fc.constantFrom(usual, usual, usual, usual, other);

const client = (caller: string | undefined, seat: number) =>
  fc.record({
    era: fc.constantFrom(...ERAS),
    name: mostly('editor', seat ? 'terminal' : 'editor'),
    flavour: mostly('plain', seat ? 'rich' : 'plain'),
    caller: fc.constant(caller),
    // Over HTTP, only clients without roots share a legacy connection for their reads.
    root: caller ? fc.constantFrom('file:///0', '') : fc.constant('file:///0'),
  });

function schedulesFor(callers: (string | undefined)[], phrases: string[]) {
  return fc.noBias(
    fc.record({
      // First, so that a failing schedule loses its needless steps before anything else is tried.
      phrases: fc.array(
        fc.tuple(
          fc.constantFrom(...ACTIONS, ...phrases, ...phrases, ...LOSSES, ...LOSSES, ...LOSSES),
          fc.nat(callers.length - 1),
          fc.nat(11),
        ),
        { maxLength: 30, size: 'max' },
      ),
      clients: fc.tuple(...callers.map(client)),
      era: fc.constantFrom(...ERAS),
      isolation: fc.constantFrom('connection', 'caller', 'shared'),
      stateless: fc.constantFrom(false, false, true),
      idleStop: fc.boolean(),
      offers: fc.record({ subscribe: mostly(true, false), listChanged: fc.boolean() }),
      // A few subjects and calls a schedule, so that its steps meet. Only resources are updated or public.
      subjects: fc.tuple(fc.constantFrom(...RESOURCES), fc.constantFrom(...SUBJECTS)).map((both) => [...new Set(both)]),
      calls: fc.shuffledSubarray(CALLS, { minLength: 1, maxLength: 2 }),
    }),
  );
}

/** Two windows, each with its own proxy, on one local store. */
export const windowSchedules = schedulesFor([undefined, undefined], [...PHRASES, ...WINDOWS]);
/** Three clients of two callers on one HTTP proxy. */
export const teamSchedules = schedulesFor(['ann', 'ann', 'bob'], [...PHRASES, ...CALLERS, ...CALLERS]);

export type Schedule = typeof windowSchedules extends fc.Arbitrary<infer T> ? T : never;

export function stepsOf({ phrases, clients }: Schedule) {
  return phrases.flatMap(([phrase, seat, pick]) =>
    phrase.split(', ').map((step) => ({
      action: step.replace('other ', '') as Action,
      seat: step.startsWith('other') ? (seat + 1) % clients.length : seat,
      pick,
    })),
  );
}
