import { expect, it } from 'vitest';
import { connectRaw, type Era, type HttpProxy, type RawClient } from '../../support/index.js';
import { FORM, holdingPuppet, proxyFor } from '../setup.js';
import { bearer, listen } from './setup.js';

const clients = Object.fromEntries(['alice', 'bob'].map((name) => [name, { token: `token-of-${name}`, admin: true }]));
const as = (name: string) => bearer(`token-of-${name}`);
const callTool = (client: RawClient, n: unknown) =>
  client.request('tools/call', { name: 'a__t', arguments: { n } }).then(({ json }) => json, String);

async function start(limits: object, server = {}) {
  const { upstream, held } = await holdingPuppet({ transport: 'http' });
  const proxy = await proxyFor(upstream, server, { clients, limits });
  const join = (name: string, era: Era = 'modern') =>
    connectRaw(proxy, { era, headers: as(name), capabilities: { elicitation: {} } });
  return { upstream, held, proxy, join };
}

function untilLoad(proxy: HttpProxy, load: object) {
  const status = async (): Promise<any> =>
    (await fetch(new URL('/api/status', proxy.url), { headers: as('bob') })).json();
  return expect.poll(async () => (await status()).upstreams[0]).toMatchObject(load);
}

it('keeps listen streams for other callers, and frees those that end', async () => {
  const { proxy } = await start({ sessions: 4 });
  async function open(name: string) {
    const stream = await listen(proxy, as(name));
    await expect.poll(() => stream.messages).not.toEqual([]);
    return { ...stream, outcome: stream.messages[0]!.json.error?.message ?? 'open' };
  }
  const streams = [await open('alice'), await open('alice'), await open('alice')];
  expect((await open('alice')).outcome).toContain('limits.sessions');
  expect((await open('bob')).outcome).toBe('open');
  expect((await open('bob')).outcome).toContain('limits.sessions');
  streams[0]!.abort();
  await expect.poll(async () => (await open('alice')).outcome).toBe('open');
});

it('keeps subscriptions for other callers, however many sessions one opens', async () => {
  const { join } = await start({ subscriptions: 1 });
  const subscribe = async (name: string) =>
    (await (await join(name, 'legacy')).request('resources/subscribe', { uri: 'mcp://a/x://1' })).json;
  const replies = [];
  for (let count = 0; count < 10; count++) replies.push(await subscribe('alice'));
  expect((await subscribe('bob')).result).toEqual({});
  expect(replies.filter(({ result }) => result)).toHaveLength(8);
  expect(replies.at(-1).error.message).toContain('limits.subscriptions');
});

it("keeps room for other callers' calls that await input", async () => {
  const { join, held } = await start({ waitingCalls: 4 });
  async function ask(name: string, n: number) {
    const reply = callTool(await join(name), n);
    const refusal = (await held(n)).ask('elicitation/create', FORM).catch(({ message }) => message);
    return Promise.race([refusal, reply.then(({ result }) => result?.resultType)]);
  }
  for (const n of [1, 2, 3]) expect(await ask('alice', n)).toBe('input_required');
  expect(await ask('alice', 4)).toContain('limits.waitingCalls');
  expect(await ask('bob', 5)).toBe('input_required');
});

it("serves a caller at once while another's calls never end and fill its part of the queue", async () => {
  const { proxy, join, held } = await start({ queue: 4 }, { concurrency: 4 });
  const alice = await join('alice');
  for (let n = 0; n < 6; n++) void callTool(alice, n);
  await untilLoad(proxy, { active: 3, queued: 3 });
  expect((await callTool(alice, 6)).error.message).toContain('limits.queue');
  const reply = callTool(await join('bob'), 'bob');
  (await held('bob')).finish({ content: [] });
  expect((await reply).result.content).toEqual([]);
});

it('lets callers take turns at a single slot', async () => {
  const { upstream, proxy, join, held } = await start({}, { concurrency: 1 });
  const order = ['alice 1', 'alice 2', 'alice 3', 'bob 1'];
  for (const [queued, n] of order.entries()) {
    void callTool(await join(n.split(' ')[0]!), n);
    await untilLoad(proxy, { active: 1, queued });
  }
  for (let turn = 0; turn < order.length; turn++) {
    await expect.poll(() => upstream.requests('tools/call')).toHaveLength(turn + 1);
    (await held(upstream.requests('tools/call')[turn]!.params.arguments.n)).finish({ content: [] });
  }
  const served = upstream.requests('tools/call').map(({ params }) => params.arguments.n);
  expect(served).toEqual(['alice 1', 'bob 1', 'alice 2', 'alice 3']);
  await untilLoad(proxy, { active: 0, queued: 0 });
});

it('makes room for a session at the cost of the caller that would have the most', async () => {
  const { join } = await start({ sessions: 2 });
  const bob = await join('bob', 'legacy');
  for (let count = 0; count < 5; count++) await join('alice', 'legacy');
  expect((await bob.request('ping')).status).toBe(200);
});
