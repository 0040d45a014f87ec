import { EventsClientExtension } from '@modelcontextprotocol/client/ext/events';
import { EventsExtension } from '@modelcontextprotocol/server/ext/events';
import { expect, it } from 'vitest';
import { z } from 'zod';
import {
  connect,
  onCleanup,
  puppet,
  requireSystem,
  startHttpProxy,
  startProcess,
  startProxy,
  type Target,
  TRANSPORTS,
  writeConfig,
} from '../../support/index.js';
import { sdkServer } from '../../support/sdk-server.js';

const EVENTS = 'io.modelcontextprotocol/events';

async function eventServer(transport: 'stdio' | 'http') {
  const extension = new EventsExtension({ defaultNextPollMs: 20 });
  const state = { subscribers: 0 };
  const mail = extension.registerEvent('mail.received', {
    emitOnly: true,
    replay: true,
    inputSchema: z.object({ box: z.string().meta({ 'x-mcp-header': 'Box' }) }),
    payloadSchema: z.object({ subject: z.string() }),
    onSubscribe: () => {
      state.subscribers++;
    },
    onUnsubscribe: () => {
      state.subscribers--;
    },
  });
  extension.registerEvent('salary.paid', { emitOnly: true, payloadSchema: z.object({}) });
  const emit = (subject: string) => mail.emit({ eventId: subject, data: { subject } });
  return { ...(await sdkServer(transport, [extension])), mail, state, emit };
}

async function eventsOf(target: Target) {
  const events = new EventsClientExtension({ pollIntervalFloorMs: 10 });
  const client = await connect(target, { era: 'modern', extensions: [events] });
  const subscribe = async (name: string, delivery: 'poll' | 'push') => {
    const subscription = await events.subscribe({ name, delivery, arguments: { box: 'in' } });
    onCleanup(() => subscription.cancel());
    const iterator = subscription[Symbol.asyncIterator]();
    return { next: async () => (await iterator.next()).value, cancel: () => subscription.cancel() };
  };
  return { ...client, events, subscribe };
}

it.each(TRANSPORTS)('gives a client over %s the same events from two servers as directly', async (transport) => {
  const servers = { web: await eventServer('http'), local: await eventServer('stdio') };
  const mcpServers = { web: servers.web.entry, local: servers.local.entry, plain: (await puppet()).entry };
  const proxied = await eventsOf(await startProxy(transport, { mcpServers }));
  const { events: merged } = await proxied.events.list();
  expect(merged).toHaveLength(4);
  for (const [server, { entry, emit }] of Object.entries(servers)) {
    const direct = await eventsOf('url' in entry ? entry : startProcess(entry));
    const prefixed = (named: any) => ({ ...named, name: `${server}__${named.name}` });
    expect(merged.filter(({ name }) => name.startsWith(server))).toEqual(
      (await direct.events.list()).events.map(prefixed),
    );
    for (const delivery of ['poll', 'push'] as const) {
      const own = await direct.subscribe('mail.received', delivery);
      const relayed = await proxied.subscribe(`${server}__mail.received`, delivery);
      await emit(delivery);
      expect(await relayed.next()).toEqual(prefixed({ ...(await own.next()), data: { subject: delivery } }));
    }
  }
});

it('lists again when a server misses a header that an event type has gained', async () => {
  const { entry, mail } = await eventServer('http');
  const client = await eventsOf(await startProxy('stdio', { mcpServers: { s: entry } }));
  await client.events.list();
  const box = z.string().meta({ 'x-mcp-header': 'Box' });
  mail.update({ inputSchema: z.object({ box, tag: z.string().optional().meta({ 'x-mcp-header': 'Tag' }) }) });
  const params = { name: 's__mail.received', arguments: { box: 'in', tag: 'new' } };
  expect(await client.request('events/poll', params)).toMatchObject({ events: [] });
});

it('keeps streams apart and out of the slots for requests, and ends them from either side', async () => {
  const { entry, emit, mail, state, crash } = await eventServer('stdio');
  const proxy = await startHttpProxy({ mcpServers: { s: { ...entry, concurrency: 1 } } });
  const [one, other] = [await eventsOf(proxy), await eventsOf(proxy)];
  const streams = [await one.subscribe('s__mail.received', 'push'), await other.subscribe('s__mail.received', 'push')];
  await emit('first');
  for (const { next } of streams) expect(await next()).toMatchObject({ eventId: 'first' });
  await streams[0]!.cancel();
  await expect.poll(() => state.subscribers).toBe(1);

  crash();
  await emit('missed');
  expect(await streams[1]!.next()).toMatchObject({ eventId: 'missed' });
  mail.remove();
  await expect(streams[1]!.next()).rejects.toMatchObject({ kind: 'notFound' });
});

