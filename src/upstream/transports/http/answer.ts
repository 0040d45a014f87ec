import type { IncomingHttpHeaders } from 'node:http';
import type { EventSourceMessage } from 'eventsource-parser';
import { Code, RpcError } from '../../../protocol/errors.js';
import type { UpstreamFailure } from '../../../protocol/failure.js';
import { asNumber } from '../../../protocol/json/json.js';
import { methodOf } from '../../../protocol/methods.js';
import { LONGEST_TIMER_MS } from '../../../base/waiting.js';
import type { EventHandler } from './bodies.js';
import type { Exchange, HttpRequest, ResponseHandler } from './exchange.js';
import type { NotificationStream, SessionLink } from './notifications.js';
import {
  answerIn,
  answersIn,
  errorIn,
  isHandshake,
  type HttpReply,
  retryAfter,
  settle,
  statusFailure,
} from './replies.js';
import { sessionExpired } from './session.js';
import { isTransientStatus } from '../../retrying.js';
import type { SentRequest } from '../transport.js';

const DEFAULT_RESUME_MS = 1000;
const RESUME_ATTEMPTS = 3;
const LONGEST_RESUME_WAIT_MS = 60_000;
/** The codes with which servers refuse a session in a successful response. */
const SESSION_CODES: readonly number[] = [-32000, -32001, Code.invalidRequest];
const LONGEST_SESSION_ERROR = 512;
const ERROR_KEY = Buffer.from('"error"');

export interface AnswerLink extends SessionLink {
  readonly notifications: NotificationStream;
  /** A successful response to `request` has named a session. */
  named(session: string, request: HttpRequest): void;
  /** Nothing is open any more for request `id`. */
  finished(id: number): void;
}

/** Gets the answer to one request over Streamable HTTP: from its POST, and from the GETs that resume its stream. */
export class AnswerReceiver implements ResponseHandler, EventHandler {
  #exchange: Exchange | undefined;
  #resumption: NodeJS.Timeout | undefined;
  #lastEventId: string | undefined;
  #delay = DEFAULT_RESUME_MS;
  #failures = 0;
  #status = 0;
  /** An error has come, and waits for the session to be checked. */
  #held = false;

  constructor(
    private readonly link: AnswerLink,
    private readonly sent: SentRequest,
    private readonly post: HttpRequest,
  ) {}

