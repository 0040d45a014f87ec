import type { IncomingHttpHeaders } from 'node:http';
import type { Dispatcher } from 'undici';
import { messageOf } from '../../../protocol/errors.js';
import { type Payload, payloadBytes } from '../../../protocol/json/payload.js';
import { Timer } from '../../../base/timer.js';
import { ignore } from '../../../base/waiting.js';
import { UpstreamFailure } from '../../../protocol/failure.js';
import type { OAuthCredentials } from '../../oauth/credentials.js';
import { type BodyReader, eventBody, type EventHandler, wholeBody } from './bodies.js';
import { Cookies } from './cookies.js';
import { decompressing } from './encodings.js';
import { answerIn, errorIn, hasEvents, isHandshake, type HttpReply, retryAfter } from './replies.js';
import { redirectTarget, unreachable } from './routes.js';
import type { SentRequest, TransportHost } from '../transport.js';

export interface HttpRequest {
  url: URL;
  method: 'GET' | 'POST' | 'DELETE';
  headers: Record<string, string>;
  body?: Payload;
  /** The request in `body`. */
  sent?: SentRequest;
  /** It only tests a session, so a 401 or 403 is its result and says nothing of the token. */
  probe?: boolean;
}

export interface ResponseHandler {
  head?(status: number, headers: IncomingHttpHeaders): void;
  /** Takes a successful event stream, also its being cut. Any other response is read to its end and goes to `reply`. */
  stream?(): EventHandler;
  reply(reply: HttpReply): void;
  /** `denial` is the 401 or 403 that credentials could not mend, without its body. */
  fail(failure: UpstreamFailure, denial?: HttpReply): void;
}

/** The operator's login, or a caller's. */
export type Credentials = Pick<OAuthCredentials, 'authorization' | 'renew' | 'refusal'>;

export interface ExchangeContext {
  readonly agent: Dispatcher;
  readonly headers: Record<string, string>;
  readonly credentials: Credentials | undefined;
  readonly host: TransportHost;
  cookies: Cookies | undefined;
  /** When the wait ends that the latest response asked for. */
  retryAt: number;
}

const MAX_REDIRECTS = 5;
/** An error or an acknowledgement that stays silent this long is taken as complete. */
const BODY_WAIT_MS = 2000;

/** One request and its response, on undici's lowest interface: its streams cost more than the rest of a relayed call. */
export class Exchange implements Dispatcher.DispatchHandler {
  #controller: Dispatcher.DispatchController | undefined;
  #reader: BodyReader | undefined;
  #decompressor: BodyReader | undefined;
  #silence: Timer | undefined;
  #cut: UpstreamFailure | undefined;
  #retry: (() => Promise<void> | void) | undefined;
  #authorization: string | undefined;
  #denial: HttpReply | undefined;
  #url: URL;
  #redirects = 0;
  #renewed = false;
  #done = false;

  constructor(
    private readonly context: ExchangeContext,
    private readonly request: HttpRequest,
    private readonly handler: ResponseHandler,
  ) {
    this.#url = request.url;
  }

