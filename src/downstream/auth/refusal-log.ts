import type { IncomingMessage } from 'node:http';
import { excerpt } from '../../protocol/errors.js';
import type { Fields, Log } from '../../telemetry/log.js';

const LINES_A_SECOND = 50;

/** The query is left out, since some clients put a token there. */
export function requestFields({ method, url = '', socket }: IncomingMessage): Fields {
  return { method, target: excerpt(url.split('?', 1)[0] ?? ''), address: socket.remoteAddress };
}

/** Audit lines for refused requests. Anybody can cause one, so a flood is counted and not written out. */
export class RefusalLog {
  #count = 0;

  constructor(private readonly log: Log) {}

  record(request: IncomingMessage, reason: string, caller?: string): void {
    if (this.#count === 0) setTimeout(() => this.#endSecond(), 1000).unref();
    if (++this.#count > LINES_A_SECOND) return;
    this.log.warn('audit', { caller, ...requestFields(request), outcome: 'refused', reason });
  }

  #endSecond(): void {
    const omitted = this.#count - LINES_A_SECOND;
    if (omitted > 0) this.log.warn('audit', { outcome: 'refused', omitted });
    this.#count = 0;
  }
}
