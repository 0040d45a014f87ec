import type { ServerResponse } from 'node:http';
import zlib from 'node:zlib';
import { expect, it } from 'vitest';
import { counting } from '../../cache/setup.js';
import { connect, puppet, runCli, startHttpProxy, textResult, tool, writeConfig } from '../../support/index.js';
import { namesOf } from '../../support/unruly.js';

const JSON_TYPE = { 'content-type': 'application/json' };
const EVENTS = { 'content-type': 'text/event-stream' };
const answerTo = (id: unknown, text = 'é') => JSON.stringify({ jsonrpc: '2.0', id, result: textResult(text) });
const cut = (response: ServerResponse, text: string | Buffer) => response.write(text, () => response.destroy());

type Manner = (response: ServerResponse, json: string, event: string) => unknown;

it('reads an answer in any status, encoding and state of completion', async () => {
  const packed =
    (encoding: string, pack: (text: string) => Buffer): Manner =>
    (response, json) =>
      response.writeHead(200, { ...JSON_TYPE, 'content-encoding': encoding }).end(pack(json));
  const flushed = (event: string) => zlib.gzipSync(event, { finishFlush: zlib.constants.Z_SYNC_FLUSH });
  const gzipEvents = { ...EVENTS, 'content-encoding': 'gzip' };
  const manners: Record<string, Manner> = {
    created: (response, json) => response.writeHead(201, JSON_TYPE).end(json),
    'created, left open': (response, _, event) => response.writeHead(201, EVENTS).write(event),
    gzip: packed('GZIP', zlib.gzipSync),
    deflate: packed('deflate', zlib.deflateSync),
    'raw deflate': packed('deflate', zlib.deflateRawSync),
    stacked: packed('gzip, br', (text) => zlib.brotliCompressSync(zlib.gzipSync(`\ufeff${text}`))),
    'no compression': packed('utf-8', (text) => Buffer.from(text)),
    'gzip, left open': (response, _, event) => response.writeHead(200, gzipEvents).write(flushed(event)),
    'gzip, cut': (response, _, event) => cut(response.writeHead(200, gzipEvents), flushed(event)),
    mark: (response, json) => response.writeHead(200, JSON_TYPE).end(`\ufeff${json}`),
    'split mark': (response, _, event) => {
      const bytes = Buffer.from(`\ufeff${event}`);
      response.writeHead(200, EVENTS).write(bytes.subarray(0, 1));
      response.end(bytes.subarray(1));
    },
    'no blank line': (response, _, event) => response.writeHead(200, EVENTS).end(event.trim()),
    'carriage returns': (response, json) => response.writeHead(200, EVENTS).end(`data: ${json}\r\r`),
    'cut JSON': (response, json) => cut(response.writeHead(200, JSON_TYPE), json),
  };
  const failing: Record<string, Manner> = {
    'limits.upstreamMessage': packed('gzip', () => zlib.gzipSync(' '.repeat(8 << 20))),
    'could not be read': packed('gzip', (text) => Buffer.from(text)),
    'connection was cut': (response, _, event) => cut(response.writeHead(200, EVENTS), event.slice(0, 50)),
  };
  const { client, upstream } = await counting({ transport: 'http', config: { limits: { upstreamMessage: '1MiB' } } });
  upstream.intercept = ({ id, method, params }, response) => {
    if (method !== 'tools/call') return false;
    ({ ...manners, ...failing })[params.arguments.manner]!(response, answerTo(id), `data: ${answerTo(id)}\n\n`);
    return true;
  };
  for (const manner of Object.keys(manners)) {
    expect([manner, await client.call('s__save', { manner }).catch(String)]).toEqual([manner, textResult('é')]);
  }
  for (const manner of Object.keys(failing)) await expect(client.call('s__save', { manner })).rejects.toThrow(manner);
});

it('keeps the code, text and data of an error under any status, whatever its id, but not a secret', async () => {
  const headers = { 'x-api-key': 'secret-of-the-server' };
  const { client, upstream } = await counting({ transport: 'http', server: { headers } });
  const error = { code: -32055, message: 'No quota for secret-of-the-server', data: { left: 0 } };
  let reply = { status: 0, id: undefined as unknown };
  upstream.intercept = ({ id, method }, response) =>
    ['tools/call', 'resources/read'].includes(method) &&
    response
      .writeHead(reply.status, { ...JSON_TYPE, 'retry-after': '1' })
      .end(JSON.stringify({ jsonrpc: '2.0', id: reply.id === undefined ? id : reply.id, error }));
  for (const status of [200, 400, 401, 403, 422, 429, 500]) {
    for (const id of [undefined, null, 'server-error']) {
      reply = { status, id };
      const errors = await Promise.all(
        [client.call('s__save'), client.read('mcp://s/a://x')].map((r) => r.catch((e) => e)),
      );
      const expected = { ...error, message: 'MCP error -32055: No quota for [redacted]' };
      expect({ ...reply, errors }).toMatchObject({ ...reply, errors: [expected, expected] });
    }
  }
});

