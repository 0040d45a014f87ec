import { expect, it } from 'vitest';
import { loadConfig } from '../../../src/config/load.js';
import { advise } from '../../../src/federation/advice/advice.js';
import type { Observation } from '../../../src/federation/advice/history.js';
import { writeConfig } from '../../support/index.js';

type Step = Partial<Observation> & { ms: number };

/** The advice for `s` after `steps`, one after the other. */
function adviceAfter(steps: Step[], entry: object = {}) {
  const config = loadConfig(writeConfig({ mcpServers: { s: { command: 'x', ...entry }, other: { command: 'y' } } }));
  let now = 0;
  const observations = steps.map(({ ms, ...step }): Observation => {
    return { server: 's', kind: 'tools', target: 'find', start: ++now, end: (now += ms), ...step };
  });
  return advise({ observations, changing: [] }, config).get('s')!;
}

const NO_ADVICE = { rules: [], writers: [], keepOnWrite: [], ignoreMeta: [], changing: [] };
const find = (ms: number, more = {}): Step => ({ ms, hint: true, request: 'r', answer: 1, ...more });
const save = (server = 's'): Step => ({ ms: 1, server, target: 'save' });
const times = (count: number, steps: (at: number) => Step | Step[]) =>
  Array.from({ length: count }, (_, at) => steps(at)).flat();

const SESSIONS: Record<keyof typeof NO_ADVICE, (ms: number, at: number) => Step | Step[]> = {
  rules: (ms) => find(ms),
  writers: (ms) => find(ms, { hint: undefined }),
  keepOnWrite: (ms) => [find(ms), save()],
  ignoreMeta: (ms, at) => find(ms, { meta: { turn: at } }),
  changing: (ms, at) => find(ms, { answer: at }),
};

it.each(Object.entries(SESSIONS))(
  'advises on %s after three repeats of 100 ms that add up to a second',
  (list, step) => {
    const after = (repeats: number, ms: number) => adviceAfter(times(repeats + 1, (at) => step(ms, at)));
    for (const advice of [after(3, 334), after(10, 100)]) expect(advice).toHaveProperty([list, 'length'], 1);
    for (const advice of [after(2, 5000), after(3, 333), after(500, 99)]) expect(advice).toEqual(NO_ADVICE);
  },
);

it('proposes no rule whose entries writes would have ended anyway', () => {
  const { rules, writers } = adviceAfter(times(5, () => [find(500), save()]));
  expect([rules, writers]).toEqual([[], [{ tool: 'save', calls: 5, lost: { rereads: 4, wastedMs: 2000 } }]]);
});

it('lets only a write to the same server explain a change', () => {
  const after = (server: string) => adviceAfter([...times(4, () => find(500)), save(server), find(500, { answer: 2 })]);
  expect(after('s')).toMatchObject({ rules: [{ savedMs: 1500 }], changing: [] });
  expect(after('other')).toMatchObject({ rules: [], changing: [{ name: 'find', cached: false }] });
});

it('warns of a rule after one change, however fast the call', () => {
  const advice = adviceAfter([find(1), find(1, { answer: 2 })], { cache: { tools: ['find'], ttl: '1h' } });
  expect(advice.changing).toEqual([{ kind: 'tools', name: 'find', cached: true }]);
});

it.each(Object.entries(SESSIONS))('says nothing on %s for a call that names a path', (_, step) => {
  const steps = times(9, (at) => step(500, at));
  expect(adviceAfter([find(1, { request: 'other', given: 'local' }), ...steps])).toEqual(NO_ADVICE);
});