  get #resumed(): boolean {
    return this.#resumption !== undefined;
  }

  start(): void {
    this.#exchange = this.link.client.exchange(this.post, this);
  }

  abort(): void {
    clearTimeout(this.#resumption);
    this.#exchange?.abort();
    this.link.finished(this.sent.id);
  }

  head(status: number, headers: IncomingHttpHeaders): void {
    this.#status = status;
    const session = headers['mcp-session-id'];
    if (session && status < 300) this.link.named(session.toString(), this.post);
  }

  stream(): EventHandler {
    this.#failures = 0;
    return this;
  }

  event({ id, event }: EventSourceMessage): void {
    this.#lastEventId = id ?? this.#lastEventId;
    if (event !== 'endpoint' || !isHandshake(this.sent.method)) return;
    throw this.link.host.failure('http', 'it answered in the manner of HTTP+SSE', { status: this.#status });
  }

  message(data: Buffer): void {
    const suspect = data.length <= LONGEST_SESSION_ERROR && data.includes(ERROR_KEY);
    if (suspect && this.#holdsSessionError(data)) return;
    this.link.host.receive(data, this.sent.id);
  }

  retry(ms: number): void {
    this.#delay = Math.min(ms, LONGEST_TIMER_MS);
  }

  end(cut?: UpstreamFailure): void {
    const { link, sent } = this;
    if (this.#held || !link.host.isPending(sent.id)) return link.finished(sent.id);
    // A listen stream that ends must be reported at once, since the cache relies on it.
    if (this.#lastEventId && sent.method !== 'subscriptions/listen') return this.#resume(this.#delay);
    if (cut) return this.fail(cut);
    this.#awaitElsewhere(link.host.failure('lost', 'the stream ended before the answer'));
  }

  reply(reply: HttpReply): void {
    const { link, sent } = this;
    const { status, body } = reply;
    if (status >= 300) return void this.#refused(reply);
    const acknowledged = body.length === 0 || (status === 202 && !answerIn(link.host, reply, sent.id));
    if (!acknowledged) this.message(body);
    if (this.#held || !link.host.isPending(sent.id)) return link.finished(sent.id);
    const failure = statusFailure(link.host, reply, errorIn(link.host, reply));
    if (acknowledged && !errorIn(link.host, reply)) this.#awaitElsewhere(failure);
    else this.#giveUp(failure);
  }

  fail(failure: UpstreamFailure, denial?: HttpReply): void {
    if (denial) void this.#refused(denial, failure);
    else if (failure.kind === 'bad-answer' || !this.#resumeAgain()) this.#giveUp(failure);
  }

  #holdsSessionError(body: Buffer): boolean {
    const { link, sent } = this;
    const reply = { status: 200, headers: {}, body };
    const [answer] = link.session === undefined ? [] : answersIn(link.host, reply);
    const error = (asNumber(answer?.id) ?? sent.id) === sent.id && answer?.outcome;
    if (!(error instanceof RpcError) || error.code === Code.methodNotFound) return false;
    // No ping deserves an error, so the watchdog's finds the sessions that are refused with other codes.
    if (!SESSION_CODES.includes(error.code) && sent.method !== 'ping') return false;
    this.#held = true;
    void link.judge(reply, sent).then((session) => {
      if (session !== 'alive' && methodOf(sent.method).retry) return this.#giveUp(this.#lostSession());
      link.host.receive(body, sent.id);
      if (link.host.isPending(sent.id)) this.#giveUp(statusFailure(link.host, reply, error));
    });
    return true;
  }

  /** `failure` stands for a `reply` that credentials have already judged. */
  async #refused(reply: HttpReply, failure?: UpstreamFailure): Promise<void> {
    const { link, sent } = this;
    const session = await link.judge(reply, sent);
    if (session === 'forgotten') return this.#giveUp(sessionExpired(link.host));
    if (session === 'ended' && methodOf(sent.method).retry) return this.#giveUp(this.#lostSession());
    if (failure) return this.#giveUp(failure);
    // An error on resuming a stream says nothing of the request, which may still be running.
    if (this.#resumed && !answerIn(link.host, reply, sent.id)) {
      const again = session === 'alive' && isTransientStatus(reply.status) && this.#resumeAgain(retryAfter(reply));
      if (!again) this.#giveUp(statusFailure(link.host, reply));
      return;
    }
    link.finished(sent.id);
    settle(link.host, reply, sent);
  }

  #lostSession(): UpstreamFailure {
    return sessionExpired(this.link.host).withKind('lost');
  }

  /** Returns whether a resumption that has failed is tried once more. */
  #resumeAgain(asked = 0): boolean {
    if (!this.#resumed || ++this.#failures >= RESUME_ATTEMPTS || asked > LONGEST_RESUME_WAIT_MS) return false;
    this.#resume(Math.max(asked, this.#delay));
    return true;
  }

  #resume(delay: number): void {
    const { link, sent } = this;
    if (!link.host.isPending(sent.id)) return link.finished(sent.id);
    // Not unreferenced: a command that waits for this answer has nothing else to keep it running.
    this.#resumption = setTimeout(() => {
      if (link.host.isPending(sent.id)) this.#exchange = link.client.exchange(link.get(this.#lastEventId), this);
      else link.finished(sent.id);
    }, delay);
  }

  #awaitElsewhere(failure: UpstreamFailure): void {
    const { link, sent } = this;
    link.finished(sent.id);
    link.notifications.expectAnswer(sent.id, this.#status === 202, this.#resumed ? failure.withKind('lost') : failure);
  }

  #giveUp(failure: UpstreamFailure): void {
    const { link, sent } = this;
    link.finished(sent.id);
    // The connection is ended first, so that a retry gets a new one.
    if (failure.kind === 'unavailable') link.host.endAfterAnswers(failure);
    link.host.fail(sent.id, this.#resumed ? failure.withKind('lost') : failure);
  }
}
