import { createParser } from 'eventsource-parser';
import { Connection, type Response } from './connection.js';
import type { Headers, Message, Wire } from './wire.js';

/** Under the 5 s after which servers commonly close an idle connection, perhaps just as it is reused. */
const REUSE_MS = 3000;

function accepted(response: Response): Response {
  if (response.status < 300) return response;
  throw new Error(`HTTP ${response.status}: ${response.body.toString('utf8', 0, 300)}`);
}

/** Streamable HTTP, with as many connections as there are requests in flight. */
export class HttpWire implements Wire {
  private readonly connections = new Set<Connection>();
  private readonly idle: { connection: Connection; since: number }[] = [];
  private readonly headers: Headers;
  private closed = false;

  constructor(
    private readonly port: number,
    token?: string,
  ) {
    this.headers = {
      host: `127.0.0.1:${port}`,
      accept: 'application/json, text/event-stream',
      ...(token && { authorization: `Bearer ${token}` }),
    };
  }

  preamble(headers: Headers, bytes: number): string {
    return this.head('POST', { ...headers, 'content-type': 'application/json', 'content-length': String(bytes) });
  }

  async send(request: string): Promise<Buffer> {
    const connection = this.take();
    const response = await connection.send(request);
    this.idle.push({ connection, since: Date.now() });
    if (request.includes('"method":"initialize"')) this.joinSession(response.head);
    return accepted(response).body;
  }

  async listen(onMessage: (message: Message) => void, request = this.head('GET', {})): Promise<void> {
    const parser = createParser({ onEvent: ({ data }) => data && onMessage(JSON.parse(data) as Message) });
    accepted(await this.take().send(request, (chunk) => parser.feed(chunk.toString())));
  }

  /** Drops the sockets and sends no DELETE, as most clients do. */
  close(): void {
    this.closed = true;
    for (const connection of this.connections) connection.close();
  }

  private joinSession(head: string): void {
    const sessionId = /\nmcp-session-id: *(\S+)/i.exec(head)?.[1];
    if (sessionId) this.headers['mcp-session-id'] = sessionId;
  }

  private head(verb: string, headers: Headers): string {
    const lines = Object.entries({ ...this.headers, ...headers }).map(([name, value]) => `${name}: ${value}\r\n`);
    return `${verb} /mcp HTTP/1.1\r\n${lines.join('')}\r\n`;
  }

  private take(): Connection {
    if (this.closed) throw new Error('the client is closed');
    for (let spare; (spare = this.idle.pop());) {
      if (spare.connection.open && Date.now() - spare.since < REUSE_MS) return spare.connection;
      spare.connection.close();
      this.connections.delete(spare.connection);
    }
    const connection = new Connection(this.port);
    this.connections.add(connection);
    return connection;
  }
}
