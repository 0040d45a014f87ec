import { isDeepStrictEqual } from 'node:util';
import pidtree from 'pidtree';
import type { ServerConfig } from '../../dist/config/types.js';
import { WrongAnswer } from '../client/session.js';
import type { Result } from '../client/wire.js';
import { cacheStatus, ownNames, prefixedNames, type Names } from '../client/work.js';
import type { Stage } from '../contenders/contender.js';
import { execute, findProgram } from '../processes.js';
import { Scope } from '../scope.js';
import { describeStep, type Step } from './steps.js';
import { eachDirect, listAll, openProxy, type Link } from './window.js';

export interface Answer {
  step: Step;
  ms: number;
  isHit: boolean;
  /** The result without what the proxy or the era adds. */
  body: object;
}

function bodyOf({ content, structuredContent, contents }: Result): object {
  return { content, structuredContent, contents: contents?.map(({ text, blob }) => ({ text, blob })) };
}

export async function play(
  steps: Step[],
  linkTo: (server: string) => Link,
  namesOf: (server: string) => Names,
): Promise<Answer[]> {
  const answers: Answer[] = [];
  for (const step of steps) {
    const [{ client }, names] = [linkTo(step.server), namesOf(step.server)];
    const start = performance.now();
    const result = await ('uri' in step
      ? client.request('resources/read', { uri: names.uri(step.uri) })
      : client.request('tools/call', { name: names.name(step.tool), arguments: step.arguments }));
    const ms = performance.now() - start;
    if (result.isError) throw new WrongAnswer(`${describeStep(step)} failed: ${JSON.stringify(result.content)}`);
    answers.push({ step, ms, isHit: cacheStatus(result) === 'hit', body: bodyOf(result) });
  }
  return answers;
}

/** Plays the steps in a new window without a proxy, once its servers have started. */
export const playDirectly = (servers: ServerConfig[], steps: Step[]): Promise<Answer[]> =>
  Scope.run(async (scope) => {
    const links = await eachDirect(scope, servers, listAll);
    return play(steps, (server) => links[servers.findIndex(({ name }) => name === server)]!, ownNames);
  });

export interface Replay {
  answers: Answer[];
  /** The command lines of the processes under the proxy at the end. */
  running: string[];
}

/** Plays the steps of a direct run in a new window on a proxy. An answer that differs is an error. */
export const replay = (stage: Stage, file: string, home: string, direct: Answer[]): Promise<Replay> =>
  Scope.run(async (scope) => {
    const proxy = await listAll(await openProxy({ ...stage, scope }, file, home));
    const answers = await play(
      direct.map(({ step }) => step),
      () => proxy,
      prefixedNames,
    );
    const wrong = answers.findIndex(({ body }, index) => !isDeepStrictEqual(body, direct[index]!.body));
    if (wrong >= 0) {
      const { step, isHit, body } = answers[wrong]!;
      const what = `step ${wrong + 1}, ${describeStep(step)}${isHit ? ', a hit,' : ''}`;
      throw new WrongAnswer(`${what} differs from the direct answer: ${JSON.stringify(body).slice(0, 300)}`);
    }
    const pids = await pidtree(proxy.pid, { root: true });
    const { stdout } = await execute(findProgram('ps'), ['-ww', '-o', 'args=', '-p', pids.join()]);
    return { answers, running: stdout.split('\n') };
  });