it('takes answers from the GET stream, and fails at once where there is none', async () => {
  const { client, upstream } = await counting({ transport: 'http', server: { protocol: 'legacy' } });
  let stream: ServerResponse | undefined;
  let offered = true;
  upstream.intercept = ({ id, method, params }, response, request) => {
    if (request.method === 'GET' && !offered) return response.writeHead(405).end();
    if (request.method === 'GET') return (stream = response.writeHead(200, EVENTS)).write(':\n') || true;
    if (method !== 'tools/call') return false;
    const { status, headers } = params.arguments;
    return response
      .writeHead(status, headers)
      .end(() => setTimeout(() => offered && stream!.write(`data: ${answerTo(id)}\n\n`), 20));
  };
  await client.request('tools/list');
  upstream.crash();
  await expect.poll(() => stream).toBeDefined();
  for (const ending of [{ status: 200, headers: EVENTS }, { status: 204 }, { status: 202 }]) {
    expect(await client.call('s__save', ending)).toEqual(textResult('é'));
  }
  offered = false;
  upstream.forgetSessions();
  stream!.end();
  await expect.poll(() => upstream.requests('initialize').length).toBeGreaterThan(1);
  await expect(client.call('s__save')).rejects.toThrow('the session expired');
  await expect(client.call('s__save', { status: 202 })).rejects.toThrow('202 Accepted without a JSON-RPC response');
});

it('closes the responses that a server leaves open', async () => {
  const upstream = await puppet({ transport: 'http', handlers: { 'tools/list': () => ({ tools: [tool('t')] }) } });
  const open = new Set<ServerResponse>();
  upstream.intercept = ({ id, method }, response) => {
    if (method !== 'tools/call' && method !== 'notifications/initialized') return false;
    open.add(response.on('close', () => open.delete(response)));
    response.writeHead(id ? 200 : 202, EVENTS).write(id ? `data: ${answerTo(id)}\n\n` : ':\n');
    return true;
  };
  const client = await connect(await startHttpProxy({ mcpServers: { s: upstream.entry } }));
  for (let call = 0; call < 20; call++) await client.call('s__t');
  await expect.poll(() => open.size).toBe(4);
});

it('resumes an answer after an end, a cut and a refusal, also for a command', async () => {
  const upstream = await puppet({ transport: 'http', handlers: { 'tools/list': () => ({ tools: [tool('t')] }) } });
  const resumedAt: unknown[] = [];
  const calls: unknown[] = [];
  const steps: ((response: ServerResponse) => unknown)[] = [
    (response) => cut(response.writeHead(200, EVENTS), 'id: 1\nretry: 20\ndata:\n\nid: half\ndata: {"jsonrpc":'),
    (response) => response.writeHead(200, EVENTS).end('id: 2\n\n'),
    (response) => response.writeHead(503, { 'retry-after': '0' }).end(),
    (response) => response.destroy(),
    (response) => response.writeHead(200, EVENTS).write(`id: 3\ndata: ${answerTo(calls[0], 'finished')}\n\n`),
  ];
  upstream.intercept = ({ id, method }, response, { headers }) => {
    if (method === 'tools/call') calls.push(id);
    else if (headers['last-event-id']) resumedAt.push(headers['last-event-id']);
    else return response.req.method === 'GET' && response.writeHead(405).end();
    steps.shift()!(response);
    return true;
  };
  const run = await runCli(['call', 's__t', '--config', writeConfig({ mcpServers: { s: upstream.entry } })]);
  expect(run).toMatchObject({ code: 0, stdout: expect.stringContaining('finished') });
  expect([calls.length, resumedAt]).toEqual([1, ['1', '2', '2', '2']]);
});

it('finds HTTP+SSE behind an entry of type http, however the POST is answered', async () => {
  const manners: Record<string, (response: ServerResponse) => unknown> = {
    refused: (response) => response.writeHead(415).end(),
    page: (response) => response.end('<html>'),
    stream: (response) => response.writeHead(200, EVENTS).write('event: endpoint\ndata: /messages\n\n') || true,
  };
  const mcpServers: Record<string, object> = {};
  for (const [name, manner] of Object.entries(manners)) {
    const upstream = await puppet({ transport: 'sse', handlers: { 'tools/list': () => ({ tools: [tool('t')] }) } });
    upstream.intercept = (_, response, { method, url }) =>
      url === '/mcp' && (method === 'POST' ? manner(response) : response.writeHead(302, { location: '/sse' }).end());
    mcpServers[name] = { ...upstream.entry, type: 'http' };
  }
  const proxy = await startHttpProxy({ mcpServers });
  const { tools } = await (await connect(proxy)).request('tools/list');
  expect(namesOf(tools)).toEqual(expect.arrayContaining(['refused__t', 'page__t', 'stream__t']));
});
