// Large content of many small values is passed on without being built. Every rule must hold for it all the same.
import { beforeAll, describe, expect, it } from 'vitest';
import { cacheStatus, connect, connectRaw, puppet, startHttpProxy, tool } from '../support/index.js';
import type { HttpProxy, Puppet } from '../support/index.js';

const many = <T>(item: (at: number) => T) => Array.from({ length: 1000 }, (_, at) => item(at));
const blocks = many((at) => ({ type: 'text', text: `block ${at} é` }));
const parts = (prefix: string) => many((at) => ({ uri: `${prefix}dir://all/${at}`, text: `é ${at}` }));
const BIG = '9007199254740993123';

let upstream: Puppet;
let proxy: HttpProxy;

beforeAll(async () => {
  const region = { type: 'string', 'x-mcp-header': 'Region' };
  const readOnly = { annotations: { readOnlyHint: true } };
  const tools = [
    tool('t', readOnly),
    tool('routed', { ...readOnly, inputSchema: { type: 'object', properties: { region } } }),
  ];
  upstream = await puppet({ era: 'modern', transport: 'http', handlers: { 'tools/list': () => ({ tools }) } });
  const s = { ...upstream.entry, cache: { ttl: '1h' }, deny: { resources: ['secret://*'] } };
  proxy = await startHttpProxy({ mcpServers: { s } });
});

async function call(result: object | string, client = {}, method = 'tools/call') {
  upstream.handlers[method] = () => result;
  return (await connectRaw(proxy, client)).request(method, { name: 's__t' });
}

describe('a large result', () => {
  it('keeps its digits, and the URIs in its structured content', async () => {
    const structured = JSON.stringify({ rows: many(() => ({ id: 0, uri: 'secret://1' })) }).replaceAll('0', BIG);
    const { text } = await call(`{"content":${JSON.stringify(blocks)},"structuredContent":${structured}}`);
    expect(text).toContain(`"content":${JSON.stringify(blocks)},"structuredContent":${structured}`);
  });

  it('has its links prefixed or withheld, however their keys are spelt', async () => {
    const links = [
      { type: 'resource_link', name: 'a', uri: 'doc://1' },
      { type: 'resource', resource: { uri: 'secret://1', text: 'hidden' } },
    ];
    const content = [...blocks, ...links];
    const spelt = (result: object) => JSON.stringify(result).replaceAll('"uri"', '"\\u0075ri"');
    const expected = [
      ...blocks,
      { ...links[0], uri: 'mcp://s/doc://1' },
      { type: 'text', text: expect.stringContaining('left out') },
    ];
    expect((await call(spelt({ content }))).json.result.content).toEqual(expected);
    const messages = content.map((block) => ({ role: 'user', content: block }));
    const { json } = await call({ messages }, {}, 'prompts/get');
    expect(json.result.messages.map((message: any) => message.content)).toEqual(expected);
  });

  it("is fitted to the client's revision", async () => {
    const audio = { type: 'audio', data: 'AAEC', mimeType: 'audio/wav' };
    const { json } = await call({ content: [...blocks, audio], structuredContent: blocks }, { version: '2024-11-05' });
    expect(json.result).toEqual({ content: [...blocks, { type: 'text', text: expect.stringContaining('audio/wav') }] });
  });

  it('is refused when it is not JSON deep inside', async () => {
    const { json } = await call(JSON.stringify({ content: blocks }).replace('"block 900 é"', '"block\\900"'));
    expect(json.error.message).toContain('it is not valid JSON');
  });
});

describe('a read of many contents', () => {
  it('prefixes each, withholds those denied, and ends on an update to any', async () => {
    const secret = { uri: 'secret://1', text: 'hidden' };
    upstream.handlers['resources/read'] = () => ({ contents: [secret, ...parts(''), { uri: 'ui://page', text: '' }] });
    const client = await connect(proxy);
    const read = () => client.read('mcp://s/index://all');
    for (const status of ['miss', 'hit']) {
      const result = await read();
      expect(result.contents).toEqual([...parts('mcp://s/'), { uri: 'ui://s/page', text: '' }]);
      expect(cacheStatus(result)).toBe(status);
    }
    upstream.updated('dir://all/999', 'index://all');
    await expect.poll(async () => cacheStatus(await read())).toBe('miss');
  });
});

describe('large arguments', () => {
  it('are held against their mirrored headers', async () => {
    upstream.handlers['tools/call'] = () => ({ content: [] });
    const client = await connectRaw(proxy, { era: 'modern' });
    const params = { name: 's__routed', arguments: { blocks, region: 'north' } };
    const send = (region: string) => client.request('tools/call', params, { headers: { 'mcp-param-region': region } });
    expect([(await send('south')).status, (await send('north')).status]).toEqual([400, 200]);
    expect(upstream.requests('tools/call').at(-1)).toMatchObject({
      params: { arguments: params.arguments },
      headers: { 'mcp-param-region': 'north' },
    });
  });

  it('reach a stdio server on one line, though they came on many', async () => {
    const handlers = { 'tools/call': (params: any) => ({ content: params.arguments.blocks }) };
    const piped = await puppet({ handlers });
    const client = await connectRaw(await startHttpProxy({ mcpServers: { s: piped.entry } }));
    const edit = (text: string) => JSON.stringify(JSON.parse(text), null, 1);
    const { json } = await client.request('tools/call', { name: 's__t', arguments: { blocks } }, { edit });
    expect(json.result.content).toEqual(blocks);
  });
});