  /** Ends the exchange without telling its handler. */
  abort(): void {
    if (this.#done) return;
    this.#done = true;
    this.#controller?.abort(new Error('abandoned'));
  }

  start(): void {
    const authorization = this.context.credentials?.authorization();
    if (!(authorization instanceof Promise)) return this.#dispatch(authorization);
    authorization.then((value) => this.#dispatch(value)).catch((error: unknown) => this.#authFailed(error));
  }

  #dispatch(authorization: string | undefined): void {
    if (this.#done) return;
    const { method, body: payload } = this.request;
    const body = typeof payload === 'object' ? payloadBytes(payload) : payload;
    const headers = Object.assign({}, this.context.headers, this.request.headers);
    if (authorization) headers.authorization = authorization;
    const cookie = this.context.cookies?.header(this.#url);
    if (cookie) headers.cookie = cookie;
    this.#authorization = authorization;
    this.#controller = this.#retry = this.#reader = this.#decompressor = this.#silence = undefined;
    this.#cut = this.#denial = undefined;
    const { origin, pathname, search } = this.#url;
    this.context.agent.dispatch({ origin, path: pathname + search, method, headers, body }, this);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#done) controller.abort(new Error('abandoned'));
  }

  onResponseStart(controller: Dispatcher.DispatchController, status: number, headers: IncomingHttpHeaders): void {
    if (status < 200) return;
    const { context } = this;
    const { 'set-cookie': cookies, 'content-encoding': encoding } = headers;
    if (cookies) (context.cookies ??= new Cookies(context.headers.cookie)).store(this.#url, cookies);
    context.retryAt = status < 400 ? 0 : Date.now() + (retryAfter({ status, headers }) ?? 0);
    if (status >= 300) this.#planRetry(status, headers);
    if (!this.#retry) this.#reader = this.#readerFor(status, headers);
    if (status >= 300 || !this.handler.stream) {
      this.#silence = new Timer(BODY_WAIT_MS, () => controller.abort(new BodyStalled()));
    }
    if (!encoding || !this.#reader) return;
    const plain: BodyReader = { data: (chunk) => this.#done || this.#reader?.data(chunk), end: () => this.#finish() };
    this.#decompressor = decompressing(String(encoding), plain, (error) => this.#unreadable(error));
  }

  onResponseData(_: Dispatcher.DispatchController, chunk: Buffer): void {
    this.#silence?.restart();
    try {
      (this.#decompressor ?? this.#reader)?.data(chunk);
    } catch (error) {
      this.#unreadable(error);
    }
  }

  onResponseEnd(): void {
    this.#silence?.clear();
    if (this.#decompressor) this.#decompressor.end();
    else this.#finish();
  }

  onResponseError(_: Dispatcher.DispatchController, error: Error): void {
    const { host } = this.context;
    // The error's code cannot tell: a TLS or routing error may also come after the request has left.
    if (!this.#controller) return this.#fail(unreachable(host, this.#url, error));
    if (!this.#done && !(error instanceof BodyStalled)) {
      const summary = 'the connection was cut';
      this.#cut = host.failure('lost', `${summary} (${messageOf(error)})`, { summary });
      if (!this.#reader && !this.#retry) this.#fail(this.#cut);
    }
    this.onResponseEnd();
  }

  #planRetry(status: number, headers: IncomingHttpHeaders): void {
    const { method, sent, probe } = this.request;
    const { credentials } = this.context;
    const target = redirectTarget(this.#url, method, status, headers.location);
    if (target && this.#redirects++ < MAX_REDIRECTS) this.#retry = () => void (this.#url = target);
    if ((status !== 401 && status !== 403) || !credentials || probe) return;
    const challenge = headers['www-authenticate']?.toString();
    this.#denial = { status, headers, body: Buffer.alloc(0) };
    if (status === 401 && !this.#renewed) {
      this.#renewed = true;
      const renew = (): Promise<void> => credentials.renew(this.#authorization, challenge);
      this.#retry = renew;
      if (!challenge && sent && !isHandshake(sent.method)) this.#reader = this.#unlessAnswered(sent, headers, renew);
    } else {
      const refusal = credentials.refusal(status, challenge);
      if (refusal) this.#retry = () => Promise.reject(refusal);
    }
  }

  #readerFor(status: number, headers: IncomingHttpHeaders): BodyReader {
    const { context, handler } = this;
    handler.head?.(status, headers);
    // The SDKs read the response to a GET as events, whatever type it claims.
    const streams =
      hasEvents(headers) || (this.request.method === 'GET' && !/json/i.test(headers['content-type'] ?? ''));
    if (handler.stream && status < 300 && streams) return eventBody(context.host, handler.stream());
    return wholeBody(context.host, (body, cut) => {
      const reply = { status, headers, body };
      if (cut && status < 300 && !answerIn(context.host, reply, this.request.sent?.id)) handler.fail(cut);
      else handler.reply(reply);
    });
  }

  /**
   * A 401 without a challenge may be a tool's own error, or come from a server that has no OAuth.
   * A token is renewed all the same, for the next request.
   */
  #unlessAnswered(sent: SentRequest, headers: IncomingHttpHeaders, renew: () => Promise<void>): BodyReader {
    const { host } = this.context;
    return wholeBody(host, (body) => {
      const reply = { status: 401, headers, body };
      const mayHaveRun = sent.method === 'tools/call' && answerIn(host, reply, sent.id);
      if (!mayHaveRun && (this.#authorization || !errorIn(host, reply))) return;
      this.#retry = undefined;
      this.#reader = this.#readerFor(401, headers);
      this.#reader.data(body);
      renew().catch(ignore);
    });
  }

  #finish(): void {
    if (this.#done) return;
    // The body may cancel the retry: see `#unlessAnswered`.
    if (this.#retry) this.#reader?.end();
    if (this.#retry) {
      Promise.resolve(this.#retry()).then(
        () => this.start(),
        (error: unknown) => this.#authFailed(error),
      );
      return;
    }
    this.#done = true;
    try {
      this.#reader?.end(this.#cut);
    } catch (error) {
      this.handler.fail(this.#bodyFailure(error));
    }
  }

  #unreadable(error: unknown): void {
    this.#fail(this.#bodyFailure(error));
    this.#controller?.abort(new Error('unreadable'));
  }

  #bodyFailure(error: unknown): UpstreamFailure {
    if (error instanceof UpstreamFailure) return error;
    const summary = 'the answer could not be read';
    return this.#cut ?? this.context.host.failure('bad-answer', `${summary} (${messageOf(error)})`, { summary });
  }

  #authFailed(error: unknown): void {
    const { host } = this.context;
    const summary = 'its token could not be renewed';
    this.#fail(error instanceof UpstreamFailure ? error : host.failure('unauthorized', messageOf(error), { summary }));
  }

  #fail(failure: UpstreamFailure): void {
    if (this.#done) return;
    this.#done = true;
    this.handler.fail(failure, this.#denial);
  }
}

class BodyStalled extends Error {}
