// One embedded proxy in front of one server: how old a read may be.
import { setImmediate as settle } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import { createFederation } from '../../../dist/index.js';
import { cacheStatus, onCleanup } from '../../support/index.js';
import { ReadServer } from './read-server.js';
import { check, seldom, TIMEOUT } from '../../model/runs.js';

const TTL = 100_000;
const AFTERMATH = 60_000;

/** What the design allows for each resource. `related` are those whose update must end it. */
const RESOURCES: Record<string, { related: string[]; stale?: number; also?: string; keep?: true; hint?: true }> = {
  'a://x': { related: ['a://x/y'] },
  'a://x/y': { related: ['a://x'] },
  'a://bundle': { related: ['a://x', 'a://x/y'], also: 'a://x' },
  'swr://s': { related: [], stale: TTL },
  'sie://e': { related: [], stale: TTL },
  'keep://k': { related: [], keep: true },
  'hint://h': { related: [], hint: true },
};
const URIS = Object.keys(RESOURCES);
const ttl = `${TTL}ms`;
const RULES = [
  { match: 'a://*', ttl },
  { match: 'swr://*', ttl, staleWhileRevalidate: ttl },
  { match: 'sie://*', ttl, staleIfError: ttl },
  { match: 'keep://*', ttl, keepOnWrite: true },
];

const WEIGHTS = {
  read: 12,
  answer: 10,
  failRead: 2,
  cancelRead: 1,
  update: 3,
  listChanged: 1,
  write: 1,
  finishWrite: 2,
  failWrite: 1,
  cancelWrite: 1,
  land: 1,
  answerLate: 2,
  wait: 3,
  purge: 1,
  disconnect: 1,
};
type Action = keyof typeof WEIGHTS;
const ACTIONS = Object.entries(WEIGHTS).flatMap(([action, weight]) => Array<Action>(weight).fill(action as Action));

const schedules = fc.record({
  subscribable: fc.boolean(),
  cramped: fc.boolean(),
  // A few resources a schedule, so that its steps meet.
  uris: fc.shuffledSubarray(URIS, { minLength: 1, maxLength: 3 }),
  steps: fc.array(fc.tuple(fc.constantFrom(...ACTIONS), fc.nat(11)), { minLength: 15, maxLength: 35 }),
});
type Schedule = typeof schedules extends fc.Arbitrary<infer T> ? T : never;

let clock = 0;
const seen = { hit: 0, stale: 0, shared: 0, evictions: 0, invalidations: 0, lateLandings: 0 };

