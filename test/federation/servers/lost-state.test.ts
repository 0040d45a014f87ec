import { describe, expect, it } from 'vitest';
import {
  connect,
  ERAS,
  type HttpProxy,
  type Puppet,
  startHttpProxy,
  type TestClient,
  writeConfig,
} from '../../support/index.js';
import { openWindow, starts } from '../../windows/setup.js';
import { get, set, stateful } from './stateful.js';

const NOTICE = /earlier calls set up .* is gone/;

/** The next call fails without reaching the server, and the one after it runs. */
async function expectToldOnce(client: TestClient, upstream: Puppet, cause: RegExp) {
  const sent = upstream.requests('tools/call').length;
  const { message } = await client.call('s__set', { folder: 'lost' }).catch((error: Error) => error);
  expect(message).toMatch(NOTICE);
  expect(message).toMatch(cause);
  expect(upstream.requests('tools/call')).toHaveLength(sent);
  expect(await get(client)).toBe('default');
}

describe.each(ERAS)('a client that wrote to a %s program is told once', (era) => {
  it('after a crash', async () => {
    const { upstream, config } = await stateful({}, { era });
    const window = await openWindow(config, { era });
    await set(window, 'a');
    upstream.crash();
    await expect.poll(() => starts(upstream)).toBe(2);
    await expectToldOnce(window, upstream, /exit/);
  });

  it('after an idle stop', async () => {
    const { upstream, config } = await stateful({ idleTimeout: '300ms' }, { era });
    const window = await openWindow(config, { era });
    await set(window, 'a');
    await expect.poll(() => upstream.connected).toBe(0);
    await expectToldOnce(window, upstream, /idleTimeout/);
  });

  it('after a reload', async () => {
    const { upstream, entry, config } = await stateful({}, { era });
    const window = await openWindow(config, { era });
    await set(window, 'a');
    writeConfig({ mcpServers: { s: { ...entry, env: { MODE: 'other' } } } }, window.proxy.configPath);
    await expect.poll(() => starts(upstream)).toBe(2);
    await expectToldOnce(window, upstream, /config has changed/);
  });

  it('after a restart, and a client that only read is not', async () => {
    const { upstream, config } = await stateful({ isolation: 'shared' }, { era });
    const proxy = await startHttpProxy(config);
    const [writer, reader] = [await connect(proxy), await connect(proxy)];
    await set(writer, 'a');
    await get(reader);
    const headers = { 'content-type': 'application/json' };
    await fetch(new URL('/api/restart', proxy.url), { method: 'POST', headers, body: '{"server":"s"}' });
    expect(await get(reader)).toBe('default');
    await expectToldOnce(writer, upstream, /restarted/);
  });
});

it('a modern client is told once after the proxy was killed and started again, and one that only read is not', async () => {
  const { upstream, config } = await stateful();
  const first = await startHttpProxy(config);
  const [writer, reader] = [
    await connect(first, { era: 'modern' }),
    await connect(first, { era: 'modern', name: 'b' }),
  ];
  await set(writer, 'a');
  await get(reader);
  const restart = async (former: HttpProxy) => {
    await former.stop('SIGKILL');
    return startHttpProxy(config, { args: ['--port', new URL(former.url).port] });
  };
  const second = await restart(first);
  expect(await get(reader)).toBe('default');
  await expectToldOnce(writer, upstream, /the proxy has restarted/);
  await restart(second);
  expect(await get(writer)).toBe('default');
});

it('a write is not sent again in the session that replaces an expired one', async () => {
  const { upstream, config } = await stateful({}, { transport: 'http' });
  const window = await openWindow(config);
  await set(window, 'a');
  upstream.forgetSessions();
  await expectToldOnce(window, upstream, /session/);
  expect(upstream.requests('initialize')).toHaveLength(2);
});

it('the error of a call that a crash cuts off counts as telling', async () => {
  const { upstream, config } = await stateful();
  const window = await openWindow(config);
  await set(window, 'a');
  const cutOff = window.call('s__wait');
  await expect.poll(() => upstream.requests('tools/call')).toHaveLength(2);
  upstream.crash();
  await expect(cutOff).rejects.toThrow(NOTICE);
  expect(await get(window)).toBe('default');
});

it('a stateless server loses nothing, and one copy serves all', async () => {
  const { upstream, config } = await stateful({ stateless: true });
  const proxy = await startHttpProxy(config);
  const [a, b] = [await connect(proxy), await connect(proxy)];
  await set(a, 'a');
  expect([await get(b), upstream.connected]).toEqual(['a', 1]);
  const before = starts(upstream);
  upstream.crash();
  await expect.poll(() => starts(upstream)).toBe(before + 1);
  expect(await get(a)).toBe('default');
});
