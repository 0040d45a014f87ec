import type { IncomingMessage, ServerResponse } from 'node:http';
import { Code, RpcError } from '../../protocol/errors.js';
import type { Payload } from '../../protocol/lines.js';
import { encodeResponse, type RequestId } from '../../protocol/messages.js';
import { CONGESTION_BYTES } from '../outbox.js';
import type { Reply } from '../reply.js';

const KEEP_ALIVE_MS = 25_000;
// An answer of which the client takes nothing for this long is dropped, with its connection.
const STALL_MS = 30_000;
// Below this, one copy costs less than separate writes.
const COPY_BYTES = 16 * 1024;

export function sendJson(response: ServerResponse, status: number, payload: Payload): void {
  const parts = typeof payload === 'string' ? [payload] : payload;
  let length = 0;
  for (const part of parts) length += typeof part === 'string' ? Buffer.byteLength(part) : part.length;
  response.writeHead(status, ['content-type', 'application/json', 'content-length', String(length)]);
  if (length > COPY_BYTES) response.setTimeout(STALL_MS);
  if (typeof payload === 'string') return void response.end(payload);
  if (length > COPY_BYTES) {
    response.cork();
    for (const part of parts) response.write(part);
    return void response.end();
  }
  const body = Buffer.allocUnsafe(length);
  let at = 0;
  for (const part of parts) at += typeof part === 'string' ? body.write(part, at) : part.copy(body, at);
  response.end(body);
}

/** Turns a request away with an HTTP status and a JSON-RPC error. */
export function refuse(response: ServerResponse, status: number, error: RpcError | string, id?: RequestId): void {
  sendJson(
    response,
    status,
    encodeResponse(id, typeof error === 'string' ? new RpcError(Code.invalidRequest, error) : error),
  );
}

/** Calls `done` with the body as text, or answers 413 as soon as it is plain that it exceeds `limit`. */
export function readBody(
  request: IncomingMessage,
  response: ServerResponse,
  limit: number,
  done: (body: string) => void,
): void {
  let chunks: Buffer[] | undefined = [];
  let size = 0;
  const tooLarge = (): void => {
    chunks = undefined;
    const error = new RpcError(Code.invalidRequest, `The request exceeds ${limit} bytes (limits.requestBody)`);
    const body = encodeResponse(undefined, error);
    response.writeHead(413, { 'content-type': 'application/json', 'content-length': body.length }).write(body);
    // Ending the response may close the socket, and a client that is still sending would see only a broken pipe.
    request.resume().on('end', () => response.end());
  };
  if (Number(request.headers['content-length']) > limit) return tooLarge();
  request.on('data', (chunk: Buffer) => {
    if (chunks && (size += chunk.length) > limit) tooLarge();
    chunks?.push(chunk);
  });
  request.on(
    'end',
    () => chunks && done((chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks)).toString()),
  );
}

/** Answers with plain JSON, unless something must be sent ahead of the response: then it becomes an event stream. */
export class HttpReply implements Reply {
  #streaming = false;

  constructor(private readonly response: ServerResponse) {}

  get congested(): boolean {
    return this.response.writableLength > CONGESTION_BYTES;
  }

  get over(): boolean {
    return this.response.writableEnded || this.response.destroyed;
  }

  whenDrained(listener: () => void): void {
    this.response.once('drain', listener);
  }

  openStream(): void {
    if (this.#streaming) return;
    this.#streaming = true;
    const { response } = this;
    response.writeHead(200, {
      'content-type': 'text/event-stream',
      'cache-control': 'no-cache',
      'x-accel-buffering': 'no',
    });
    const keepAlive = setInterval(() => this.over || this.congested || response.write(':\n\n'), KEEP_ALIVE_MS).unref();
    response.once('close', () => clearInterval(keepAlive));
  }

  send(message: string): void {
    if (this.over) return;
    this.openStream();
    this.response.write(`event: message\ndata: ${message}\n\n`);
  }

  finish(payload: Payload | undefined, status = 200): void {
    if (this.over) return;
    const { response } = this;
    if (payload && !this.#streaming) return sendJson(response, status, payload);
    // A stream can end without a response, which is how a cancelled request must end.
    this.openStream();
    if (this.congested || payload) response.setTimeout(STALL_MS);
    response.cork();
    if (payload) for (const part of ['event: message\ndata: ', payload, '\n\n'].flat()) response.write(part);
    // On Node 24, `end()` drops the chunks of a response that is still corked.
    response.uncork();
    response.end();
  }
}
