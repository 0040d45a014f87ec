import { type IncomingHttpHeaders, STATUS_CODES } from 'node:http';
import { RpcError } from '../../../protocol/errors.js';
import { asNumber, asString } from '../../../protocol/json/json.js';
import { decode, type Response } from '../../../protocol/messages.js';
import { ignore } from '../../../base/waiting.js';
import type { UpstreamFailure } from '../../../protocol/failure.js';
import { eventBody } from './bodies.js';
import type { SentRequest, TransportHost } from '../transport.js';

/** An HTTP response that was read to its end. */
export interface HttpReply {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

export interface HttpAnswer extends Pick<Response, 'id' | 'outcome'> {
  /** The message or batch that holds it. */
  text: Buffer;
}

const LONGEST_RETRY_AFTER_S = 24 * 3600;

export function hasEvents(headers: IncomingHttpHeaders): boolean {
  return /^text\/event-stream/i.test(headers['content-type'] ?? '');
}

/** The wait that a refusal asks for, in milliseconds. `Retry-After` gives seconds or a date. */
export function retryAfter({ status, headers }: Omit<HttpReply, 'body'>): number | undefined {
  const value = headers['retry-after'];
  if (status < 400 || value === undefined) return undefined;
  const seconds = Number.isNaN(Number(value)) ? (Date.parse(value) - Date.now()) / 1000 : Number(value);
  return seconds > 0 ? Math.min(Math.ceil(seconds), LONGEST_RETRY_AFTER_S) * 1000 : undefined;
}

export function answersIn(host: TransportHost, { headers, body }: HttpReply): HttpAnswer[] {
  if (body.length === 0) return [];
  const texts = hasEvents(headers) ? [] : [body];
  if (hasEvents(headers)) {
    const reader = eventBody(host, { event: (_, data) => texts.push(data), end: ignore });
    reader.data(body);
    reader.end();
  }
  return texts.flatMap((text) =>
    [decode(text, host.limits.nesting)].flat().flatMap((each) => (each.kind === 'response' ? { ...each, text } : [])),
  );
}

/** The JSON-RPC response to request `id` in a reply of any status. */
export function answerIn(
  host: TransportHost,
  reply: HttpReply,
  id: number | string | undefined,
): HttpAnswer | undefined {
  if (id === undefined) return undefined;
  // Some servers hand a number back as a string or as `1.0`.
  return answersIn(host, reply).find((answer) => `${asNumber(answer.id) ?? asString(answer.id)}` === `${id}`);
}

/** The JSON-RPC error in a reply, whatever its id: a server that refuses a request unread does not know the id. */
export function errorIn(host: TransportHost, reply: HttpReply): RpcError | undefined {
  return answersIn(host, reply)
    .map(({ outcome }) => outcome)
    .find((outcome) => outcome instanceof RpcError);
}

/** Settles request `id` with the answer in `reply`, or fails it with the reply's status. */
export function settle(host: TransportHost, reply: HttpReply, { id, method }: SentRequest): void {
  const { status, body } = reply;
  const answer = answerIn(host, reply, id);
  // The proxy must still learn that it has to log in or to wait. A tool's 401 may be about something else.
  const denied = isHandshake(method) ? status === 401 || status === 403 : status === 401 && method !== 'tools/call';
  const statusMatters = answer?.outcome instanceof RpcError && (denied || retryAfter(reply) !== undefined);
  if (answer && !statusMatters) host.receive(answer.text, id);
  // A modern server sends protocol errors with 400 or 404, also without an id.
  else if (!answer && body.length > 0 && (status === 400 || status === 404)) host.receive(body, id);
  if (!host.isPending(id)) return;
  host.fail(id, statusFailure(host, reply, isHandshake(method) ? undefined : errorIn(host, reply)));
}

export function isHandshake(method: string): boolean {
  return method === 'initialize' || method === 'server/discover';
}

/** The body is left out: it may be a page of HTML, or echo a credential. A client is given `answer`, if there is one. */
export function statusFailure(host: TransportHost, reply: HttpReply, answer?: RpcError): UpstreamFailure {
  const { status } = reply;
  const problem = `answered HTTP ${status} ${STATUS_CODES[status] ?? ''}`.trim();
  const options = { status, answer, retryAfter: retryAfter(reply) };
  const denied = status === 401 || status === 403;
  if (denied) return host.failure('unauthorized', problem, { ...options, remedy: 'Check its credentials' });
  const remedy = status >= 300 && status < 400 ? 'Put the new address in "url"' : undefined;
  return host.failure('http', status < 300 ? `${problem} without a JSON-RPC response` : problem, {
    ...options,
    remedy,
  });
}
