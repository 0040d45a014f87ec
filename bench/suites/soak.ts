import { setTimeout as sleep } from 'node:timers/promises';
import pidtree from 'pidtree';
import { forSeconds, inLanes } from '../client/load.js';
import { WrongAnswer, type Session, type Work } from '../client/session.js';
import { call, completion, prefixedNames, prompt, read, type Names } from '../client/work.js';
import {
  httpClient,
  mcpUrl,
  serverNames,
  startHttpUpstream,
  upstreamCommand,
  type Stage,
} from '../contenders/contender.js';
import { configFile, serveHttp } from '../contenders/federate.js';
import { residentDuring, residentMiB } from '../processes.js';
import { ERAS } from '../protocol.js';
import { KiB, resourceUri } from '../servers/content.js';
import { growth, seededRandom } from '../stats.js';
import type { Scenario, Suite } from '../suite.js';
import { Overdue, within } from '../waiting.js';
import { Faults, type Victim } from './faults.js';

const SERVERS = serverNames(10);
const VICTIMS = SERVERS.slice(0, 5);
const OVER_HTTP = ['up3', 'up4', 'up8', 'up9'];
const LANES_PER_SERVER = 2;
const ANSWER_SECONDS = 15;
const FAULT_PAUSE_MS = 1500;

async function startUpstreams({ scope }: Stage): Promise<{ mcpServers: object; victims: Victim[] }> {
  const mcpServers: Record<string, object> = {};
  const victims: Victim[] = [];
  for (const [index, name] of SERVERS.entries()) {
    const options = { name, era: ERAS[index % 2]!, latency: 2, sse: index > 5 };
    const port = OVER_HTTP.includes(name) ? (await startHttpUpstream(scope, options)).port : undefined;
    const restart = (): Promise<unknown> => startHttpUpstream(scope, { ...options, port });
    const endpoint = port ? { url: mcpUrl(port) } : upstreamCommand(options);
    mcpServers[name] = { ...endpoint, cache: [{ match: 'bench://text/*', ttl: '10s' }] };
    if (VICTIMS.includes(name)) victims.push({ name, restart: port ? restart : undefined });
  }
  return { mcpServers, victims };
}

/** Every answer names its server and its own request, so that a crossed one is wrong. */
function mixedWork(names: Names, random: () => number): Work {
  const [kind, key] = [random(), Math.floor(random() * 1e9)];
  if (kind < 0.5) return read(names, resourceUri('text', KiB, key % 50));
  if (kind < 0.55) return read(names, resourceUri('text', 64 * KiB, key));
  if (kind < 0.7) return read(names, resourceUri('unicode', KiB, key));
  if (kind < 0.9) return call(names, 'echo', `call ${key}`);
  if (kind < 0.95) return prompt(names, `prompt ${key}`);
  return kind < 0.999 ? completion(names) : call(names, 'write', `write ${key}`);
}

/** A client that subscribes, asks and vanishes without waiting for the answer. */
async function dropClient(client: Session, names: Names, key: number): Promise<void> {
  const uri = resourceUri('blob', 256 * KiB, key);
  await client.subscribe([names.uri(uri)], () => {});
  await Promise.race([client.perform(read(names, uri)), sleep(1)]);
}

const chaos: Scenario = {
  id: 'soak',
  title: 'Mixed load on ten upstreams, five of them failing',
  era: 'both',
  async run(stage, { seconds }) {
    const { mcpServers, victims } = await startUpstreams(stage);
    const proxy = await serveHttp(stage, configFile(stage, { mcpServers, cache: { maxSize: '16MB' } }));
    const connect = (turn: number): Promise<Session> => httpClient({ ...stage, era: ERAS[turn % 2]! }, proxy.port);
    const faults = new Faults(await connect(0), victims);
    for (const name of SERVERS) await faults.serving(name);

    const count = { requests: 0, wrong: 0, unanswered: 0, failedHealthy: 0, failedVictim: 0, dropped: 0 };
    const tally = (server: string, request: Promise<unknown>): Promise<unknown> => {
      count.requests++;
      return within(ANSWER_SECONDS, request).catch((error: Error) => {
        const failure = VICTIMS.includes(server) ? 'failedVictim' : 'failedHealthy';
        const kind = error instanceof WrongAnswer ? 'wrong' : error instanceof Overdue ? 'unanswered' : failure;
        if (count[kind]++ === 0) console.error(`First ${kind}, on ${server}: ${JSON.stringify(error.message)}`);
        return sleep(10);
      });
    };

    const more = forSeconds(seconds);
    const random = seededRandom(1);
    const clients = await Promise.all([connect(0), connect(1)]);
    const load = SERVERS.map((server) =>
      inLanes(LANES_PER_SERVER, more, () =>
        tally(server, clients[count.requests % 2]!.perform(mixedWork(prefixedNames(server), random))),
      ),
    );
    const drops = inLanes(1, more, async () => {
      const server = SERVERS[Math.floor(random() * SERVERS.length)]!;
      const client = await connect(count.dropped++);
      await tally(server, dropClient(client, prefixedNames(server), count.dropped));
      client.close();
      await sleep(50);
    });
    const harm = inLanes(1, more, () => sleep(FAULT_PAUSE_MS).then(() => faults.next()));
    const series = await residentDuring(proxy.program.pid, Promise.all([...load, drops, harm]));
    for (const name of SERVERS) await faults.serving(name);

    const ownHttp = await Promise.all(OVER_HTTP.map((name) => faults.serving(name)));
    const pids = [...faults.pids, ...(await pidtree(proxy.program.pid))].filter((pid) => !ownHttp.includes(pid));
    await proxy.program.stop();
    const left = (await Promise.all([...new Set(pids)].map(residentMiB))).filter(Boolean).length;
    return [
      { name: 'Requests', value: count.requests, unit: '' },
      { name: 'Kills and freezes', value: faults.count, unit: '' },
      { name: 'Clients dropped', value: count.dropped, unit: '' },
      { name: 'Failures on the failing upstreams', value: count.failedVictim, unit: '' },
      { name: 'Failures on healthy upstreams', value: count.failedHealthy, unit: '', atMost: 0 },
      { name: 'Wrong or crossed answers', value: count.wrong, unit: '', atMost: 0 },
      { name: `Unanswered after ${ANSWER_SECONDS} s`, value: count.unanswered, unit: '', atMost: 0 },
      {
        name: 'Slowest return of a killed stdio upstream',
        value: Math.max(...faults.recoveries),
        unit: 'ms',
        atMost: 1000,
      },
      { name: 'Resident at the peak', value: Math.max(...series), unit: 'MiB' },
      { name: 'Growth from the second quarter to the last', value: growth(series), unit: '%', atMost: 15 },
      { name: 'Processes left after shutdown', value: left, unit: '', atMost: 0 },
    ];
  },
};

export const soak: Suite = { seconds: 300, parts: [chaos] };
