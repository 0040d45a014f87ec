import { readFileSync, writeFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { applyEdits, modify } from 'jsonc-parser';
import { Refused, Session } from '../client/session.js';
import { StdioWire } from '../client/stdio.js';
import type { Stage } from '../contenders/contender.js';
import { CLI, configFile } from '../contenders/federate.js';
import { loadConfig } from '../internals.js';
import { execute, Program, type Command } from '../processes.js';
import { publishedServers } from '../published/servers.js';
import type { Figure } from '../report/results.js';
import { Scope } from '../scope.js';
import type { Scenario } from '../suite.js';
import { playDirectly, replay, type Answer, type Replay } from './replay.js';
import { describeStep, SESSION_SERVERS, sessionSteps, sharedReads, untouchedRepeats } from './steps.js';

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

export async function tune(file: string, home: string): Promise<void> {
  const env = { ...process.env, MCP_FEDERATE_HOME: home };
  await execute(process.execPath, [CLI, 'tune', '--config', file, '--write'], { env });
}

/** The Postgres server does not mark its `query`, and only a user can vouch for it. */
function markQueryReadOnly(file: string): void {
  const text = readFileSync(file, 'utf8');
  writeFileSync(file, applyEdits(text, modify(text, ['mcpServers', 'postgres', 'readOnlyTools'], ['query'], {})));
}

/** The servers that the proxy holds a legacy connection to, and has not been told to share. */
async function statefulServers({ era }: Stage, file: string, entries: Entries): Promise<string[]> {
  const isLegacy = (entry: Command): Promise<boolean> =>
    Scope.run((scope) => Session.open(new StdioWire(new Program(scope, entry)), 'modern')).then(
      () => false,
      (error) => error instanceof Refused || Promise.reject(error),
    );
  const names = loadConfig(file).servers.flatMap(({ name, isolation }) => (isolation === 'shared' ? [] : [name]));
  const legacy = await Promise.all(names.map(async (name) => era === 'legacy' || isLegacy(entries[name]!)));
  return names.filter((_, index) => legacy[index]);
}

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
    const [file, home] = [configFile(stage, { mcpServers: entries }), stage.scope.folder()];
    const { servers } = loadConfig(file);
    const { reads, session: steps } = sessionSteps(published.repository, published.databaseUrl);

    const direct = await playDirectly(servers, steps);
    checkWritesShow(direct);
    const directReads = await playDirectly(servers, reads);

    await published.reset();
    markQueryReadOnly(file);
    const untuned = await replay(stage, file, home, direct);
    await tune(file, home);

    await published.reset();
    const tuned = await replay(stage, file, home, direct);
    const next = await replay(stage, file, home, directReads);
    // The next window only reads, so it shares even what the session's had to keep private.
    const third = await replay(stage, file, home, directReads);

    const stateful = await statefulServers(stage, file, entries);
    const shared = sharedReads(reads, steps, (server) => stateful.includes(server));
    return [
      { name: 'Steps', value: steps.length, unit: '' },
      { name: 'Direct', value: totalMs(direct), unit: 'ms' },
      { name: 'Without rules', value: totalMs(untuned.answers), unit: 'ms' },
      { name: 'Tuned', value: totalMs(tuned.answers), unit: 'ms' },
      ...hitFigures('Tuned', pick(tuned.answers, untouchedRepeats(steps))),
      { name: 'The reads alone, direct', value: totalMs(directReads), unit: 'ms' },
      ...windowFigures('Next window', next, directReads, shared, entries),
      ...windowFigures('Third window', third, directReads, [...reads.keys()], entries),
    ];
  },
};
