import { PRODUCT } from '../../../protocol/vocabulary.js';
import { outboundAgent } from '../../../base/outbound-agent.js';
import { ignore, within } from '../../../base/waiting.js';
import type { Cookies } from './cookies.js';
import {
  type Credentials,
  Exchange,
  type ExchangeContext,
  type HttpRequest,
  type ResponseHandler,
} from './exchange.js';
import { answerIn, type HttpReply } from './replies.js';
import type { TransportHost } from '../transport.js';

/** What the requests of one connection share, on either transport: sockets, headers, credentials and cookies. */
export class HttpClient implements ExchangeContext {
  readonly agent = outboundAgent();
  readonly headers: Record<string, string>;
  cookies: Cookies | undefined;
  retryAt = 0;
  closed = false;

  constructor(
    headers: Record<string, string>,
    readonly credentials: Credentials | undefined,
    readonly host: TransportHost,
  ) {
    this.headers = { 'user-agent': `${PRODUCT.name}/${PRODUCT.version}`, accept: '*/*', ...headers };
  }

  exchange(request: HttpRequest, handler: ResponseHandler): Exchange {
    const exchange = new Exchange(this, request, handler);
    exchange.start();
    return exchange;
  }

  /** Waits `ms` at most, for the end of the body or the answer to `id`. A status is returned even without either. */
  async fetchWithin(ms: number, request: HttpRequest, id?: number | string): Promise<HttpReply | undefined> {
    let reply: HttpReply | undefined;
    let end: (value?: unknown) => void = ignore;
    const ended = new Promise((resolve) => (end = resolve));
    const message = (body: Buffer): void => {
      const event = reply && { ...reply, headers: { ...reply.headers, 'content-type': 'application/json' }, body };
      if (event && answerIn(this.host, event, id)) end((reply = event));
    };
    const exchange = this.exchange(request, {
      head: (status, headers) => (reply = { status, headers, body: Buffer.alloc(0) }),
      stream: () => ({ message, end }),
      reply: (whole) => end((reply = whole)),
      fail: end,
    });
    await within(ms, ended);
    exchange.abort();
    return reply;
  }

  close(): Promise<void> {
    this.closed = true;
    return this.agent.destroy();
  }
}
