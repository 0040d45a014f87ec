import { ignore } from '../../protocol/waiting.js';
import type { UpstreamFailure } from '../failure.js';
import { carriesMessage, eventBody, isEventStream, statusFailure } from './http-bodies.js';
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
    const fail = (failure: UpstreamFailure): void => {
      if (request) this.host.fail(request.id, failure);
      delivered();
    };
    void this.#endpoint.then((url) =>
      this.client.exchange(
        { url, method: 'POST', headers: { 'content-type': 'application/json' }, body: text },
        {
          start: (status) => ({
            data: ignore,
            end: () => (status < 300 ? delivered() : fail(statusFailure(this.host, status))),
          }),
          fail,
        },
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
              if (endpoint?.origin === url.origin) found(endpoint);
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
