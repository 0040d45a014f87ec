import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished } from 'vitest';
import { HttpWire } from '../../bench/client/http.js';
import { Session, WrongAnswer } from '../../bench/client/session.js';
import { ownNames, read, SERVER } from '../../bench/client/work.js';
import { contentsOf, SAMPLES } from '../../bench/servers/content.js';

const uri = SAMPLES['1m'];

describe.each(['json', 'sse'])('the load generator, on %s replies', (format) => {
  /** Has two right replies behind it, so that the next meets the byte comparison and not only the full check. */
  async function warmedUp() {
    const server = { alter: (reply: string, _id: number) => reply };
    const http = createServer(async (request, response) => {
      const { id } = (await json(request)) as { id: number };
      const reply = server.alter(JSON.stringify({ result: { contents: contentsOf(SERVER, uri) }, id }), id);
      if (format === 'json') return response.end(reply);
      for (const piece of `event: message\ndata: ${reply}\n\n`.match(/[^]{1,9999}/g)!) response.write(piece);
      return response.end();
    }).listen(0, '127.0.0.1');
    await once(http, 'listening');
    onTestFinished(() => http.close().closeAllConnections());
    const session = await Session.open(new HttpWire((http.address() as AddressInfo).port), 'modern');
    const next = session.repeater(read(ownNames(), uri));
    await next();
    await next();
    return { server, next };
  }

  it('refuses the reply to the previous request', async () => {
    const { server, next } = await warmedUp();
    server.alter = (reply, id) => reply.replace(String(id), String(id - 1));
    await expect(next()).rejects.toThrow(WrongAnswer);
  });

  it('refuses one changed byte in a megabyte', async () => {
    const { server, next } = await warmedUp();
    server.alter = (reply) => reply.slice(0, 700_000) + reply.slice(700_000).replace('document', 'dokument');
    await expect(next()).rejects.toThrow(WrongAnswer);
  });

  it('accepts the same answer in other bytes', async () => {
    const { server, next } = await warmedUp();
    server.alter = (reply) => reply.replace('{"contents"', '{"ttlMs":0,"contents"');
    await expect(next()).resolves.toBeUndefined();
  });
});
