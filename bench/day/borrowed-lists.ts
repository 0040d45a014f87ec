import { cpSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Agent } from '../client/session.js';
import type { Stage } from '../contenders/contender.js';
import type { Pace } from '../contest.js';
import { execute } from '../processes.js';
import type { Figure } from '../report/results.js';
import { Scope } from '../scope.js';
import { median } from '../stats.js';
import type { Subjects } from './subjects.js';
import { eachDirect, listAll, openProxy } from './window.js';

/** Some servers ask for roots, or add tools, a moment after their first list. */
const SETTLE_MS = 3000;

const namesOf = ({ config }: Subjects): string[] => config.servers.map(({ name }) => name);

const without = (subjects: Subjects, names: string[], agent: Agent): Subjects =>
  subjects.variant(Object.fromEntries(names.map((name) => [name, undefined])), agent);

const named = (title: string, servers: string[]): Figure => ({
  name: `${title}: ${servers.join(', ') || 'none'}`,
  value: servers.length,
  unit: '',
});

const askingForRoots = (subjects: Subjects, agent: Agent): Promise<string[]> =>
  Scope.run(async (scope) => {
    const links = await eachDirect(scope, subjects.config.servers, listAll, agent);
    await sleep(SETTLE_MS);
    return namesOf(subjects).filter((_, index) => links[index]!.client.wasAskedForRoots);
  });

/** Opens a window for each agent in turn. The function that it gives puts the home back as they left it. */
async function homeAfter({ file }: Subjects, agents: Agent[], stage: Stage): Promise<() => string> {
  const [home, copy] = [stage.scope.folder(), stage.scope.folder()];
  for (const agent of agents) {
    await Scope.run(async (scope) => {
      await listAll(await openProxy({ ...stage, scope, agent }, file, home));
      await sleep(SETTLE_MS);
    });
  }
  cpSync(home, copy, { recursive: true });
  return () => {
    for (const entry of readdirSync(home)) rmSync(join(home, entry), { recursive: true });
    cpSync(copy, home, { recursive: true });
    return home;
  };
}

/** Each server gets a window to itself, since one that borrows may also start while the list waits for another. */
async function notBorrowing(subjects: Subjects, agent: Agent, stage: Stage, home: string): Promise<string[]> {
  const waitedFor: string[] = [];
  for (const name of namesOf(subjects)) {
    const { file } = without(
      subjects,
      namesOf(subjects).filter((other) => other !== name),
      agent,
    );
    await Scope.run(async (scope) => {
      const { started } = await listAll(await openProxy({ ...stage, scope, agent }, file, home));
      if (started.includes(name)) waitedFor.push(name);
    });
  }
  return waitedFor;
}

/** The first window of `agent`, after one for each of the `earlier`. */
async function newcomer(
  subjects: Subjects,
  earlier: Agent[],
  agent: Agent,
  stage: Stage,
  pace: Pace,
): Promise<Figure[]> {
  const asking = await askingForRoots(subjects, agent);
  const restoredHome = await homeAfter(subjects, earlier, stage);
  const measure = async (label: string, leftOut: string[]): Promise<Figure[]> => {
    const servers = without(subjects, leftOut, agent);
    const [direct, proxied]: [number[], number[]] = [[], []];
    for (let round = 0; round < pace.rounds; round++) {
      direct.push((await servers.listDirectly()).ms);
      proxied.push((await Scope.run((scope) => servers.openEqualWindow({ ...stage, scope }, restoredHome()))).ms);
    }
    return [
      { name: `${label}: direct`, value: median(direct), unit: 'ms' },
      { name: `${label}: proxied`, value: median(proxied), unit: 'ms' },
      subjects.ratio(`${label}: direct, over proxied`, median(direct) / median(proxied), { atLeast: 10 }),
    ];
  };
  return [
    ...(await measure('All servers', [])),
    named('Could not borrow a list', await notBorrowing(subjects, agent, stage, restoredHome())),
    named('Ask for roots', asking),
    ...(await measure('Without those that ask for roots', asking)),
  ];
}

export async function thirdWorktree(
  subjects: Subjects,
  repository: string,
  stage: Stage,
  pace: Pace,
): Promise<Figure[]> {
  const inNewWorktree = async (): Promise<Agent> => {
    const folder = stage.scope.folder();
    await execute('git', ['worktree', 'add', '--detach', folder], { cwd: repository });
    return { name: 'bench', folder };
  };
  return newcomer(subjects, [await inNewWorktree(), await inNewWorktree()], await inNewWorktree(), stage, pace);
}

export function thirdClient(subjects: Subjects, folder: string, stage: Stage, pace: Pace): Promise<Figure[]> {
  const earlier = ['first', 'second'].map((name) => ({ name, folder }));
  return newcomer(subjects, earlier, { name: 'third', folder }, stage, pace);
}
