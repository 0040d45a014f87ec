import type { Payload } from '../../../protocol/json/payload.js';
import { targetOf } from '../../../protocol/methods.js';
import { encodeHeaderValue } from '../../../protocol/mirrored-headers.js';
import { TransientMap } from '../../../base/transient-map.js';
import { eraOf } from '../../../protocol/vocabulary.js';
import { ignore } from '../../../base/waiting.js';
import { type AnswerLink, AnswerReceiver } from './answer.js';
import type { HttpClient } from './client.js';
import { deliver } from './delivery.js';
import type { HttpRequest } from './exchange.js';
import { LingeringStreams } from './lingering.js';
import { NotificationStream } from './notifications.js';
import type { HttpReply } from './replies.js';
import { SessionCheck, sessionExpired, type SessionState } from './session.js';
import type { SentRequest, Transport, TransportHost } from '../transport.js';

const DELETE_WAIT_MS = 1000;

export class StreamableHttpTransport implements Transport, AnswerLink {
  readonly streamPerRequest = true;
  readonly notifications: NotificationStream = new NotificationStream(this);
  session: string | undefined;
  readonly #receivers = new TransientMap<number, AnswerReceiver>();
  readonly #lingering = new LingeringStreams((id) => this.abandon(id));
  readonly #check: SessionCheck;

  constructor(
    private readonly url: URL,
    readonly client: HttpClient,
    readonly host: TransportHost,
  ) {
    this.#check = new SessionCheck(client);
  }

  get retryAt(): number {
    return this.client.retryAt;
  }

  send(text: Payload, request?: SentRequest, delivered: () => void = ignore): void {
    if (request?.method === 'initialize') {
      this.session = undefined;
      this.#check.initialize = request;
    }
    const post = this.#post();
    post.body = text;
    post.sent = request;
    if (!request) return deliver(this.client, post, delivered);
    if (eraOf(this.host.revision) === 'modern') {
      const target = targetOf(request.method, request.params);
      post.headers['mcp-method'] = request.method;
      if (target !== undefined) post.headers['mcp-name'] = encodeHeaderValue(target);
      Object.assign(post.headers, request.headers);
    }
    const receiver = new AnswerReceiver(this, request, post);
    this.#receivers.set(request.id, receiver);
    receiver.start();
  }

  answered(id: number): void {
    if (this.#receivers.has(id)) this.#lingering.add(id);
    else this.notifications.answered(id);
  }

  abandon(id: number): void {
    this.#receivers.get(id)?.abort();
    this.notifications.forget(id);
  }

  finished(id: number): void {
    this.#receivers.delete(id);
    this.#lingering.delete(id);
  }

  listen(): Promise<void> {
    return this.notifications.open();
  }

  async close(): Promise<void> {
    // The peer first fails its requests with the cause.
    await Promise.resolve();
    this.notifications.stop();
    for (const id of [...this.#receivers.keys()]) this.abandon(id);
    if (this.session) await this.client.fetchWithin(DELETE_WAIT_MS, { ...this.#request('DELETE', '*/*'), probe: true });
    await this.client.close();
  }

  /** As in the SDK, a server may also name its session late, or rename it. */
  named(session: string, { headers }: HttpRequest): void {
    const isLegacy = eraOf(headers['mcp-protocol-version']) === 'legacy';
    if (isLegacy && session !== headers['mcp-session-id']) this.session = session;
  }

  get(lastEventId: string | undefined): HttpRequest {
    const get = this.#request('GET', 'text/event-stream');
    if (lastEventId) get.headers['last-event-id'] = lastEventId;
    return get;
  }

  async judge(refused: HttpReply, sent?: SentRequest): Promise<SessionState> {
    const state = this.session === undefined ? 'alive' : await this.#check.judge(this.#post(), refused, sent);
    if (state === 'alive') return state;
    // The connection is ended before any request fails, so that a retry gets a new one.
    this.host.endAfterAnswers(sessionExpired(this.host));
    this.notifications.stop();
    return state;
  }

  #request(method: HttpRequest['method'], accept: string): HttpRequest {
    const headers: Record<string, string> = { accept };
    if (this.host.revision) headers['mcp-protocol-version'] = this.host.revision;
    if (this.session) headers['mcp-session-id'] = this.session;
    return { url: this.url, method, headers, body: undefined, sent: undefined };
  }

  #post(): HttpRequest {
    const post = this.#request('POST', 'application/json, text/event-stream');
    post.headers['content-type'] = 'application/json';
    return post;
  }
}
