import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { holdingPuppet, proxyFor } from '../downstream/setup.js';
import {
  connect,
  gate,
  requireSystem,
  textResource,
  textResult,
  UPSTREAM_TRANSPORTS,
  upstreamStatus,
} from '../support/index.js';
import { echoUri, untilStatus } from '../support/unruly.js';

const PING_MS = 50;
/** Long enough for the watchdog to have judged the server several times. */
const verdicts = () => sleep(8 * PING_MS);

/** A server that can stop answering pings, as one with a single thread does while it works. */
async function oneThread() {
  const { upstream, held } = await holdingPuppet();
  const proxy = await proxyFor(upstream, { pingInterval: `${PING_MS}ms`, protocol: 'legacy' });
  const client = await connect(proxy);
  await expect.poll(() => upstream.requests('ping').length).toBeGreaterThan(1);
  const block = () => {
    const { open, opened } = gate();
    const { link } = upstream.received.at(-1)!;
    upstream.handlers.ping = (_, exchange) => (exchange.link === link ? opened.then(() => ({})) : {});
    return open;
  };
  return { upstream, held, proxy, client, block, starts: () => upstream.requests('initialize').length };
}

it('spares a server that is busy with a read, and keeps new requests until it answers', async () => {
  const { upstream, held, proxy, client, block } = await oneThread();
  const slow = gate();
  upstream.handlers['resources/read'] = ({ uri }) => slow.opened.then(() => textResource(uri, 'slow'));
  const read = client.readText('mcp://a/x://1');
  await expect.poll(() => upstream.requests('resources/read')).toHaveLength(1);
  const unblock = block();
  await verdicts();
  const call = client.call('a__t', { n: 1 });
  await untilStatus(proxy, 'a', { state: 'up', active: 2 });
  expect(upstream.requests('tools/call')).toEqual([]);
  slow.open();
  unblock();
  (await held(1)).finish(textResult('next'));
  expect(await Promise.all([read, call])).toMatchObject(['slow', textResult('next')]);
  expect(upstream.requests('tools/call')[0]!.link).toBe(upstream.requests('resources/read')[0]!.link);
});

it('spares a cancelled call for a long time, then gives the waiting requests to a new process', async () => {
  const { upstream, held, proxy, client, block, starts } = await oneThread();
  upstream.handlers['resources/read'] = echoUri;
  const abort = new AbortController();
  client.call('a__t', { n: 1 }, { signal: abort.signal }).catch(() => {});
  const first = await held(1);
  block();
  abort.abort();
  await untilStatus(proxy, 'a', { state: 'hung' });
  await verdicts();
  expect(starts()).toBe(1);
  expect(await client.readText('mcp://a/x://1')).toBe('x://1');
  expect(upstream.requests('resources/read')).toHaveLength(1);
  expect(upstream.requests('resources/read')[0]!.link).not.toBe(first.link);
});

it('spares a server that is busy with a task', async () => {
  const { upstream, proxy, client, block, starts } = await oneThread();
  upstream.handlers['tools/call'] = () => ({ task: { taskId: '1', status: 'working' } });
  upstream.handlers['tasks/get'] = () => ({ taskId: '1', status: 'working', pollInterval: 60_000 });
  await client.request('tools/call', { name: 'a__t', task: {} });
  await expect.poll(() => upstream.requests('tasks/get')).toHaveLength(1);
  block();
  await untilStatus(proxy, 'a', { state: 'hung' });
  await verdicts();
  expect(starts()).toBe(1);
});

it.for(UPSTREAM_TRANSPORTS)('stops an idle %s server only once its cancelled call is answered', async (transport) => {
  const { upstream, held } = await holdingPuppet({ transport });
  const proxy = await proxyFor(upstream, { idleTimeout: '200ms' });
  const client = await connect(proxy);
  const abort = new AbortController();
  client.call('a__t', { n: 1 }, { signal: abort.signal }).catch(() => {});
  const call = await held(1);
  abort.abort();
  await expect.poll(() => call.cancelled).toBe(true);
  await sleep(500);
  expect(await upstreamStatus(proxy, 'a')).toMatchObject({ state: 'up', active: 0 });
  call.cancelled = false;
  call.finish(textResult('done after all'));
  await untilStatus(proxy, 'a', { state: 'idle' });
});

it('does not hold the time that the proxy was suspended against a server', async () => {
  requireSystem('posix', 'SIGSTOP');
  const { upstream, held } = await holdingPuppet();
  const proxy = await proxyFor(upstream, { requestTimeout: '2s', pingInterval: '100ms' });
  const client = await connect(proxy);
  const calls = Promise.all([1, 2].map((n) => client.call('a__t', { n })));
  const [inThePipe, later] = await Promise.all([held(1), held(2)]);
  process.kill(proxy.pid, 'SIGSTOP');
  inThePipe.finish(textResult('x'.repeat(1 << 20)));
  await sleep(2100);
  process.kill(proxy.pid, 'SIGCONT');
  expect(await upstreamStatus(proxy, 'a')).toMatchObject({ restarts: 0 });
  later.finish(textResult('later'));
  expect((await calls).map(({ content }) => content[0].text.length)).toEqual([1 << 20, 5]);
});
