import { TransientMap } from '../../../base/transient-map.js';
import type { Payload } from '../../../protocol/json/payload.js';
import { Timer } from '../../../base/timer.js';
import { ignore, within } from '../../../base/waiting.js';
import type { EventHandler } from './bodies.js';
import type { HttpClient } from './client.js';
import { deliver } from './delivery.js';
import type { HttpRequest } from './exchange.js';
import { answerIn, hasEvents, type HttpReply, settle, statusFailure } from './replies.js';
import { SessionCheck, sessionExpired } from './session.js';
import type { SentRequest, Transport, TransportHost } from '../transport.js';

const POSTS_WAIT_MS = 5000;
/** A Streamable HTTP server may also open a stream, but never names an endpoint on it. */
const GUESS_WAIT_MS = 5000;
const NO_ENDPOINT = 'it sent no "endpoint" event';

/** The HTTP+SSE transport of 2024-11-05: one stream brings everything, and names the address to post to. */
export class HttpSseTransport implements Transport {
  readonly streamPerRequest = false;
  /** The first message opens the stream. */
  #endpoint: Promise<URL> | undefined;
  /** Requests whose POST is still to be answered, or its session checked. */
  readonly #posts = new TransientMap<number, Promise<unknown>>();
  readonly #check: SessionCheck;
  #guessing: Timer | undefined;

  constructor(
    private readonly url: URL,
    private readonly client: HttpClient,
    private readonly host: TransportHost,
    /** The config does not say that the server speaks this transport. */
    private readonly guessed = false,
  ) {
    this.#check = new SessionCheck(client);
  }

  get retryAt(): number {
    return this.client.retryAt;
  }

  send(text: Payload, request?: SentRequest, delivered: () => void = ignore): void {
    this.#endpoint ??= new Promise((resolve) => this.#open(resolve));
    void this.#endpoint.then((url) => {
      const post: HttpRequest = { url, method: 'POST', headers: { 'content-type': 'application/json' }, body: text };
      if (!request) return deliver(this.client, post, delivered, (reply) => void this.#replied(post, reply));
      post.sent = request;
      const posted = new Promise<void>((done) => {
        this.client.exchange(post, {
          reply: (reply) => done(this.#replied(post, reply, request)),
          fail: (failure) => done(this.host.fail(request.id, failure)),
        });
      }).then(() => this.#posts.delete(request.id));
      this.#posts.set(request.id, posted);
    });
  }

  close(): Promise<void> {
    this.#guessing?.clear();
    return this.client.close();
  }

  async #replied(post: HttpRequest, reply: HttpReply, request?: SentRequest): Promise<void> {
    const { host } = this;
    const session = await this.#check.judge(post, reply, request);
    if (session !== 'alive') {
      // The stream may look open, but nothing will come on it. Other posts may yet prove unread, and safe to repeat.
      const lost = sessionExpired(host).withKind('lost');
      host.endAfterAnswers(lost);
      void within(POSTS_WAIT_MS, Promise.all(this.#posts.values())).then(() => host.end(lost));
    }
    if (!request) return;
    if (session === 'forgotten') host.fail(request.id, sessionExpired(host));
    else if (reply.status >= 300 || answerIn(host, reply, request.id)) settle(host, reply, request);
  }

  #open(found: (endpoint: URL) => void): void {
    const { host, url } = this;
    let isStream = false;
    const events: EventHandler = {
      message: (data) => host.receive(data),
      event: ({ event }, data) => {
        if (event !== 'endpoint') return;
        this.#guessing?.clear();
        const endpoint = URL.parse(data.toString(), url.href);
        if (!endpoint) throw host.failure('bad-answer', 'its "endpoint" event holds no URL');
        if (endpoint.origin !== url.origin) throw host.failure('bad-answer', 'it asks for messages at another origin');
        found(endpoint);
        this.#endpoint = Promise.resolve(endpoint);
      },
      end: (cut) =>
        host.end(cut ?? host.failure(isStream ? 'lost' : 'http', isStream ? 'the event stream ended' : NO_ENDPOINT)),
    };
    const get: HttpRequest = { url, method: 'GET', headers: { accept: 'text/event-stream' } };
    if (this.guessed) this.#guessing = new Timer(GUESS_WAIT_MS, () => host.end(host.failure('http', NO_ENDPOINT)));
    this.client.exchange(get, {
      head: (_, headers) => (isStream = hasEvents(headers)),
      stream: () => events,
      reply: (reply) => host.end(statusFailure(host, reply)),
      fail: (failure) => host.end(failure),
    });
  }
}
