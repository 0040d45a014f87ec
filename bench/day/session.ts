import { isDeepStrictEqual } from 'node:util';
import { configFile } from '../contenders/federate.js';
import { loadConfig } from '../internals.js';
import type { Command } from '../processes.js';
import { publishedServers } from '../published/servers.js';
import type { Figure } from '../report/results.js';
import type { Scenario } from '../suite.js';
import { playDirectly, replay, type Answer, type Replay } from './replay.js';
import { describeStep, SESSION_SERVERS, sessionSteps, sharedReads, untouchedRepeats, type Step } from './steps.js';

type Entries = Record<string, Command>;

const totalMs = (answers: Answer[]): number => answers.reduce((sum, { ms }) => sum + ms, 0);
const pick = (answers: Answer[], positions: number[]): Answer[] => positions.map((index) => answers[index]!);

/** A write that changed nothing would let a stale answer pass. */
function checkWritesShow(direct: Answer[]): void {
  for (const [index, { step }] of direct.entries()) {
    if (step.isWrite && isDeepStrictEqual(direct[index - 1]!.body, direct[index + 1]!.body)) {
      throw new Error(`${describeStep(step)} did not change the read after it`);
    }
  }
}

/** Gives every read a rule. `tune` would propose few of them, since most are quick or depend on local files. */
const withRules = (mcpServers: Record<string, object>, reads: Step[]): Record<string, object> =>
  Object.fromEntries(
    Object.entries(mcpServers).map(([name, entry]) => {
      const tools = new Set(reads.flatMap((step) => (step.server === name && 'tool' in step ? [step.tool] : [])));
      return [name, { ...entry, cache: [{ match: '*', tools: [...tools], ttl: '1h' }] }];
    }),
  );

function hitFigures(label: string, due: Answer[]): Figure[] {
  const missed = due.filter(({ isHit }) => !isHit);
  for (const { step } of missed) console.error(`${label}: no hit for ${describeStep(step)}`);
  return [
    { name: `${label}: reads that must be hits`, value: due.length, unit: '' },
    { name: `${label}: of those, not hits`, value: missed.length, unit: '', atMost: 0 },
  ];
}

function windowFigures(
  label: string,
  { answers, running }: Replay,
  direct: Answer[],
  due: number[],
  entries: Entries,
): Figure[] {
  const needless = Object.entries(entries)
    .filter(([name]) => answers.every(({ step }, index) => step.server !== name || due.includes(index)))
    .filter(([, { args }]) => running.some((line) => line.includes(args.join(' '))));
  const speedUp = totalMs(pick(direct, due)) / totalMs(pick(answers, due));
  return [
    { name: `${label}: all reads`, value: totalMs(answers), unit: 'ms' },
    ...hitFigures(label, pick(answers, due)),
    { name: `${label}: their direct time, over proxied`, value: speedUp, unit: 'x', atLeast: 20, onlyMarked: true },
    { name: `${label}: servers started for cached answers`, value: needless.length, unit: '', atMost: 0 },
  ];
}

export const session: Scenario = {
  id: 'session',
  title: 'A replayed session',
  async run(stage) {
    const published = await publishedServers(stage.scope);
    const entries = Object.fromEntries(SESSION_SERVERS.map((name) => [name, published.mcpServers[name]!]));
    const { reads, session: steps } = sessionSteps(published.repository, published.databaseUrl);
    // The Postgres server does not mark its `query`, and only a user can vouch for it.
    const mcpServers = { ...entries, postgres: { ...entries.postgres, readOnlyTools: ['query'] } };
    const [file, home] = [configFile(stage, { mcpServers: withRules(mcpServers, reads) }), stage.scope.folder()];
    const { servers } = loadConfig(file);

    const direct = await playDirectly(servers, steps);
    checkWritesShow(direct);
    const directReads = await playDirectly(servers, reads);

    await published.reset();
    const plain = await replay(stage, configFile(stage, { mcpServers }), stage.scope.folder(), direct);
    // The window that saves the lists makes no call, or the third would start the servers ahead as usual ones.
    await replay(stage, file, home, []);

    await published.reset();
    const ruled = await replay(stage, file, home, direct);
    const next = await replay(stage, file, home, directReads);
    // The next window only reads, so it shares even what the session's had to keep private.
    const third = await replay(stage, file, home, directReads);

    const shared = sharedReads(reads, steps);
    return [
      { name: 'Steps', value: steps.length, unit: '' },
      { name: 'Direct', value: totalMs(direct), unit: 'ms' },
      { name: 'Without rules', value: totalMs(plain.answers), unit: 'ms' },
      { name: 'With rules', value: totalMs(ruled.answers), unit: 'ms' },
      ...hitFigures('With rules', pick(ruled.answers, untouchedRepeats(steps))),
      { name: 'The reads alone, direct', value: totalMs(directReads), unit: 'ms' },
      ...windowFigures('Next window', next, directReads, shared, entries),
      ...windowFigures('Third window', third, directReads, [...reads.keys()], entries),
    ];
  },
};
