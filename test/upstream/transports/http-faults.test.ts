import type { ServerResponse } from 'node:http';
import { describe, expect, it } from 'vitest';
import { counting } from '../../cache/setup.js';
import { connect, gate, puppet, startHttpProxy, textResult, tool } from '../../support/index.js';

const failWith = (response: ServerResponse, status: number, id: unknown, message: string, code = -32000) =>
  response
    .writeHead(status, { 'content-type': 'application/json' })
    .end(JSON.stringify({ jsonrpc: '2.0', id, error: { code, message } }));

describe.each(['http', 'sse'] as const)('over %s', (transport) => {
  const server = { type: transport };

  it('an error with the id of its request is the answer under any status, and the tool runs once', async () => {
    const { client, upstream, status } = await counting({ transport, server });
    const runs: number[] = [];
    upstream.intercept = ({ id, method, params }, response) => {
      if (method !== 'tools/call') return false;
      runs.push(params.arguments.status);
      return failWith(response, params.arguments.status, params.arguments.bare ? null : id, 'Paid, but no session');
    };
    const statuses = [200, 202, 400, 401, 403, 404, 429, 500];
    for (const each of statuses) {
      await expect(client.call('s__save', { status: each })).rejects.toThrow('-32000: Paid, but no session');
    }
    await expect(client.call('s__save', { status: 404, bare: true })).rejects.toThrow('Paid, but no session');
    expect(runs).toEqual([...statuses, 404]);
    expect(await status()).toMatchObject({ state: 'up', restarts: 0 });
  });

  it('a forgotten session is replaced however it is refused, but a call that ran is not repeated', async () => {
    const { client, upstream } = await counting({ transport, server: { ...server, stateless: true } });
    const forget = (refuse: (message: any, response: ServerResponse) => unknown) => {
      let forgotten: unknown;
      upstream.intercept = (message, response, { headers, url }) => {
        const session = headers['mcp-session-id'] ?? url;
        if (!message.method || message.method === 'initialize') return false;
        return (forgotten ??= session) === session && refuse(message, response);
      };
    };
    await client.call('s__save');
    for (const echo of [true, false]) {
      forget(({ id }, response) => failWith(response, 400, echo ? id : null, 'Ungültige Kennung'));
      const calls = [client.call('s__save'), client.call('s__save')];
      expect(await Promise.all(calls)).toEqual([textResult('done'), textResult('done')]);
    }
    expect(upstream.requests('tools/call')).toHaveLength(5);

    for (const echo of [true, false]) {
      forget(({ id, method }, response) =>
        failWith(response, 400, echo ? id : null, method === 'ping' ? 'No session' : 'Logged out'),
      );
      await expect(client.call('s__save')).rejects.toThrow('Logged out');
      expect(await client.call('s__save')).toEqual(textResult('done'));
    }
    expect(upstream.requests('tools/call')).toHaveLength(7);
  });

  it('notifications, answers and the first stream are tried again after a failure', async () => {
    const held = gate();
    const upstream = await puppet({
      transport,
      handlers: {
        'tools/list': () => ({ tools: [tool('ask'), tool('wait')] }),
        'tools/call': async ({ name }, { ask }) =>
          name === 'ask' ? textResult((await ask('roots/list')).roots[0].uri) : held.opened,
      },
    });
    const failed = new Set<string>();
    upstream.intercept = ({ id, method }, response, request) => {
      const kind = method ?? request.method;
      const once = (method && id !== undefined) || (kind === 'GET' && transport === 'sse');
      if (once || kind === 'DELETE' || failed.has(kind)) return false;
      failed.add(kind);
      if (kind === 'POST') return response.destroy();
      return response.writeHead(kind === 'GET' ? 404 : 503).end();
    };
    const proxy = await startHttpProxy({
      mcpServers: { s: { ...upstream.entry, ...server, isolation: 'connection' } },
    });
    const client = await connect(proxy, {
      capabilities: { roots: { listChanged: true } },
      handlers: { 'roots/list': () => ({ roots: [{ uri: 'file:///work' }] }) },
    });
    expect(await client.call('s__ask')).toEqual(textResult('file:///work'));
    expect(upstream.requests('notifications/initialized')).toHaveLength(upstream.requests('initialize').length);

    await client.sdk.sendRootsListChanged();
    await expect.poll(() => upstream.requests('notifications/roots/list_changed')).toHaveLength(1);

    const abort = new AbortController();
    client.call('s__wait', {}, { signal: abort.signal }).catch(() => {});
    await expect.poll(() => upstream.requests('tools/call')).toHaveLength(2);
    abort.abort();
    await expect.poll(() => upstream.requests('tools/call')[1]!.cancelled).toBe(true);

    await client.subscribe('mcp://s/a://x');
    const update = () => {
      upstream.updated('a://x/y', 'a://x');
      return client.notified('notifications/resources/updated');
    };
    await expect.poll(update).toContainEqual({ uri: 'mcp://s/a://x/y' });
  });
});
