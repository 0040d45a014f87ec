import { describe, expect, it } from 'vitest';
import {
  connect,
  connectRaw,
  type Era,
  ERAS,
  puppet,
  requireSystem,
  type Running,
  runProcess,
  nodeScript,
  startHttpProxy,
  startStdioProxy,
  textResource,
  textResult,
  tool,
} from '../support/index.js';
import { echoUri } from '../support/unruly.js';
import { CLIENT, collector, SERVER } from './collector.js';

const TRACE = '0af7651916cd43dd8448eb211c80319c';
const PARENT = '00f067aa0ba902b7';
const _meta = { traceparent: `00-${TRACE}-${PARENT}-01`, tracestate: 'vendor=1', baggage: 'tenant=blue' };
const URI = 'mcp://notes/note://1';
const SECRET = 'a-secret-of-the-config';

async function federate(env: Record<string, string>, era: Era = 'legacy') {
  const notes = await puppet({
    era,
    handlers: {
      'resources/read': ({ uri }) => {
        if (uri === 'note://1') return textResource(uri, 'private words');
        throw Object.assign(new Error('private words'), { code: -32001 });
      },
      'tools/list': () => ({ tools: [tool('save')] }),
      'tools/call': () => ({ ...textResult('private words'), isError: true }),
    },
  });
  const entry = { ...notes.entry, env: { API_TOKEN: SECRET }, cache: { ttl: '1h' } };
  const proxy = startStdioProxy({ mcpServers: { notes: entry } }, { env });
  const client = await connect(proxy, { era });
  const read = (params: object = { _meta }) => client.request('resources/read', { uri: URI, ...params });
  return { notes, proxy, client, read };
}

/** A proxy exports its last spans as it shuts down. */
function hangUp({ child, exit }: Running) {
  child.stdin.end();
  return exit;
}

describe.each(ERAS)('with %s peers', (era) => {
  it('exports one connected trace, from the client through the cache to the upstream', async () => {
    const otlp = await collector();
    const { notes, proxy, read } = await federate({ ...otlp.env, OTEL_SERVICE_NAME: 'Gateway' }, era);
    await read();
    await read();
    await hangUp(proxy);

    const spans = otlp.spans().filter(({ traceId }) => traceId === TRACE);
    expect(spans.map(({ kind }) => kind)).toEqual([CLIENT, SERVER, SERVER]);
    const [upstream, miss, hit] = spans;
    expect(miss).toMatchObject({
      name: 'resources/read',
      parentSpanId: PARENT,
      resource: { 'service.name': 'Gateway' },
      attributes: { 'mcp.resource.uri': URI, 'mcp_federate.cache.status': 'miss', 'mcp_federate.upstream': 'notes' },
    });
    expect(hit).toMatchObject({ parentSpanId: PARENT, attributes: { 'mcp_federate.cache.status': 'hit' } });
    expect(upstream).toMatchObject({
      parentSpanId: miss.spanId,
      attributes: { 'mcp.method.name': 'resources/read', 'mcp.resource.uri': 'note://1', 'network.transport': 'pipe' },
    });
    expect(notes.requests('resources/read').map(({ params }) => params._meta)).toMatchObject([
      { ..._meta, traceparent: `00-${TRACE}-${upstream.spanId}-01` },
    ]);
    for (const line of proxy.stdout().trimEnd().split('\n')) expect(JSON.parse(line).jsonrpc).toBe('2.0');
  });
});

it('marks failures, and keeps secrets, arguments and contents out', async () => {
  const otlp = await collector();
  const { proxy, client, read } = await federate(otlp.env);
  await read();
  await client.call('notes__save', { text: 'private words' });
  await expect(read({ uri: `mcp://notes/note://${SECRET}`, _meta: { traceparent: 7 } })).rejects.toThrow();
  await hangUp(proxy);

  const failed = otlp.spans().filter(({ status }) => status.code === 2);
  expect(failed).toMatchObject([
    { name: 'tools/call save', kind: CLIENT, attributes: { 'error.type': 'tool_error' } },
    { name: 'tools/call notes__save', kind: SERVER, attributes: { 'gen_ai.tool.name': 'notes__save' } },
    { kind: CLIENT, attributes: { 'rpc.response.status_code': '-32001', 'mcp.resource.uri': 'note://[redacted]' } },
    { kind: SERVER, attributes: { 'error.type': '-32001' }, resource: { 'service.name': 'mcp-federate' } },
  ]);
  expect(JSON.stringify(otlp.spans())).not.toMatch(new RegExp(`${SECRET}|private words|tenant`));
});

