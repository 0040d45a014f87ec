import { beforeAll, describe, expect, it } from 'vitest';
import {
  connectRaw,
  ERAS,
  puppet,
  rawHttp,
  rawStdio,
  startHttpProxy,
  startStdioProxy,
  tool,
} from '../support/index.js';
import type { Era, HttpProxy } from '../support/index.js';

let proxy: HttpProxy;

beforeAll(async () => {
  const obey = ({ arguments: { result, error } }: any) => result ?? Promise.reject(error);
  const handlers = {
    'tools/call': obey,
    'prompts/get': obey,
    'tools/list': () => ({ tools: [tool('t', { outputSchema: { type: 'array' } })] }),
    'resources/read': ({ uri }: any) => Promise.reject({ code: -32002, message: 'Gone', data: { uri, more: 1 } }),
  };
  const [legacy, modern] = await Promise.all(ERAS.map((era) => puppet({ era, transport: 'http', handlers })));
  proxy = await startHttpProxy({ mcpServers: { legacy: legacy!.entry, modern: modern!.entry }, resourceTools: false });
});

async function call(client: { era?: Era; version?: string }, args: object, name = 'modern__t', method = 'tools/call') {
  return (await (await connectRaw(proxy, client)).request(method, { name, arguments: args })).json;
}

describe('a result', () => {
  const content = [
    { type: 'audio', data: 'AAEC', mimeType: 'audio/wav' },
    { type: 'resource_link', uri: 'a:b', name: 'Report' },
  ];

  it.each([
    ['2024-11-05', ['text', 'text']],
    ['2025-03-26', ['audio', 'text']],
    ['2025-06-18', ['audio', 'resource_link']],
  ])('holds only content types that %s knows', async (version, types) => {
    const { result } = await call({ version }, { result: { content } });
    expect(result.content.map(({ type }: any) => type)).toEqual(types);
    expect(JSON.stringify(result.content[1])).toContain('mcp://modern/a:b');
    const messages = content.map((block) => ({ role: 'user', content: block }));
    const prompt = await call({ version }, { result: { messages } }, 'modern__p', 'prompts/get');
    expect(prompt.result.messages.map((message: any) => message.content.type)).toEqual(types);
  });

  it('has structured content that is no object only for a modern client', async () => {
    const result = { content: [], structuredContent: [1] };
    expect((await call({ era: 'modern' }, { result })).result).toMatchObject(result);
    expect((await call({}, { result })).result).toEqual({ content: [{ type: 'text', text: '[1]' }] });
    expect((await (await connectRaw(proxy)).request('tools/list')).json.result.tools[1]).toEqual(tool('modern__t'));
  });

  it("carries the modern era's fields for modern clients only, and never the upstream's identity", async () => {
    const INFO = 'io.modelcontextprotocol/serverInfo';
    const result = { content: [], _meta: { [INFO]: { name: 'upstream', version: '1' } } };
    expect((await call({}, { result })).result).toEqual({ content: [] });
    const modern = await call({ era: 'modern' }, { result }, 'legacy__t');
    expect(modern.result).toMatchObject({ resultType: 'complete', _meta: { [INFO]: { name: 'mcp-federate' } } });
    const client = await connectRaw(proxy, { era: 'modern' });
    for (const method of [
      'server/discover',
      'tools/list',
      'prompts/list',
      'resources/list',
      'resources/templates/list',
    ]) {
      expect((await client.request(method)).json.result).toMatchObject({
        resultType: 'complete',
        ttlMs: 0,
        cacheScope: 'private',
      });
    }
  });
});

describe.each(ERAS)("an upstream's error for a %s client", (era) => {
  it('keeps its code, message and data', async () => {
    const error = { code: 4711, message: 'No', data: { uri: 'https://elsewhere.example/help', list: [null] } };
    for (const own of ERAS) expect((await call({ era }, { error }, `${own}__t`)).error).toEqual(error);
  });

  it("names a missing resource with the era's code and the prefixed URI", async () => {
    const uri = 'mcp://legacy/https://a.example/gone';
    const { json } = await (await connectRaw(proxy, { era })).request('resources/read', { uri });
    expect(json.error).toEqual({ code: era === 'modern' ? -32602 : -32002, message: 'Gone', data: { uri, more: 1 } });
  });

  it.each([-32020, -32022])("is the proxy's own if it is the complaint %i", async (code) => {
    const { error } = await call({ era }, { error: { code, message: 'Bad' } });
    expect(error).toEqual({ code: -32603, message: expect.stringMatching(/^modern: .*Bad/) });
  });
});

describe('a batch', () => {
  const batch = [
    {
      jsonrpc: '2.0',
      id: 'a',
      method: 'tools/call',
      params: { name: 'legacy__t', arguments: { result: { content: [] } } },
    },
    { jsonrpc: '2.0', method: 'notifications/roots/list_changed' },
    { jsonrpc: '2.0', id: 'b', method: 'ping' },
    { jsonrpc: '2.0', id: 'c', method: 'initialize' },
  ];
  const post = async (version: string, body: object) =>
    rawHttp(proxy.url, { body, headers: (await connectRaw(proxy, { version })).headers });

  it('is answered in one array up to 2025-03-26', async () => {
    expect((await post('2025-03-26', batch)).json).toMatchObject([
      { id: 'b', result: {} },
      { id: 'c', error: { code: -32600 } },
      { id: 'a', result: { content: [] } },
    ]);
    expect((await post('2025-03-26', [batch[1]])).status).toBe(202);
  });

  it('is refused from 2025-06-18 on', async () => {
    expect(await post('2025-06-18', batch)).toMatchObject({ status: 400, json: { error: { code: -32600 } } });
  });

  it('works over stdio, where malformed JSON ends nothing', async () => {
    const stdio = startStdioProxy({ mcpServers: {} });
    await connectRaw(stdio, { version: '2025-03-26' });
    const raw = rawStdio(stdio);
    raw.send('{"jsonrpc":');
    raw.send([batch[2]]);
    await expect
      .poll(() => raw.messages.map(({ json }) => json))
      .toMatchObject([{ error: { code: -32700 } }, [{ id: 'b' }]]);
  });
});
