import type { UpstreamFailure } from '../../../protocol/failure.js';
import { Timer } from '../../../base/timer.js';
import { ignore, LONGEST_TIMER_MS, STEADY_MS, within } from '../../../base/waiting.js';
import type { EventHandler } from './bodies.js';
import type { HttpClient } from './client.js';
import type { HttpRequest } from './exchange.js';
import { hasEvents, type HttpReply, retryAfter } from './replies.js';
import type { SessionState } from './session.js';
import { isTransientStatus, MAX_ATTEMPTS, pauseAfter } from '../../retrying.js';
import type { SentRequest, TransportHost } from '../transport.js';

// Some servers send the stream's headers only with its first event.
const OPEN_WAIT_MS = 1000;
const SHORTEST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 300_000;
/** A stream that takes longer to resume counts as a gap, although nothing is lost: its updates come too late. */
const LONGEST_RESUMPTION_MS = 10_000;
/** How long an answer is awaited that the server has not promised to send here. */
const UNPROMISED_WAIT_MS = 3000;
/** How long a promised answer is awaited once it may have fallen into a gap. */
const AFTER_GAP_WAIT_MS = 60_000;

/** A Streamable HTTP session, as its streams see it. */
export interface SessionLink {
  readonly client: HttpClient;
  readonly host: TransportHost;
  readonly session: string | undefined;
  get(lastEventId: string | undefined): HttpRequest;
  /** Checks the session after a refusal, and ends the connection if it is gone. */
  judge(refused: HttpReply, sent?: SentRequest): Promise<SessionState>;
}

/** A legacy server's GET stream, kept open for as long as the session lasts. Some servers also send their answers on it. */
export class NotificationStream {
  /** `live` includes the first attempt, and a resumption in which nothing is missed. */
  #state: 'absent' | 'live' | 'gap' = 'absent';
  readonly #awaited = new Map<number, { failure: UpstreamFailure; timer?: Timer }>();
  #carriesAnswers = false;
  #everOpened = false;
  #lastEventId: string | undefined;
  #retry: number | undefined;
  /** An id alone does not promise a replay. A priming event or `retry` does, since it invites the client to reconnect. */
  #replays = false;
  #failures = 0;
  #overdue: NodeJS.Timeout | undefined;
  #tried: () => void = ignore;

  constructor(private readonly link: SessionLink) {}

