import { ignore } from '../protocol/waiting.js';
import type { Connection } from './connection.js';
import { runsTool } from './lanes.js';

/**
 * Notices an upstream that hangs. After one silent interval it is pinged, and after another it counts as hung.
 * It is then restarted, unless a tool is running: a server busy with one may be unable to answer anything else.
 */
export class Watchdog {
  readonly #timer: NodeJS.Timeout;
  #heard: number;
  #silences = 0;
  /** A server that ignores pings cannot be judged by them. */
  #answersPings: boolean;

  constructor(
    private readonly connection: Connection,
    private readonly interval: number,
  ) {
    this.#heard = connection.peer.heard;
    this.#timer = setInterval(() => this.#check(), interval).unref();
    this.#answersPings = connection.era === 'modern';
    if (!this.#answersPings) this.#ping();
  }

  get hung(): boolean {
    return this.#silences > 1 && this.#heard === this.connection.peer.heard;
  }

  get verdict(): string {
    return `it has not answered a ping for ${this.interval} ms (pingInterval)`;
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  #check(): void {
    const { peer } = this.connection;
    this.#silences = this.#answersPings && peer.heard === this.#heard ? this.#silences + 1 : 0;
    this.#heard = peer.heard;
    if (this.#silences === 1) this.#ping();
    else if (this.hung && ![...peer.pending.values()].some(({ method }) => runsTool(method))) {
      peer.end(peer.failure('lost', this.verdict));
    }
  }

  #ping(): void {
    const { era, peer } = this.connection;
    // Any outcome shows life, an HTTP error too: only silence counts against a server.
    void this.connection
      .request(era === 'modern' ? 'server/discover' : 'ping', {})
      .catch(ignore)
      .then(() => {
        this.#answersPings = true;
        peer.heard++;
      });
  }
}