it('rules events like tools, also on a stream that is open', async () => {
  const { entry, emit } = await eventServer('http');
  const denying = (...tools: string[]) => ({ mcpServers: { s: { ...entry, deny: { tools } } } });
  const proxy = await startHttpProxy(denying('salary.*'));
  const client = await eventsOf(proxy);
  const names = async () => (await client.events.list()).events.map(({ name }) => name);
  expect(await names()).toEqual(['s__mail.received']);
  await expect(client.request('events/poll', { name: 's__salary.paid' })).rejects.toMatchObject({ code: -32024 });
  await expect(client.request('events/stream', { name: 's__salary.paid' })).rejects.toMatchObject({ code: -32024 });
  await expect(client.request('events/poll', { name: 'none' })).rejects.toMatchObject({ code: -32023 });
  await expect(client.request('events/poll', { name: 's__x', Name: 'salary.paid' })).rejects.toThrow('"Name"');

  const stream = await client.subscribe('s__mail.received', 'push');
  writeConfig(denying('*'), proxy.configPath);
  await expect.poll(names).toEqual([]);
  await emit('secret');
  await expect(stream.next()).rejects.toMatchObject({ kind: 'forbidden' });
});

it('gives a stream no time limit, blanks secrets in its errors, and ends it at shutdown', async () => {
  const never = () => new Promise(() => {});
  const server = await puppet({
    era: 'modern',
    transport: 'http',
    capabilities: { extensions: { [EVENTS]: {} } },
    handlers: { 'events/stream': never, 'events/poll': never },
  });
  const headers = { authorization: 'Bearer a-secret-token' };
  const proxy = await startHttpProxy({ mcpServers: { s: { ...server.entry, headers, requestTimeout: '300ms' } } });
  const client = await connect(proxy, { era: 'modern' });
  const result = client.request('events/stream', { name: 's__x' });
  await expect.poll(() => server.requests('events/stream')).toHaveLength(1);
  await expect(client.request('events/poll', { name: 's__x' })).rejects.toThrow('requestTimeout');
  const error = { code: -32603, message: 'Refused a-secret-token' };
  server.requests('events/stream')[0]!.notify('notifications/events/error', { error });
  await expect.poll(() => client.notified('notifications/events/error')).toHaveLength(1);
  expect(client.notified('notifications/events/error')[0].error.message).toMatch(/^Refused (?!.*secret-token)/);
  requireSystem('posix', 'a shutdown by SIGTERM');
  proxy.child.kill();
  expect(await result).toHaveProperty(['_meta', 'io.modelcontextprotocol/subscriptionId']);
});

it('offers no webhooks, and no events to a legacy client', async () => {
  const type = (name: string, ...delivery: string[]) => ({ name, delivery, inputSchema: {}, payloadSchema: {} });
  const server = await puppet({
    era: 'modern',
    capabilities: { extensions: { [EVENTS]: { listChanged: true } } },
    handlers: {
      'events/list': () => ({ events: [type('a', 'webhook', 'poll'), type('b', 'webhook'), { name: 'c' }] }),
    },
  });
  const proxy = await startHttpProxy({ mcpServers: { s: { ...server.entry, prefix: false } } });
  const client = await eventsOf(proxy);
  expect(client.sdk.getServerCapabilities().extensions).toEqual({ [EVENTS]: {} });
  expect((await client.events.list()).events).toEqual([type('a', 'poll')]);
  await expect(client.request('events/subscribe', { name: 'a' })).rejects.toMatchObject({ code: -32026 });
  await expect(client.request('Events/Subscribe', { name: 'a' })).rejects.toThrow('not found');

  const legacy = await connect(proxy);
  expect(legacy.sdk.getServerCapabilities().extensions).toBeUndefined();
  await expect(legacy.request('events/subscribe', { name: 'a' })).rejects.toMatchObject({ code: -32601 });
  expect(server.received.filter(({ method }) => /subscribe/i.test(method))).toEqual([]);
});
