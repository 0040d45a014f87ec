import { setTimeout as sleep } from 'node:timers/promises';
import { elapsedMs, forSeconds, inLanes, latencies, throughput, times } from '../client/load.js';
import { call, expectDistinct, listResources, touch } from '../client/work.js';
import { BRIDGE, CACHING, type Contender } from '../contenders/contender.js';
import { federate } from '../contenders/federate.js';
import { bare, direct, nginx } from '../contenders/limits.js';
import { fastmcp, mcpProxy, PEERS } from '../contenders/peers.js';
import type { Contest, Row, Target } from '../contest.js';
import { residentDuring, residentMiB } from '../processes.js';
import { Scope } from '../scope.js';
import { SAMPLES } from '../servers/content.js';
import { median, quantile } from '../stats.js';
import type { Suite } from '../suite.js';
import { cachedCallRow, cachedRow, CONNECTIONS, rateRow, uncachedRow } from './rows.js';

const SUBSCRIBERS = 1000;
const BELOW_NODE_PEERS: Target[] = [{ against: 'node peers', atMost: 1 }];

const latencyRow = (id: string, title: string): Row => ({
  id,
  title,
  unit: 'µs',
  targets: [{ against: 'peers', above: direct, atMost: 0.5 }],
  prepare({ session, names }) {
    const task = session.repeater(call(names));
    return async (seconds) => median(await latencies(1, forSeconds(seconds), task)) * 1000;
  },
});

const httpUpstream = (upstream: 'json' | 'sse'): Contest => ({
  setup: { client: 'http', upstream },
  contenders: [federate, fastmcp, nginx, direct],
  rows: [
    rateRow(`call-${upstream}`, `Tool call, HTTP upstream, ${upstream.toUpperCase()} replies`, (to) => call(to.names), [
      { against: nginx, atLeast: 0.5 },
    ]),
  ],
});

export function listing(id: string, upstreams: number, total: number, rivals: Contender[], targets: Target[]): Contest {
  const row: Row = {
    id,
    title: `List ${total.toLocaleString('en-US')} resources of ${upstreams} upstream${upstreams > 1 ? 's' : ''}, warm`,
    unit: 'ms',
    targets,
    async prepare({ session, others = [] }) {
      const sessions = [session, ...(await Promise.all(others.map((other) => other.connect())))];
      let lists: string[][] = [];
      const list = async (): Promise<unknown> => (lists = await Promise.all(sessions.map(listResources)));
      const check = async (): Promise<void> => lists.forEach((uris) => expectDistinct(uris, total / sessions.length));
      return async (seconds) => median(await latencies(1, forSeconds(seconds), list, check));
    },
  };
  const catalog = { upstreams, resources: total / upstreams };
  return { setup: { ...BRIDGE, catalog }, contenders: [federate, ...rivals], rows: [row] };
}

const shortList = listing('list-10k', 50, 10_000, [direct], [{ against: direct }]);
const longList = listing(
  'list-100k',
  50,
  100_000,
  [direct],
  [
    { against: direct, atMost: 1 },
    // Linear, with a fifth to spare for noise.
    { against: shortList.rows[0]!, atMost: 12 },
  ],
);

const fanOut: Row = {
  id: 'fan-out',
  title: 'An update to 1,000 subscribers, p99',
  unit: 'ms',
  targets: [{ against: bare, atMost: 2 }],
  async prepare(entrant) {
    const { session, names } = entrant;
    const uri = names.uri(SAMPLES['1k']);
    let arrive = (_subscriber: unknown): void => {};
    await inLanes(CONNECTIONS, times(SUBSCRIBERS), async () => {
      const subscriber = await entrant.connect();
      await subscriber.subscribe([uri], (updated) => updated === uri && arrive(subscriber));
    });
    return async (seconds) => {
      const delays: number[] = [];
      await inLanes(1, forSeconds(seconds), () => {
        const start = performance.now();
        const reached = new Set();
        const everyone = new Promise<void>((resolve) => {
          arrive = (subscriber) => {
            delays.push(performance.now() - start);
            if (reached.add(subscriber).size === SUBSCRIBERS) resolve();
          };
        });
        return Promise.all([everyone, session.perform(touch(names, SAMPLES['1k']))]);
      });
      return quantile(delays, 0.99);
    };
  },
};

const startUp: Row = {
  id: 'start',
  title: 'Start to first answered list',
  unit: 'ms',
  targets: BELOW_NODE_PEERS,
  prepare: (entrant) => () =>
    Scope.run((scope) =>
      elapsedMs(async () => {
        const running = await entrant.startAnother(scope);
        expectDistinct(await listResources(await running.connect()), Object.keys(SAMPLES).length);
      }),
    ),
};

const idleMemory: Row = {
  id: 'memory-idle',
  title: 'Memory when idle',
  unit: 'MiB',
  targets: BELOW_NODE_PEERS,
  async prepare({ session, program }) {
    await listResources(session);
    await sleep(200);
    return () => residentMiB(program.pid);
  },
};

const loadedMemory: Row = {
  id: 'memory-load',
  title: 'Peak memory under tool calls',
  unit: 'MiB',
  targets: BELOW_NODE_PEERS,
  without: [direct],
  prepare({ session, names, program }) {
    const task = session.repeater(call(names));
    return async (seconds) => Math.max(...(await residentDuring(program.pid, throughput(CONNECTIONS, seconds, task))));
  },
};

const SMALL_HIT_TARGETS: Target[] = [
  { against: 'peers', atLeast: 12 },
  { against: bare, atLeast: 0.85 },
];
const smallHit = cachedRow('1k', SMALL_HIT_TARGETS);

export const main: Suite = {
  seconds: 1,
  parts: [
    {
      setup: CACHING,
      contenders: [federate, ...PEERS, bare],
      rows: [
        smallHit,
        cachedCallRow([...SMALL_HIT_TARGETS, { against: smallHit, atLeast: 1 / 1.3 }]),
        cachedRow('1m', [
          { against: 'peers', atLeast: 12 },
          { against: bare, atLeast: 0.9 },
        ]),
      ],
    },
    {
      setup: BRIDGE,
      contenders: [federate, ...PEERS, direct],
      rows: [
        uncachedRow('1k', [{ against: 'peers', atLeast: 5 }]),
        rateRow('call', 'Tool call, stdio upstream', (to) => call(to.names), [{ against: 'peers', atLeast: 6 }]),
        rateRow('write', 'Writing tool call, stdio upstream', (to) => call(to.names, 'write'), [
          { against: 'peers', atLeast: 6 },
        ]),
        latencyRow('latency-http', 'One call at a time, HTTP client'),
        // Before the large reads, whose garbage would stay resident.
        loadedMemory,
        uncachedRow('1m', [{ against: 'peers', atLeast: 3 }]),
      ],
    },
    httpUpstream('json'),
    httpUpstream('sse'),
    {
      setup: { client: 'stdio', upstream: 'json' },
      contenders: [federate, ...PEERS, direct],
      rows: [latencyRow('latency-stdio', 'One call at a time, stdio client')],
    },
    shortList,
    longList,
    // supergateway would start an upstream process for each subscriber, and FastMCP relays no subscriptions.
    { setup: BRIDGE, contenders: [federate, mcpProxy, bare], rows: [fanOut] },
    { setup: BRIDGE, contenders: [federate, ...PEERS], rows: [startUp, idleMemory] },
  ],
};
