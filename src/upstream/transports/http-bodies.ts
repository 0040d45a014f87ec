import { type IncomingHttpHeaders, STATUS_CODES } from 'node:http';
import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { joinChunks } from '../../protocol/payload.js';
import type { UpstreamFailure } from '../failure.js';
import type { BodyReader } from './http-client.js';
import { tooLarge, type TransportHost } from './transport.js';

export function isEventStream(status: number, headers: IncomingHttpHeaders): boolean {
  return status === 200 && /^text\/event-stream/i.test(headers['content-type'] ?? '');
}

export function wholeBody(host: TransportHost, onEnd: (body: Buffer) => void): BodyReader {
  const chunks: Buffer[] = [];
  let size = 0;
  return {
    data(chunk) {
      if ((size += chunk.length) > host.limits.upstreamMessage) throw tooLarge(host);
      chunks.push(chunk);
    },
    end: () => onEnd(joinChunks(chunks)),
  };
}

type StreamEvent = Omit<EventSourceMessage, 'data'> & { data: Buffer };

export interface EventHandler {
  event(event: StreamEvent): void;
  retry?(ms: number): void;
  end(): void;
}

/** Events are parsed as Latin-1, one character a byte, so that their data is decoded once and only if it must be. */
export function eventBody(host: TransportHost, handler: EventHandler): BodyReader {
  const { upstreamMessage } = host.limits;
  const parser = createParser({
    maxBufferSize: upstreamMessage,
    onEvent(event) {
      if (event.data.length > upstreamMessage) throw tooLarge(host);
      handler.event({ ...event, data: Buffer.from(event.data, 'latin1') });
    },
    onRetry: (ms) => handler.retry?.(ms),
    onError(error) {
      if (error.type === 'max-buffer-size-exceeded') throw tooLarge(host);
    },
  });
  return { data: (chunk) => parser.feed(chunk.toString('latin1')), end: () => handler.end() };
}

export function carriesMessage({ event, data }: StreamEvent): boolean {
  return data.length > 0 && (event === undefined || event === 'message');
}

/** The specification says 404; servers modelled on the SDK's examples say 400. */
export function disownsSession(status: number, body: Buffer): boolean {
  return status === 404 || (status === 400 && /session|not initialized/i.test(body.toString()));
}

/** The body is left out: it may be a page of HTML, or echo a credential. */
export function statusFailure(host: TransportHost, status: number): UpstreamFailure {
  const answer = `answered HTTP ${status} ${STATUS_CODES[status] ?? ''}`.trim();
  if (status === 401 || status === 403) return host.failure('unauthorized', `${answer}. Check its credentials`, status);
  if (status >= 300 && status < 400) return host.failure('http', `${answer}. Put the new address in "url"`, status);
  return host.failure('http', status < 300 ? `${answer} without a JSON-RPC response` : answer, status);
}
