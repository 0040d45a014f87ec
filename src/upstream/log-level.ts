import { type LogLevel, reaches } from '../protocol/vocabulary.js';
import { within } from '../base/waiting.js';
import type { ServerSession } from './rpc/server-session.js';
import { Deadline } from './rpc/deadline.js';
import { retryInBackground } from './retrying.js';

const WAIT_MS = 1000;
const TIMEOUT_MS = 60_000;

/** The one log level of a legacy session, kept in place across restarts and transient failures. */
export class LogLevelSync {
  #level: LogLevel | undefined;
  #sent: Promise<unknown> = Promise.resolve();
  /** Counts the levels sent, so that a retry never undoes a later one. */
  #round = 0;

  /** A `shared` session gets the most verbose level that anyone asked for. */
  constructor(private readonly shared: boolean) {}

  /** Resolves once the server has answered, or has had a moment to. */
  want(level: LogLevel, session: ServerSession | undefined): Promise<unknown> {
    if (this.shared ? !reaches(level, this.#level) : level !== this.#level) {
      this.#level = level;
      this.send(session);
    }
    return this.#sent;
  }

  send(session: ServerSession | undefined): void {
    if (!this.#level || session?.era !== 'legacy' || !session.capabilities.logging) return;
    const { peer } = session;
    const round = ++this.#round;
    const attempt = async (): Promise<void> => {
      if (peer.endedBy || round !== this.#round) return;
      const deadline = new Deadline(TIMEOUT_MS, () => peer.failure('timeout', 'no answer to logging/setLevel'));
      await session.request('logging/setLevel', { level: this.#level }, { deadline }).finally(() => deadline.clear());
    };
    this.#sent = within(WAIT_MS, retryInBackground(attempt));
  }
}
