import type { IncomingHttpHeaders } from 'node:http';
import { encodeHeaderValue, targetOf } from '../../protocol/mirrored-headers.js';
import { TransientMap } from '../../protocol/transient-map.js';
import { MODERN } from '../../protocol/vocabulary.js';
import { backoff, ignore, STEADY_MS, within } from '../../protocol/waiting.js';
import type { UpstreamFailure } from '../failure.js';
import { carriesMessage, disownsSession, eventBody, isEventStream, statusFailure, wholeBody } from './http-bodies.js';
import type { BodyReader, Exchange, HttpClient, HttpRequest, ResponseHandler } from './http-client.js';
import type { Outgoing, Transport, TransportHost } from './transport.js';

// Some servers send the stream's headers only with its first event.
const LISTEN_WAIT_MS = 1000;
const GOODBYE_WAIT_MS = 1000;
const DEFAULT_RESUME_MS = 1000;

/** Where a legacy server that closed a request's stream early wants it picked up. */
interface ResumePoint {
  lastEventId?: string;
  delay: number;
}

export class StreamableHttpTransport implements Transport {
  readonly streamPerRequest = true;
  session: string | undefined;
  readonly #exchanges = new TransientMap<number, Exchange>();
  #revision: string | undefined;
  #closed = false;

  constructor(
    private readonly url: URL,
    private readonly client: HttpClient,
    private readonly host: TransportHost,
  ) {}

  speak(revision: string | undefined): void {
    this.#revision = revision;
  }

  send({ text, request }: Outgoing, delivered: () => void = ignore): void {
    const post = this.#request('POST', 'application/json, text/event-stream');
    post.body = text;
    post.headers['content-type'] = 'application/json';
    if (!request) {
      this.client.exchange(post, { start: () => ({ data: ignore, end: delivered }), fail: delivered });
      return;
    }
    if (this.#revision === MODERN) {
      const target = targetOf(request.method, request.params);
      post.headers['mcp-method'] = request.method;
      if (target !== undefined) post.headers['mcp-name'] = encodeHeaderValue(target);
      Object.assign(post.headers, request.headers);
    }
    this.#await(request.id, post, { delay: DEFAULT_RESUME_MS }, request.method === 'initialize');
  }

  abandon(id: number): void {
    this.#exchanges.get(id)?.abort();
    this.#exchanges.delete(id);
  }

  async listen(): Promise<void> {
    this.host.channel(false);
    await within(LISTEN_WAIT_MS, new Promise<void>((settled) => this.#listen(0, false, settled)));
  }

  async close(): Promise<void> {
    this.#closed = true;
    if (this.session) {
      const goodbye = new Promise((end) => {
        const handler: ResponseHandler = { start: () => ({ data: ignore, end: () => end(undefined) }), fail: end };
        this.client.exchange(this.#request('DELETE', '*/*'), handler);
      });
      await within(GOODBYE_WAIT_MS, goodbye);
    }
    await this.client.close();
  }

  #request(method: HttpRequest['method'], accept: string): HttpRequest {
    const headers: Record<string, string> = { accept };
    if (this.#revision) headers['mcp-protocol-version'] = this.#revision;
    if (this.session) headers['mcp-session-id'] = this.session;
    return { url: this.url, method, headers };
  }

  /** Runs an exchange that should bring the answer to request `id`. */
  #await(id: number, request: HttpRequest, resume: ResumePoint, opensSession = false): void {
    const resumed = request.method === 'GET';
    const fail = (failure: UpstreamFailure): void => {
      this.#exchanges.delete(id);
      // The connection is given up first, so that a retry gets a new one.
      if (failure.kind === 'unavailable' || failure.kind === 'expired') this.host.endAfterAnswers(failure);
      this.host.fail(id, resumed ? this.host.failure('lost', failure.detail) : failure);
    };
    const start = (status: number, headers: IncomingHttpHeaders): BodyReader => {
      if (opensSession) this.session = headers['mcp-session-id']?.toString();
      if (isEventStream(status, headers)) return this.#answerStream(id, resume);
      return wholeBody(this.host, (body) => {
        this.#exchanges.delete(id);
        if (this.#forgotSession(status, body)) return fail(this.#expired());
        // A modern server sends protocol errors with 400 or 404; other error bodies are not the protocol's.
        if (body.length > 0 && (status === 200 || status === 400 || status === 404)) this.host.receive(body, id);
        if (this.host.isPending(id)) fail(statusFailure(this.host, status));
      });
    };
    const exchange = this.client.exchange(request, { start, fail });
    if (this.host.isPending(id)) this.#exchanges.set(id, exchange);
  }

  #answerStream(id: number, resume: ResumePoint): BodyReader {
    return eventBody(this.host, {
      event: (event) => {
        resume.lastEventId = event.id ?? resume.lastEventId;
        if (carriesMessage(event)) this.host.receive(event.data, id);
      },
      retry: (ms) => (resume.delay = ms),
      end: () => {
        this.#exchanges.delete(id);
        if (!this.host.isPending(id)) return;
        const { lastEventId } = resume;
        if (!lastEventId || this.#revision === MODERN) {
          return this.host.fail(id, this.host.failure('lost', 'the stream ended before the answer'));
        }
        const get = this.#request('GET', 'text/event-stream');
        get.headers['last-event-id'] = lastEventId;
        setTimeout(() => {
          if (this.host.isPending(id)) this.#await(id, get, resume);
        }, resume.delay).unref();
      },
    });
  }

  /** Keeps the legacy notification stream open for as long as the session lasts. */
  #listen(failures: number, everOpened: boolean, settled: () => void = ignore): void {
    if (this.#closed) return;
    const startedAt = Date.now();
    const again = (): void => {
      settled();
      this.host.channel(false);
      const next = Date.now() - startedAt > STEADY_MS ? 0 : failures + 1;
      setTimeout(() => this.#listen(next, everOpened), backoff(next)).unref();
    };
    this.client.exchange(this.#request('GET', 'text/event-stream'), {
      start: (status, headers) => {
        if (!isEventStream(status, headers)) {
          return wholeBody(this.host, (body) => {
            if (everOpened && this.#forgotSession(status, body)) this.host.endAfterAnswers(this.#expired());
            else if (everOpened || status >= 500 || status === 429) again();
            else settled();
          });
        }
        everOpened = true;
        this.host.channel(true);
        settled();
        return eventBody(this.host, {
          event: (event) => {
            if (carriesMessage(event)) this.host.receive(event.data);
          },
          end: again,
        });
      },
      fail: (failure) => (failure.kind === 'unavailable' ? this.host.endAfterAnswers(failure) : again()),
    });
  }

  #forgotSession(status: number, body: Buffer): boolean {
    return this.session !== undefined && disownsSession(status, body);
  }

  #expired(): UpstreamFailure {
    return this.host.failure('expired', 'the session expired');
  }
}
