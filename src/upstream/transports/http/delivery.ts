import { ignore } from '../../../base/waiting.js';
import { isTransientStatus, MAX_ATTEMPTS, pauseAfter } from '../../retrying.js';
import type { HttpClient } from './client.js';
import type { HttpRequest } from './exchange.js';
import { type HttpReply, retryAfter } from './replies.js';

// A server that always fails a notification may serve requests all the same, so they wait no longer for it.
const MAX_BLOCKING_MS = 2000;

/** Posts a notification or an answer, and again after a transient failure: a second copy of either does no harm. */
export function deliver(
  client: HttpClient,
  post: HttpRequest,
  delivered: () => void,
  refused: (reply: HttpReply) => void = ignore,
): void {
  const startedAt = Date.now();
  const attempt = (failures: number): void => {
    let accepted = false;
    const again = (reply?: HttpReply): void => {
      if (client.closed || failures + 1 >= MAX_ATTEMPTS) return delivered();
      const pause = pauseAfter(failures, reply && retryAfter(reply));
      const timer = setTimeout(attempt, pause, failures + 1);
      if (Date.now() + pause - startedAt <= MAX_BLOCKING_MS) return;
      timer.unref();
      delivered();
    };
    client.exchange(post, {
      // The body of a success holds nothing, and some servers never end it.
      head: (status) => (accepted = status < 300) && delivered(),
      reply(reply) {
        if (accepted) return;
        if (isTransientStatus(reply.status)) return again(reply);
        refused(reply);
        delivered();
      },
      fail: (failure) => accepted || (failure.status === 403 ? delivered() : again()),
    });
  };
  attempt(0);
}
