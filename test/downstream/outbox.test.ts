import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { describe, expect, it } from 'vitest';
import {
  connect,
  connectRaw,
  type HttpProxy,
  modernHeaders,
  modernMeta,
  onCleanup,
  puppet,
  rawHttp,
} from '../support/index.js';
import {
  rawStdio,
  startHttpProxy,
  startStdioProxy,
  textResource,
  textResult,
  upstreamStatus,
} from '../support/index.js';
import { echoUri } from '../support/unruly.js';

const PAD = 'x'.repeat(50_000);
// More than the socket buffers and the proxy's backlog hold together.
const FLOOD = 600;
const message = (method: string, params: object, id = 1) => ({ jsonrpc: '2.0', id, method, params });

/** Sends a request and reads only the headers of its response. */
async function unread({ url }: HttpProxy, headers: object, body?: object): Promise<IncomingMessage> {
  const sent = Object.entries({ 'content-type': 'application/json', ...headers }).filter(([, value]) => value);
  const outgoing = request(url, { method: body ? 'POST' : 'GET', headers: Object.fromEntries(sent), agent: false });
  onCleanup(() => outgoing.destroy());
  outgoing.on('error', () => {}).end(body && JSON.stringify(body));
  return (await once(outgoing, 'response'))[0];
}

describe('an HTTP client that stops reading', () => {
  async function start() {
    const server = await puppet({ handlers: { 'resources/read': echoUri } });
    const proxy = await startHttpProxy({ mcpServers: { a: server.entry } });
    return { server, proxy, other: await connect(proxy) };
  }

  it.for(['GET', 'listen'])('is cut off from its %s stream, while another is served', async (kind) => {
    const { server, proxy, other } = await start();
    const uri = 'mcp://a/x://folder';
    let stream: IncomingMessage;
    if (kind === 'GET') {
      const client = await connectRaw(proxy);
      await client.request('resources/subscribe', { uri });
      stream = await unread(proxy, client.headers);
    } else {
      const params = { notifications: { resourceSubscriptions: [uri] }, _meta: modernMeta() };
      stream = await unread(proxy, modernHeaders('subscriptions/listen'), message('subscriptions/listen', params));
    }
    for (let sent = 0; sent < FLOOD; sent++) server.updated(`x://folder/${sent}${PAD}`, 'x://folder');
    expect(await other.readText('mcp://a/x://1')).toBe('x://1');
    expect((await rawHttp(new URL('/api/status', proxy.url), { method: 'GET' })).json.listeners).toBe(1);
    expect((await text(stream)).length).toBeLessThan(FLOOD * PAD.length);
  });

  it('loses progress, but gets its result', async () => {
    const { server, proxy } = await start();
    server.handlers['tools/call'] = ({ _meta }, exchange) => {
      for (let progress = 0; progress < FLOOD; progress++) {
        exchange.notify('notifications/progress', { ..._meta, progress, message: PAD });
      }
      return textResult('done');
    };
    const { headers } = await connectRaw(proxy);
    const response = await unread(
      proxy,
      headers,
      message('tools/call', { name: 'a__work', _meta: { progressToken: 1 } }),
    );
    await expect.poll(async () => (await upstreamStatus(proxy, 'a')).active).toBe(0);
    const events = (await text(response)).trim().split('\n\n');
    expect(events.length).toBeLessThan(FLOOD);
    expect(events.at(-1)).toContain('"done"');
  });

  it('holds no place in the queue of the server that answered it', async () => {
    const large = 'x'.repeat(12 << 20);
    const server = await puppet({
      handlers: { 'resources/read': ({ uri }) => textResource(uri, uri === 'x://large' ? large : 'small') },
    });
    const proxy = await startHttpProxy({ mcpServers: { a: { ...server.entry, concurrency: 1 } } });
    const { headers } = await connectRaw(proxy);
    const response = await unread(proxy, headers, message('resources/read', { uri: 'mcp://a/x://large' }));
    expect(await (await connect(proxy)).readText('mcp://a/x://small')).toBe('small');
    expect(JSON.parse(await text(response)).result.contents[0].text).toHaveLength(large.length);
  });
});

it('holds a bounded amount for a stdio client that stops reading, and answers every request', async () => {
  const REQUESTS = 40;
  const server = await puppet({ handlers: { 'resources/read': ({ uri }) => textResource(uri, PAD.repeat(10)) } });
  const proxy = startStdioProxy({ limits: { upstreamMessage: '1MiB' }, mcpServers: { a: server.entry } });
  const client = rawStdio(proxy);
  const read = (id: number) =>
    JSON.stringify(message('resources/read', { uri: `mcp://a/x://${id}`, _meta: modernMeta() }, id));
  proxy.child.stdout.pause();
  client.send(Array.from({ length: REQUESTS }, (_, id) => read(id)).join('\n'));
  await expect.poll(() => server.requests('resources/read')).toHaveLength(REQUESTS);
  await proxy.waitForStderr(/does not read/);
  proxy.child.stdout.resume();
  await expect.poll(() => new Set(client.messages.map(({ json }) => json.id)).size).toBe(REQUESTS);
  expect(client.messages.some(({ json }) => /left \d+ bytes unread/.test(json.error?.message))).toBe(true);
  client.send(read(REQUESTS));
  expect((await client.reply(REQUESTS)).json.result.contents).toHaveLength(1);
});
