import { setTimeout as sleep } from 'node:timers/promises';
import { elapsedMs, inLanes, latencies, times } from '../client/load.js';
import { read, upstreamStats } from '../client/work.js';
import type { Setup } from '../contenders/contender.js';
import { federate, federateWith } from '../contenders/federate.js';
import { residentDuring, residentMiB } from '../processes.js';
import { MiB, resourceUri, SAMPLES } from '../servers/content.js';
import type { Scenario, Suite } from '../suite.js';
import { FEW_CONNECTIONS } from './rows.js';

const SESSIONS = 10_000;
const REST_MS = 40_000;

// Under any load V8 first grows its young generation, which a warmed-up proxy has behind it.
const abandonedSessions = (warm: boolean): Scenario => ({
  id: warm ? 'sessions-warm' : 'sessions-cold',
  title: `10,000 abandoned sessions, on a proxy that has ${warm ? 'served 20,000 reads' : 'just started'}`,
  era: 'legacy',
  async run(stage) {
    const proxy = await federate.start(stage, { client: 'http', upstream: 'stdio' });
    const small = (await proxy.connect()).repeater(read(proxy.names, SAMPLES['1k']));
    await inLanes(FEW_CONNECTIONS, times(warm ? 2 * SESSIONS : 1), small);
    const before = await residentMiB(proxy.program.pid);
    await inLanes(FEW_CONNECTIONS, times(SESSIONS), async () => (await proxy.connect()).close());
    const after = await residentMiB(proxy.program.pid);
    await sleep(REST_MS);
    const rested = await residentMiB(proxy.program.pid);
    return [
      { name: 'Resident memory added', value: after - before, unit: 'MiB', atMost: 30 },
      { name: 'The same after 40 s of rest, the sessions still open', value: rested - before, unit: 'MiB', atMost: 30 },
    ];
  },
});

const largeRead = (upstream: Setup['upstream']): Scenario => ({
  id: `large-${upstream}`,
  title: `A 20 MiB resource beside small reads, ${upstream} upstream`,
  async run(stage) {
    const proxy = await federate.start(stage, { client: 'http', upstream });
    const client = await proxy.connect();
    const small = client.repeater(read(proxy.names, SAMPLES['1k']));
    await inLanes(1, times(500), small);
    const large = client.repeater(read(proxy.names, resourceUri('text', 20 * MiB)));
    // The second time, neither the upstream nor the client spends time on JSON, so a stall is the proxy's.
    await large();
    let inFlight = true;
    const [ms, beside] = await Promise.all([
      elapsedMs(large).finally(() => (inFlight = false)),
      latencies(1, () => inFlight, small),
    ]);
    return [
      { name: 'Delivered in', value: ms, unit: 'ms' },
      { name: 'Small reads meanwhile', value: beside.length, unit: '' },
      { name: 'Slowest small read', value: Math.max(...beside), unit: 'ms', atMost: 100 },
    ];
  },
});

const oversizedRead = (upstream: Setup['upstream']): Scenario => ({
  id: `oversized-${upstream}`,
  title: `A 200 MiB resource under a 512 MiB heap, ${upstream} upstream`,
  async run(stage) {
    const capped = federateWith(async () => ({ nodeFlags: ['--max-old-space-size=512'] }));
    const proxy = await capped.start(stage, { client: 'http', upstream });
    const { names } = proxy;
    const client = await proxy.connect();
    const { pid } = await upstreamStats(client, names);
    const refusal = client.request('resources/read', { uri: names.uri(resourceUri('text', 200 * MiB)) }).then(
      () => Promise.reject(new Error('the resource was delivered')),
      (error: Error) => /limit|large/i.test(error.message) || Promise.reject(error),
    );
    const [ms, series] = await Promise.all([elapsedMs(() => refusal), residentDuring(proxy.program.pid, refusal)]);
    const next = await elapsedMs(() => client.perform(read(names, SAMPLES['1k'])));
    const restarts = Number((await upstreamStats(client, names)).pid !== pid);
    return [
      { name: 'Refused in', value: ms, unit: 'ms' },
      { name: 'Resident at the peak', value: Math.max(...series), unit: 'MiB' },
      { name: 'Next read answered in', value: next, unit: 'ms' },
      { name: 'Upstream restarts', value: restarts, unit: '', atMost: 0 },
    ];
  },
});

const TRANSPORTS = ['stdio', 'json', 'sse'] as const;

export const limits: Suite = {
  seconds: 0,
  parts: [
    abandonedSessions(false),
    abandonedSessions(true),
    ...TRANSPORTS.map(largeRead),
    ...TRANSPORTS.map(oversizedRead),
  ],
};
