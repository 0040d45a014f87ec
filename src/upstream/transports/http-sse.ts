import { ignore } from '../../protocol/waiting.js';
import type { UpstreamFailure } from '../failure.js';
import { carriesMessage, disownsSession, eventBody, isEventStream, statusFailure, wholeBody } from './http-bodies.js';
import type { HttpClient } from './http-client.js';
import type { Outgoing, Transport, TransportHost } from './transport.js';

/** The HTTP+SSE transport of 2024-11-05: one stream brings everything, and names the address to post to. */
export class HttpSseTransport implements Transport {
  readonly streamPerRequest = false;
  readonly #endpoint: Promise<URL>;

  constructor(
    url: URL,
    private readonly client: HttpClient,
    private readonly host: TransportHost,
  ) {
    this.#endpoint = new Promise((resolve) => this.#open(url, resolve));
  }

  send({ text, request }: Outgoing, delivered: () => void = ignore): void {
    const { host } = this;
    const fail = (failure: UpstreamFailure): void => {
      if (request) host.fail(request.id, failure);
      delivered();
    };
    const answered = (status: number, body: Buffer): void => {
      if (status < 300) return delivered();
      if (!disownsSession(status, body)) return fail(statusFailure(host, status));
      fail(host.failure('expired', 'the session expired'));
      // The stream may look open, but nothing will come on it.
      host.end(host.failure('lost', 'the session expired'));
    };
    void this.#endpoint.then((url) =>
      this.client.exchange(
        { url, method: 'POST', headers: { 'content-type': 'application/json' }, body: text },
        { start: (status) => wholeBody(host, (body) => answered(status, body)), fail },
      ),
    );
  }

  close(): Promise<void> {
    return this.client.close();
  }

  #open(url: URL, found: (endpoint: URL) => void): void {
    const { host } = this;
    this.client.exchange(
      { url, method: 'GET', headers: { accept: 'text/event-stream' } },
      {
        start(status, headers) {
          if (!isEventStream(status, headers)) {
            return { data: ignore, end: () => host.end(statusFailure(host, status)) };
          }
          return eventBody(host, {
            event(event) {
              if (carriesMessage(event)) return host.receive(event.data);
              if (event.event !== 'endpoint') return;
              const endpoint = URL.parse(event.data.toString(), url.href);
              if (!endpoint) throw host.failure('bad-answer', 'its "endpoint" event holds no URL');
              if (endpoint.origin === url.origin) found(endpoint);
              else throw host.failure('bad-answer', 'it asks for messages at another origin');
            },
            end: () => host.end(host.failure('lost', 'the event stream ended')),
          });
        },
        fail: (failure) => host.end(failure),
      },
    );
  }
}