/** Plays a schedule, and returns the reads that were older than the design allows. */
async function play({ subscribable, cramped, uris, steps }: Schedule): Promise<string[]> {
  const server = new ReadServer(subscribable);
  const federation = createFederation(
    {
      mcpServers: { m: { server, protocol: 'legacy', stateless: true, cache: RULES } },
      cache: { maxSize: cramped ? '4KB' : '1MB' },
      limits: { drain: '0s' },
    },
    { logLevel: 'silent' },
  );
  const faults: string[] = [];
  /** By URI: no answer requested before this step may be served again; and the same for answers marked stale. */
  const fences = Object.fromEntries(URIS.map((uri) => [uri, { fresh: 0, stale: 0 }]));
  const fence = (ended: string[], staleToo = true) => {
    for (const uri of ended) fences[uri] = { fresh: server.step, stale: staleToo ? server.step : fences[uri]!.stale };
  };
  const written = () => fence(URIS.filter((uri) => !RESOURCES[uri]!.keep));
  const readers: AbortController[] = [];
  let writers: AbortController[] = [];
  /** Writes with an unknown outcome that have yet to land, by the time until which they may. */
  let lingering: number[] = [];
  /** Cancelled writes that the server has yet to answer. */
  let cancelled: ReadServer['writes'] = [];
  let servedSinceConnect = false;

  async function read(uri: string) {
    const [startedAt, limits, abort] = [clock, fences[uri]!, new AbortController()];
    readers.push(abort);
    const result: any = await federation.readResource(`mcp://m/${uri}`, abort).catch(() => undefined);
    if (!result) return;
    const { receivedAt, answeredAt, of } = JSON.parse(result.contents[0].text);
    const status = cacheStatus(result);
    if (status === 'hit' || status === 'stale') seen[status]++;
    const lifetime = TTL + (status === 'stale' ? (RESOURCES[uri]!.stale ?? -TTL) : 0);
    if (of !== uri) faults.push(`${uri} was answered with ${of}`);
    if (receivedAt < limits[status === 'stale' ? 'stale' : 'fresh']) faults.push(`${uri} (${status}) had been ended`);
    if (startedAt - answeredAt >= lifetime) faults.push(`${uri} (${status}) had expired`);
  }

  const take = <T>(list: T[], pick: number) => list.splice(pick % (list.length || 1), 1)[0];
  function endWrite(pick: number, end: (write: ReadServer['writes'][0], abort: AbortController) => void) {
    const [write, abort] = [take(server.writes, pick), take(writers, pick)];
    if (!write || !abort) return;
    end(write, abort);
    written();
  }

  const actions: Record<Action, (pick: number, uri: string) => unknown> = {
    read: (_pick, uri) => void read(uri),
    answer(pick) {
      const held = take(server.reads, pick);
      if (!held) return;
      const { also, hint } = RESOURCES[held.uri]!;
      const text = JSON.stringify({ of: held.uri, receivedAt: held.receivedAt, answeredAt: clock });
      const contents = [{ uri: held.uri, text }, ...(also ? [{ uri: also, text: '' }] : [])];
      server.answer(held, { contents, ttlMs: hint && TTL });
    },
    failRead(pick) {
      const held = take(server.reads, pick);
      if (held) server.fail(held, 'the disk is on fire');
    },
    cancelRead: (pick) => take(readers, pick)?.abort(),
    update(_pick, uri) {
      if (server.subscribed.has(uri)) {
        server.notify('notifications/resources/updated', { uri });
        fence([uri, ...URIS.filter((other) => RESOURCES[other]!.related.includes(uri))]);
      } else if (subscribable && !RESOURCES[uri]!.hint) {
        // What a rule caches is subscribed to before it is read, so without a subscription nothing may be cached.
        fence([uri]);
      }
    },
    listChanged() {
      server.notify('notifications/resources/list_changed');
      fence(URIS);
    },
    write() {
      const abort = new AbortController();
      writers.push(abort);
      federation.callTool('m__save', {}, abort).catch(() => {});
      written();
    },
    finishWrite: (pick) => endWrite(pick, (write) => server.answer(write, { content: [] })),
    failWrite: (pick) => endWrite(pick, (write) => server.fail(write, 'half done')),
    cancelWrite: (pick) =>
      endWrite(pick, (write, abort) => {
        abort.abort();
        cancelled.push(write);
        lingering.push(clock + AFTERMATH);
      }),
    land() {
      lingering = lingering.filter((until) => until > clock);
      if (lingering.shift()) seen.lateLandings++;
      else if (writers.length === 0) return;
      written();
    },
    answerLate(pick) {
      const write = take(cancelled, pick);
      if (!write) return;
      server.answer(write, { content: [] });
      written();
    },
    wait: (pick) => (clock += [1, AFTERMATH - 1, TTL - 1, TTL][pick % 4]!),
    purge(pick, uri) {
      fence(pick % 2 ? URIS : [uri]);
      return federation.purge(pick % 2 ? '*' : `mcp://m/${uri}`);
    },
    disconnect() {
      // A second crash in a row would be followed by a pause in real time.
      if (!servedSinceConnect) return;
      servedSinceConnect = false;
      server.disconnect();
      lingering.push(...server.writes.splice(0).map(() => clock + AFTERMATH));
      writers = [];
      cancelled = [];
      fence(URIS, subscribable);
    },
  };

  await federation.request('tools/list');
  for (const [action, pick] of steps) {
    server.step++;
    const answers = action === 'answer' && server.reads.length > 0;
    const served = () => federation.status().requests.reduce((sum, { ok }) => sum + ok, 0);
    const before: number = answers && !servedSinceConnect ? served() : Infinity;
    await actions[action](pick, uris[pick % uris.length]!);
    await settle();
    if (before !== Infinity) servedSinceConnect = served() > before;
  }
  const { shared, evictions, invalidations } = federation.status().upstreams[0]!.cache;
  seen.shared += shared;
  seen.evictions += evictions;
  seen.invalidations += invalidations;
  void federation.close();
  await federation.close();
  return faults;
}

it('serves no read older than the design allows', { timeout: TIMEOUT }, async () => {
  // Not a spy: that would record every call.
  vi.stubGlobal('Date', Object.assign(class extends Date {}, { now: () => clock }));
  onCleanup(() => vi.unstubAllGlobals());
  await check(schedules, 2000, play);
  expect(seldom(seen)).toEqual([]);
});