  /** Resolves after the first attempt. */
  async open(): Promise<void> {
    this.link.host.setListening(false);
    this.#state = 'live';
    const tried = new Promise<void>((resolve) => (this.#tried = resolve));
    this.#connect();
    await within(OPEN_WAIT_MS, tried);
  }

  /** The POST of request `id` has ended without its answer, which is `promised` by a 202. If none comes, `failure` applies. */
  expectAnswer(id: number, promised: boolean, failure: UpstreamFailure): void {
    const likely = promised || this.#carriesAnswers;
    const live = this.#state === 'live';
    if (!live && !(likely && this.#state === 'gap' && this.#everOpened)) return this.link.host.fail(id, failure);
    this.#awaited.set(id, { failure });
    if (!likely || !live) this.#limitWait(id, likely ? AFTER_GAP_WAIT_MS : UNPROMISED_WAIT_MS);
  }

  answered(id: number): void {
    if (this.#awaited.size > 0 && this.forget(id)) this.#carriesAnswers = true;
  }

  forget(id: number): boolean {
    this.#awaited.get(id)?.timer?.clear();
    return this.#awaited.delete(id);
  }

  /** Nothing more will come: the stream is not asked for again, and the awaited requests fail. */
  stop(): void {
    this.#state = 'absent';
    this.#tried();
    for (const id of this.#awaited.keys()) this.#giveUp(id);
  }

  #limitWait(id: number, ms: number): void {
    const awaited = this.#awaited.get(id);
    if (awaited) awaited.timer ??= new Timer(ms, () => this.#giveUp(id));
  }

  #giveUp(id: number): void {
    const failure = this.#awaited.get(id)?.failure;
    this.forget(id);
    if (failure) this.link.host.fail(id, this.#everOpened ? failure.withKind('lost') : failure);
  }

  #connect(): void {
    if (this.#state === 'absent') return;
    const { client, host } = this.link;
    let head: HttpReply;
    client.exchange(this.link.get(this.#lastEventId), {
      head: (status, headers) => (head = { status, headers, body: Buffer.alloc(0) }),
      stream: () => this.#events(head),
      reply: (reply) => void this.#refused(reply),
      fail: (failure, denial) => {
        // An event that cannot be read would be replayed for ever.
        if (failure.kind === 'bad-answer') this.#lastEventId = undefined;
        if (denial) return void this.#refused(denial);
        if (failure.kind !== 'unavailable') return this.#reconnect();
        host.endAfterAnswers(failure);
        this.stop();
      },
    });
  }

  #events(head: HttpReply): EventHandler {
    let openedAt: number | undefined;
    // Under another content type, only an event shows that it is a stream and not a web page.
    if (hasEvents(head.headers)) openedAt = this.#opened();
    return {
      event: ({ id }, data) => {
        openedAt ??= this.#opened();
        this.#lastEventId = id ?? this.#lastEventId;
        if (id && data.length === 0) this.#replays = true;
      },
      message: (data) => this.link.host.receive(data),
      retry: (ms) => {
        this.#retry = Math.min(Math.max(ms, SHORTEST_PAUSE_MS), LONGEST_TIMER_MS);
        this.#replays = true;
      },
      end: () => {
        if (openedAt === undefined) return void this.#refused(head);
        const resumable = this.#replays && !!this.#lastEventId;
        if (Date.now() - openedAt > STEADY_MS || (resumable && this.#retry)) this.#failures = 0;
        if (resumable) this.#resume();
        else this.#reconnect();
      },
    };
  }

  #opened(): number {
    clearTimeout(this.#overdue);
    this.#everOpened = true;
    if (this.#state !== 'absent') this.#state = 'live';
    this.link.host.setListening(true);
    this.#tried();
    return Date.now();
  }

  async #refused(reply: HttpReply): Promise<void> {
    const { status } = reply;
    this.#reportGap();
    if (this.#everOpened && status >= 300 && (await this.link.judge(reply)) !== 'alive') return;
    // The server may have dropped the events since then, and would refuse that id for ever.
    if (!isTransientStatus(status) || this.#failures > 1) this.#lastEventId = undefined;
    // 405 is how a server says that it has no such stream. Those that say it otherwise are asked a few times.
    const mayOpen = this.#everOpened || isTransientStatus(status) || (status !== 405 && this.#failures < MAX_ATTEMPTS);
    if (mayOpen) this.#reconnect(retryAfter(reply));
    else this.stop();
  }

  /** The server keeps what it sends meanwhile, so the cache stays as it is. */
  #resume(): void {
    const pause = this.#retry ?? pauseAfter(this.#failures++);
    if (pause >= LONGEST_RESUMPTION_MS) this.#reportGap();
    else this.#overdue = setTimeout(() => this.#reportGap(), LONGEST_RESUMPTION_MS).unref();
    this.#connectIn(pause);
  }

  #reconnect(asked = 0): void {
    this.#reportGap();
    // Once a stream has been open, clients rely on it. One that never was is probably not offered at all.
    const longest = this.#everOpened ? undefined : LONGEST_PAUSE_MS;
    this.#connectIn(pauseAfter(++this.#failures, Math.max(asked, this.#retry ?? 0), longest));
  }

  #connectIn(ms: number): void {
    setTimeout(() => this.#connect(), ms).unref();
  }

  #reportGap(): void {
    clearTimeout(this.#overdue);
    if (this.#state === 'live') this.#state = 'gap';
    this.link.host.setListening(false);
    this.#tried();
    for (const id of this.#awaited.keys()) this.#limitWait(id, AFTER_GAP_WAIT_MS);
  }
}
