import { Slowdown } from '../base/slowdown.js';
import { Timer } from '../base/timer.js';
import { ignore } from '../base/waiting.js';
import type { ServerSession } from './rpc/server-session.js';
import type { Peer } from './rpc/peer.js';

/** In intervals. Short enough for the pings to keep a session from expiring. */
const LONGEST_GAP = 16;

/**
 * Notices an upstream that hangs. After one silent interval it is pinged, and after another it counts as unresponsive.
 * A server with one thread looks the same while it works, so it is restarted only once it has no work left to lose.
 */
export class Watchdog {
  readonly #peer: Peer;
  #timer: Timer | undefined;
  #interval = 0;
  /** The peer's count of messages at the last check. Unset once a ping has had an outcome since. */
  #received: number | undefined;
  #silences = 0;
  /** A server that ignores pings cannot be judged by them. */
  #answersPings: boolean;
  #change: Promise<void> | undefined;
  #announceChange: () => void = ignore;
  readonly #idlePings = new Slowdown(LONGEST_GAP);

  constructor(
    private readonly session: ServerSession,
    /** Whether subscribers or cache entries rely on the session while it is silent. */
    private readonly isWatched: () => boolean,
    /** Takes a ping's outcome, and returns whether the server is at fault. */
    private readonly pinged: (error?: unknown) => boolean,
  ) {
    this.#peer = session.peer;
    this.#received = this.#peer.received;
    this.#answersPings = session.era === 'modern';
  }

  get unresponsive(): boolean {
    return this.#silences > 1 && this.#received === this.#peer.received;
  }

  /** Unresponsive, with no request under way that would explain it. Pings and listen streams explain nothing. */
  get hung(): boolean {
    return this.unresponsive && !this.#hasWork();
  }

  /** Resolves when `unresponsive` may have changed, or the session has ended. */
  changed(): Promise<void> {
    return (this.#change ??= new Promise((resolve) => (this.#announceChange = resolve)));
  }

  /** Called again, it changes the interval. */
  start(interval: number): void {
    if (interval === this.#interval) return;
    if (!this.#timer && !this.#answersPings) this.#ping();
    this.#interval = interval;
    this.#timer?.clear();
    this.#timer = new Timer(interval, () => this.#check()).unref();
  }

  stop(): void {
    this.#timer?.clear();
    this.#release();
  }

  #check(): void {
    const peer = this.#peer;
    this.#timer?.restart();
    const silent = this.#answersPings && peer.received === this.#received;
    this.#silences = silent && (this.#silences > 0 || this.#isPingDue()) ? this.#silences + 1 : 0;
    this.#received = peer.received;
    if (this.#silences === 0) return this.#release();
    if (this.#silences === 1) return this.#ping();
    const { hasWrite, hasTask } = peer.unfinished();
    if (!this.hung || hasWrite || hasTask) return;
    const silence = (this.#silences - 1) * this.#interval;
    peer.end(peer.failure('lost', `it has not answered a ping for ${silence} ms (pingInterval)`));
  }

  /** A remote server may count and bill each request, so one that nobody is using is pinged less and less often. */
  #isPingDue(): boolean {
    const peer = this.#peer;
    if (peer.throttled) return false;
    const unused = peer.streamPerRequest && !this.#hasWork() && !this.isWatched();
    if (!unused) this.#idlePings.reset();
    return this.#idlePings.isDue();
  }

  #hasWork(): boolean {
    return this.#peer.pendingRequests().some(({ deadline, stream }) => deadline && !stream);
  }

  #ping(): void {
    // Any outcome shows life, an HTTP error too: only silence counts against a server.
    void this.session
      .request(this.session.era === 'modern' ? 'server/discover' : 'ping', {})
      .then(() => this.pinged(), this.pinged)
      .then((failed) => {
        // Only further pings tell whether it lasts, and when it is over.
        if (failed) this.#idlePings.reset();
        this.#answersPings = true;
        this.#received = undefined;
        this.#release();
      });
  }

  #release(): void {
    this.#change = undefined;
    this.#announceChange();
  }
}