it.each(ERAS)('names the requests of %s peers, and their sessions by an alias', async (era) => {
  requireSystem('posix', 'a shutdown by SIGTERM');
  const otlp = await collector();
  const notes = await puppet({ era, transport: 'http', handlers: { 'resources/read': echoUri } });
  const proxy = await startHttpProxy({ mcpServers: { notes: notes.entry } }, otlp);
  const clients = [await connectRaw(proxy, { era }), await connectRaw(proxy, { era })];
  const ids = [];
  for (const at of [0, 0, 1]) ids.push(`${(await clients[at]!.request('resources/read', { uri: URI })).json.id}`);
  await proxy.stop();

  const reads = notes.requests('resources/read');
  const values = (kind: number, key: string) =>
    otlp
      .spans()
      .flatMap((span) => (span.name === 'resources/read' && span.kind === kind ? [span.attributes[key]] : []));
  expect(values(SERVER, 'jsonrpc.request.id')).toEqual(ids);
  expect(values(CLIENT, 'jsonrpc.request.id')).toEqual(reads.map(({ text }) => `${JSON.parse(text).id}`));
  expect(values(SERVER, 'network.transport')).toEqual(Array(3).fill('tcp'));
  expect(values(SERVER, 'client.address')).toEqual(Array(3).fill('127.0.0.1'));
  const aliases = [...values(SERVER, 'mcp.session.id'), ...values(CLIENT, 'mcp.session.id')];
  const firstSeenAt = era === 'legacy' ? [0, 0, 2, 3, 3, 3] : Array(6).fill(undefined);
  expect(aliases.map((alias) => alias && aliases.indexOf(alias))).toEqual(firstSeenAt);
  for (const { headers } of [...clients, reads[0]!]) {
    expect(JSON.stringify(otlp.spans())).not.toContain(headers!['mcp-session-id'] ?? 'mcp.session.id');
  }
});

it("describes why no answer came without the upstream's words, and does not fail for a client's mistake", async () => {
  const otlp = await collector();
  const { notes, proxy, client, read } = await federate(otlp.env);
  notes.handlers['resources/read'] = () => Promise.reject({ code: -32020, message: 'private words' });
  await expect(read()).rejects.toThrow('private words');
  await expect(client.call('unknown')).rejects.toThrow('Unknown tool');
  await hangUp(proxy);

  const status = { code: 2, message: "it rejected the proxy's request" };
  expect(otlp.spans().filter(({ traceId }) => traceId === TRACE)).toMatchObject([{ status }, { status }]);
  const mistake = otlp.spans().find(({ name }) => name === 'tools/call unknown');
  expect(mistake).toMatchObject({ status: { code: 0 }, attributes: { 'rpc.response.status_code': '-32602' } });
  expect(JSON.stringify(otlp.spans())).not.toContain('private words');
});

it('speaks protobuf by default, with the headers it was given', async () => {
  const otlp = await collector();
  const { proxy, read } = await federate({
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${otlp.url}/In`,
    OTEL_EXPORTER_OTLP_HEADERS: 'x-team=blue',
  });
  await read();
  await hangUp(proxy);
  expect(otlp.exports[0]).toMatchObject({
    url: '/In',
    headers: { 'content-type': 'application/x-protobuf', 'x-team': 'blue' },
  });
  expect(Buffer.concat(otlp.exports.map(({ body }) => body)).includes(Buffer.from(TRACE, 'hex'))).toBe(true);
});

it('samples as it is told to', async () => {
  const otlp = await collector();
  const sampling = { OTEL_TRACES_SAMPLER: 'parentbased_traceidratio', OTEL_TRACES_SAMPLER_ARG: '0' };
  const { proxy, read } = await federate({ ...otlp.env, ...sampling });
  await read({});
  await read();
  await hangUp(proxy);
  expect(otlp.spans().map(({ traceId }) => traceId)).toEqual([TRACE]);
});

it.each([
  [{ OTEL_SDK_DISABLED: 'TRUE' }, '^$'],
  [{ OTEL_TRACES_EXPORTER: 'none' }, '^$'],
  [{ OTEL_TRACES_EXPORTER: 'console' }, 'is not supported. Use otlp or none'],
  [{ OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, 'Use http/protobuf or http/json'],
])('exports nothing with %o, and passes the trace context on as it came', async (env, warning) => {
  const otlp = await collector();
  const { notes, proxy, read } = await federate({ ...otlp.env, ...env });
  await read();
  await hangUp(proxy);
  expect(otlp.exports).toEqual([]);
  expect(notes.requests('resources/read')[0]?.params._meta).toEqual(_meta);
  expect(proxy.stderr().match(/"level":"warn".*/)?.[0] ?? '').toMatch(new RegExp(warning));
});

it.each([
  ['refuses', 400, 'Traces could not be exported'],
  ['never answers', 0, 'the collector gave no answer'],
])('says so, and still stops, when the collector %s', async (_, status, warning) => {
  requireSystem('posix', 'a shutdown by SIGTERM');
  const proxy = await startHttpProxy({ mcpServers: { notes: (await puppet()).entry } }, await collector(status));
  await connect(proxy);
  expect(await proxy.stop()).toEqual({ code: 0, signal: null });
  expect(proxy.stderr()).toContain(warning);
});

it("loads nothing without a provider, and uses an embedding program's own once it is there", async () => {
  const notes = await puppet({ handlers: { 'resources/read': ({ uri }) => textResource(uri, 'text') } });
  const run = await runProcess(nodeScript('test/telemetry/embedder.mjs', JSON.stringify(notes.entry), URI));
  expect(run.stderr).toBe('');
  const { loadedBefore, spans } = JSON.parse(run.stdout);
  const [upstream, request, job] = spans;
  expect(loadedBefore).toEqual([]);
  expect(spans.map(({ name }: any) => name)).toEqual(['resources/read', 'resources/read', 'job']);
  expect([upstream.parent, request.parent]).toEqual([request.id, job.id]);
  expect(notes.requests('resources/read')[1]?.params._meta.traceparent).toContain(upstream.id);
});
