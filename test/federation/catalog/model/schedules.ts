import fc from 'fast-check';
import type { Era } from '../../../support/index.js';

export const SEATS = 3;
const ERA = fc.constantFrom<Era>('legacy', 'modern');

/** Where a window is opened, and by whom. A server that depends on a field has one more tool where that is `ODD`. */
export interface Place {
  folder: number;
  client: number;
  roots: number;
}
export const ODD = 0;

export type Health = 'well' | 'slow' | 'failing' | 'hanging' | 'hanging on lists';
export type Change = 'add' | 'remove' | 'rename' | 'remove all';

export type Step =
  | { do: 'open'; seat: number; place: Place; follows: boolean }
  | { do: 'close' | 'list' | 'read' | 'write' | 'call late'; seat: number }
  | { do: 'check'; folder: number }
  | { do: 'upgrade'; change: Change }
  | { do: 'become'; health: Health }
  | { do: 'wait'; ms: number }
  | { do: 'next day' };

export interface Schedule {
  era: Era;
  clientEra: Era;
  dependsOn: keyof Place | undefined;
  /** Whether the server adds a tool seconds after its start. */
  late: boolean;
  idleStop: boolean;
  steps: Step[];
}

const one = <const T>(...values: T[]) => fc.constantFrom(...values);
const seat = fc.nat(SEATS - 1);
const folder = one(0, 1, 1, 2, 3);
const place = fc.record({ folder, client: one(0, 1, 1, 1, 1, 2), roots: one(0, 1, 2) });
const change = one<Change>('add', 'add', 'remove', 'remove', 'rename', 'rename', 'remove all');
const health = one<Health>('well', 'well', 'slow', 'failing', 'hanging', 'hanging on lists');
const weighted = (weight: number, fields: Record<string, fc.Arbitrary<unknown>>) => ({
  weight,
  arbitrary: fc.record(fields) as fc.Arbitrary<Step>,
});

const step = fc.oneof(
  weighted(9, { do: one('open'), seat, place, follows: fc.boolean() }),
  weighted(8, { do: one('list', 'list', 'list', 'read', 'read', 'write', 'call late', 'close'), seat }),
  weighted(2, { do: one('check'), folder }),
  weighted(4, { do: one('upgrade'), change }),
  weighted(1, { do: one('become'), health }),
  weighted(6, { do: one('wait'), ms: one(1000, 3000, 3000, 7000, 7000, 26_000) }),
  weighted(1, { do: one('next day') }),
);

const open = (seat: number, place: Place, follows = false): Step => ({ do: 'open', seat, place, follows });
const wait = (ms: number): Step => ({ do: 'wait', ms });
const act = (what: 'list' | 'read' | 'call late', seat: number): Step => ({ do: what, seat });
const become = (health: Health): Step => ({ do: 'become', health });
/** Leaves two windows open with the saved lists, and their servers asleep. */
const asleep = (at: Place, follows = false) => [
  open(0, at),
  act('read', 0),
  wait(7000),
  open(0, at),
  open(1, at, follows),
];
const [ODD_PLACE, PLACE, OTHER_PLACE, NEW_PLACE] = [ODD, 1, 2, 4].map((n) => ({ folder: n, client: n, roots: n })) as [
  Place,
  Place,
  Place,
  Place,
];

/** Runs of steps that chance alone would seldom put in order. */
const episode = fc
  .record({ at: place, other: place, change, follows: fc.boolean() })
  .chain(({ at, other, change, follows }) => {
    const upgrade: Step = { do: 'upgrade', change };
    const visit = (where: Place) => [open(2, where), act('read', 2), wait(7000)];
    return one<Step[]>(
      // One window finds an upgrade while another is open.
      [...asleep(at, follows), upgrade, act('read', 0), wait(14_000), act('list', 1), open(2, other)],
      // Two windows find a shorter list, one soon after the other.
      [
        ...asleep(at),
        { do: 'upgrade', change: 'remove' },
        act('read', 0),
        act('list', 0),
        wait(3000),
        act('read', 1),
        wait(3000),
        act('list', 1),
      ],
      // The old release answers its handshake after the new one.
      [become('slow'), open(0, at), act('read', 0), upgrade, become('well'), ...visit(at), open(1, at)],
      // A window closes before the server has added its late tool.
      [...asleep(at), act('read', 0), open(0, at), act('call late', 0), wait(3000)],
      // The server hangs, and two windows open where nothing is saved.
      [
        become(follows ? 'hanging' : 'hanging on lists'),
        open(0, NEW_PLACE),
        wait(26_000),
        open(1, NEW_PLACE),
        wait(3000),
        become('well'),
      ],
      // Lists differ, and then a window opens in a new place.
      [...[PLACE, ODD_PLACE, PLACE, OTHER_PLACE].flatMap(visit), open(0, NEW_PLACE), open(1, ODD_PLACE)],
    );
  });

const steps = fc
  .array(fc.oneof({ weight: 5, arbitrary: step.map((each) => [each]) }, { weight: 1, arbitrary: episode }), {
    maxLength: 20,
    size: 'max',
  })
  .map((runs) => runs.flat());

export const schedules: fc.Arbitrary<Schedule> = fc
  .record({
    era: ERA,
    clientEra: ERA,
    dependsOn: one(undefined, undefined, undefined, 'folder', 'client', 'roots'),
    late: fc.boolean(),
    idleStop: fc.boolean(),
    steps,
  })
  // Only in the legacy era can a server ask for roots before it lists.
  .map((all) => (all.dependsOn === 'roots' ? { ...all, era: 'legacy', clientEra: 'legacy' } : all));
