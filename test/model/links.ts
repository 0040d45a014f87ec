// How a client's messages reach its proxy. Neither way leaves this process.
import { request } from 'node:http';
import * as stream from 'node:stream';
import { MODERN_VERSION } from '../support/index.js';
import { onLine } from '../support/lines.js';
import type { ModelProxy } from './proxy.js';

export interface Link {
  send(message: any): void;
  cancel(id: number): void;
  close(): void;
}

type Receive = (message: any) => void;

const encode = (message: object) => JSON.stringify({ jsonrpc: '2.0', ...message });
const cancellation = (requestId: number) => ({ method: 'notifications/cancelled', params: { requestId } });

export function stdioLink(proxy: ModelProxy, receive: Receive): Link {
  const [input, output] = [new stream.PassThrough(), new stream.PassThrough()];
  void proxy.host.serveStreams(input, output);
  onLine(output as any, (line) => receive(JSON.parse(line)));
  const send = (message: object) => proxy.deliver(() => input.write(`${encode(message)}\n`));
  return { send, cancel: (id) => send(cancellation(id)), close() {} };
}

/** A modern client gives its `id` in `Mcp-Federate-Client`. A legacy one has a session instead. */
export function httpLink(proxy: ModelProxy, receive: Receive, token: string, id: string | undefined): Link {
  const headers: Record<string, string> = {
    host: 'localhost',
    authorization: `Bearer ${token}`,
    'content-type': 'application/json',
    ...(id && { 'mcp-federate-client': id, 'mcp-protocol-version': MODERN_VERSION }),
  };
  const sockets = new Map<unknown, stream.Duplex>();

  function exchange(method: string, message?: any) {
    const [ours, theirs] = (stream as any).duplexPair();
    if (message?.method) sockets.set(message.id, theirs);
    proxy.httpServer!.emit('connection', Object.assign(theirs, { setTimeout() {} }));
    const name = message?.params?.uri ?? message?.params?.name;
    const mirrored = id && { 'mcp-method': message.method, ...(name && { 'mcp-name': name }) };
    const options = { method, path: '/mcp', headers: { ...headers, ...mirrored }, createConnection: () => ours };
    request(options, (response) => {
      const session = response.headers['mcp-session-id'];
      if (session) headers['mcp-session-id'] = session as string;
      response.on('error', () => {});
      if (response.headers['content-type'] === 'application/json') {
        void response.toArray().then((chunks) => receive(JSON.parse(chunks.join(''))));
      } else onLine(response as any, (line) => line.startsWith('data: ') && receive(JSON.parse(line.slice(6))));
    })
      .on('error', () => {})
      .end(message && encode(message));
  }

  return {
    send(message) {
      if (message.method === 'notifications/initialized') exchange('GET');
      exchange('POST', message);
    },
    cancel: (requestId) => (id ? sockets.get(requestId)!.destroy() : exchange('POST', cancellation(requestId))),
    close: () => (id ? sockets.forEach((socket) => socket.destroy()) : exchange('DELETE')),
  };
}
