// The upstream of every row, and over HTTP also the bare `node:http` limit. Its one argument is `UpstreamOptions` as JSON.
import { randomUUID } from 'node:crypto';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createInterface } from 'node:readline';
import { Responder, type Incoming, type Subscriber, type UpstreamOptions } from './responder.js';

const options = JSON.parse(process.argv[2]!) as UpstreamOptions;
const responder = new Responder(options);
const EVENT_STREAM = { 'content-type': 'text/event-stream' };

function serveStdio(): void {
  const { stdin, stdout } = process;
  const write = (...parts: (string | Buffer)[]): void => {
    // One system call for all the replies to one chunk of requests.
    stdout.cork();
    for (const part of parts) stdout.write(part);
    process.nextTick(() => stdout.uncork());
  };
  const notify = (message: string): void => write(`${message}\n`);
  const session: Subscriber = { uris: new Set(), notify };
  responder.subscribers.set(session, session);
  createInterface({ input: stdin })
    .on('close', () => process.exit())
    .on('line', (line) => {
      const message = JSON.parse(line) as Incoming;
      if (message.method === 'subscriptions/listen') responder.listen(message.id, message, notify);
      else if (message.method === 'notifications/cancelled') responder.subscribers.delete(message.params.requestId);
      else if (message.id !== undefined) responder.answer(message, session, (head, rest) => write(head, rest, '\n'));
    });
}

function openStream(response: ServerResponse): Subscriber['notify'] {
  response.writeHead(200, EVENT_STREAM).flushHeaders();
  return (message) => response.write(`data: ${message}\n\n`);
}

function post(message: Incoming, session: Subscriber | undefined, response: ServerResponse): void {
  if (message.id === undefined) return void response.writeHead(202).end();
  if (message.method === 'subscriptions/listen') {
    response.on('close', () => responder.subscribers.delete(response));
    return responder.listen(response, message, openStream(response));
  }
  if (message.method === 'initialize') {
    const sessionId = randomUUID();
    responder.subscribers.set(sessionId, { uris: new Set(), notify: () => {} });
    response.setHeader('mcp-session-id', sessionId);
  }
  responder.answer(message, session, (head, rest) => {
    if (options.sse) {
      response.writeHead(200, EVENT_STREAM).end(`event: message\ndata: ${head}${rest.toString()}\n\n`);
    } else {
      response.writeHead(200, { 'content-type': 'application/json', 'content-length': head.length + rest.length });
      response.write(head);
      response.end(rest);
    }
  });
}

function serveHttp(request: IncomingMessage, response: ServerResponse): void {
  const session = responder.subscribers.get(request.headers['mcp-session-id']);
  if (request.method === 'POST') {
    let body = '';
    request.setEncoding('utf8');
    request.on('data', (chunk: string) => (body += chunk));
    request.on('end', () => post(JSON.parse(body) as Incoming, session, response));
  } else if (request.method === 'GET' && session) {
    session.notify = openStream(response);
  } else {
    response.writeHead(405).end();
  }
}

if (options.port) createServer({ keepAliveTimeout: 600_000 }, serveHttp).listen(options.port, '127.0.0.1');
else serveStdio();
