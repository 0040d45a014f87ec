import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { WrongAnswer } from '../client/session.js';
import type { Result } from '../client/wire.js';
import type { Stage } from '../contenders/contender.js';
import type { Pace } from '../contest.js';
import type { Figure } from '../report/results.js';
import { Scope } from '../scope.js';
import { median } from '../stats.js';
import type { Offered, Subjects } from './subjects.js';
import { eachDirect, listAll, openDirect, type Link } from './window.js';

const MOST_SERVERS = 5;
const PROMPT_MS = 3000;
const WINDOWS_TO_BE_USUAL = 3;

export interface FirstCall extends Offered {
  arguments: object;
  isRight(proxied: Result, direct: Result): boolean;
}

/** Calls whose answers never change, by the names that the proxy lists. */
export const knownCalls = (tools: Offered[], calls: Record<string, object>): FirstCall[] =>
  Object.entries(calls).map(([name, args]) => ({
    ...tools.find(({ listedAs }) => listedAs === name)!,
    arguments: args,
    isRight: (proxied, direct) => !direct.isError && isDeepStrictEqual(proxied.content, direct.content),
  }));

/** For a few local servers, the first tool that is marked read-only and needs no argument. Its answer may change. */
export const harmlessCalls = (tools: Offered[]): FirstCall[] =>
  tools
    .filter(({ server }) => server.endpoint.type === 'stdio')
    .filter(({ tool }) => tool.annotations?.readOnlyHint === true && !tool.inputSchema?.required?.length)
    .filter(({ server }, index, all) => all[index - 1]?.server !== server)
    .slice(0, MOST_SERVERS)
    .map((offered) => ({
      ...offered,
      arguments: {},
      isRight: (proxied, direct) => !proxied.isError === !direct.isError,
    }));

async function timedCall(reach: () => Promise<Link>, name: string, call: FirstCall): Promise<[number, Result]> {
  const start = performance.now();
  const result = await (await reach()).client.request('tools/call', { name, arguments: call.arguments });
  return [performance.now() - start, result];
}

type Timed = Awaited<ReturnType<typeof timedCall>>;

/** One call, made directly and through the proxy. */
interface Sample {
  call: FirstCall;
  directMs: number;
  proxiedMs: number;
}

function sampleOf(call: FirstCall, [directMs, expected]: Timed, [proxiedMs, answer]: Timed): Sample {
  if (call.isRight(answer, expected)) return { call, directMs, proxiedMs };
  throw new WrongAnswer(`wrong answer to ${call.listedAs}: ${JSON.stringify(answer).slice(0, 300)}`);
}

const figuresOf = (subjects: Subjects, samples: Sample[], directWork: string, atMost: number): Figure[] =>
  [...new Set(samples.map(({ call }) => call.listedAs))].flatMap((name): Figure[] => {
    const own = samples.filter(({ call }) => call.listedAs === name);
    const [direct, proxied] = [median(own.map((one) => one.directMs)), median(own.map((one) => one.proxiedMs))];
    return [
      { name: `${name}: ${directWork}, direct`, value: direct, unit: 'ms' },
      { name: `${name}: call, proxied`, value: proxied, unit: 'ms' },
      subjects.ratio(`${name}: proxied, over direct`, proxied / direct, { atMost }),
    ];
  });

export async function firstCalls(subjects: Subjects, calls: FirstCall[], stage: Stage, pace: Pace): Promise<Figure[]> {
  if (calls.length === 0) return [{ name: 'Servers with a read-only tool that needs no argument', value: 0, unit: '' }];
  const home = await subjects.usedHome(stage);
  const samples: Sample[] = [];
  for (let round = 0; round < pace.rounds; round++) {
    for (const call of calls) {
      const direct = await Scope.run((scope) => timedCall(() => openDirect(scope, call.server), call.tool.name, call));
      const proxied = await Scope.run(async (scope) => {
        const window = await subjects.openWindow({ ...stage, scope }, home);
        return timedCall(async () => window, call.listedAs, call);
      });
      samples.push(sampleOf(call, direct, proxied));
    }
  }
  return figuresOf(subjects, samples, 'start and call', 1.1);
}

/** Opens a window, which has a link for each call, and makes the calls in turn when the user has typed a prompt. */
const afterPrompt = (
  calls: FirstCall[],
  open: (scope: Scope) => Promise<Link[]>,
  nameOf: (call: FirstCall) => string,
): Promise<Timed[]> =>
  Scope.run(async (scope) => {
    const [links] = await Promise.all([open(scope), sleep(PROMPT_MS)]);
    const timed: Timed[] = [];
    for (const [index, call] of calls.entries()) {
      timed.push(await timedCall(async () => links[index]!, nameOf(call), call));
    }
    return timed;
  });

/** First calls to servers that every earlier window has used. The direct side starts those servers alone. */
export async function usualCalls(subjects: Subjects, calls: FirstCall[], stage: Stage, pace: Pace): Promise<Figure[]> {
  // In the home that other rows share, the usual servers would start in their windows too.
  const home = stage.scope.folder();
  const openProxied = async (scope: Scope): Promise<Link[]> => {
    const window = await subjects.openEqualWindow({ ...stage, scope }, home);
    return calls.map(() => window);
  };
  const openDirectly = (scope: Scope): Promise<Link[]> =>
    eachDirect(
      scope,
      calls.map(({ server }) => server),
      listAll,
    );
  const proxiedCalls = (): Promise<Timed[]> => afterPrompt(calls, openProxied, ({ listedAs }) => listedAs);
  for (let window = 0; window < WINDOWS_TO_BE_USUAL; window++) await proxiedCalls();
  const samples: Sample[] = [];
  for (let round = 0; round < pace.rounds; round++) {
    const direct = await afterPrompt(calls, openDirectly, ({ tool }) => tool.name);
    const proxied = await proxiedCalls();
    samples.push(...calls.map((call, index) => sampleOf(call, direct[index]!, proxied[index]!)));
  }
  return figuresOf(subjects, samples, 'call', 1.2);
}
