import { setTimeout as sleep } from 'node:timers/promises';
import { descriptorShortage } from '../base/descriptors.js';
import { messageOf } from '../protocol/errors.js';
import type { Era } from '../protocol/vocabulary.js';
import { backoff, STEADY_MS } from '../base/waiting.js';
import { work } from '../base/work.js';
import type { ServerSession } from './rpc/server-session.js';
import { Deadline } from './rpc/deadline.js';
import { transportFor } from './transports/dialer.js';
import { pauseAfter } from './retrying.js';
import { UpstreamFailure } from '../protocol/failure.js';
import { negotiate } from './rpc/handshake.js';
import type { Introduction } from './rpc/introduction.js';
import type { TokenSource } from './oauth/callers/kinds.js';
import { LoginError } from './oauth/store.js';
import { Peer, type PeerEvents, type PeerOptions } from './rpc/peer.js';
import type { Incidents } from './reliability.js';

export type State = 'idle' | 'starting' | 'up' | 'down' | 'closed';

export interface SupervisorOptions extends PeerOptions, Introduction {
  /** For remedies that name a command. */
  configFile?: string;
  /** Set if the server is used as one caller. */
  callerTokens?: TokenSource;
  incidents: Incidents;
  /** Resolves once the copies of the server that must not run beside this one have ended. */
  predecessors(): Promise<unknown>;
  /** The era that the server spoke before, which spares the probe. */
  knownEra(): Era | undefined;
  /** The era to use if the server speaks both. */
  wantedEra: () => Era | undefined;
}

interface SupervisorEvents extends Omit<PeerEvents, 'ended'> {
  /** Runs on each new session before it takes requests. */
  prepare(session: ServerSession): Promise<void>;
  changed(state: State): void;
}

/** Requests wait through this many restarts in a row. After that the server counts as down. */
const RESTARTS_BEFORE_DOWN = 3;
/** A program that fails is tried so often before it is left to the next request. */
const UNASKED_STARTS = 4;
/** A request to a server that is down cuts the backoff short, but not more often than this. */
const MIN_RETRY_INTERVAL_MS = 3000;

/** Keeps one session to a server alive: starts it, restarts it with backoff, and stops it. */
export class Supervisor {
  state: State = 'idle';
  session: ServerSession | undefined;
  failure: UpstreamFailure | undefined;
  /** Set while requests should wait for the session. Never rejects. */
  starting: Promise<void> | undefined;
  startupMs: number | undefined;
  readonly #peers = new Set<Peer>();
  #attempt: Deadline | undefined;
  #retry: NodeJS.Timeout | undefined;
  #era: Era | undefined;
  /** Set while the era is legacy only because the probe may have hung the server. */
  #avoidsProbe = false;
  /** Set while it is down, and is tried again only for a request. */
  #awaitsDemand = false;
  #failures = 0;
  #since = 0;

  constructor(
    private readonly options: SupervisorOptions,
    private readonly events: SupervisorEvents,
  ) {}

  /** Starts an idle server, or hurries the next attempt at one that is down. */
  wake(): void {
    if (this.state === 'idle') {
      this.#era ??= this.options.knownEra();
      this.#start(0);
    } else if (this.state === 'down' && Date.now() - this.#since > MIN_RETRY_INTERVAL_MS) {
      if (this.#retry) this.#retryNow();
      else if (this.#awaitsDemand) this.#start(0);
    }
  }

  /** Tries a server that is down again at once, also one that `stop` marked as down. */
  revive(): void {
    if (this.state === 'down' && (this.#retry || this.#awaitsDemand || !this.#attempt)) this.#retryNow();
  }

  /** The server did real work, so a crash now is not part of a loop. */
  served(): void {
    this.#failures = 0;
  }

  /** `down` lasts until `revive`: the failure is one that trying again cannot mend. */
  async stop(state: 'idle' | 'down' | 'closed', failure?: UpstreamFailure, hurried?: Promise<void>): Promise<void> {
    const running = this.session?.peer;
    clearTimeout(this.#retry);
    this.#attempt?.cancel();
    this.#awaitsDemand = false;
    this.#retry = this.#attempt = this.starting = this.session = undefined;
    this.failure = failure;
    if (this.state !== 'closed') this.#setState(state);
    await Promise.all([...this.#peers].map((peer) => peer.close(failure, peer === running ? hurried : undefined)));
  }

  #ended(peer: Peer, failure: UpstreamFailure): void {
    if (peer !== this.session?.peer) return;
    this.session = undefined;
    this.failure = failure;
    // A server may end a session at any time.
    if (failure.kind !== 'expired') this.options.incidents.crashed(failure.detail);
    if (Date.now() - this.#since > STEADY_MS) this.#failures = 0;
    const failures = this.#failures++;
    if (failures >= RESTARTS_BEFORE_DOWN) return this.#down(failure, true);
    this.options.incidents.restarts++;
    this.#start(failures === 0 ? 0 : backoff(failures - 1));
  }

  #start(delay: number): void {
    this.starting = this.#connect(delay);
    this.#setState('starting');
  }

  #retryNow(): void {
    clearTimeout(this.#retry);
    this.#retry = undefined;
    this.options.incidents.restarts++;
    void this.#connect(0);
  }

  async #connect(delay: number): Promise<void> {
    const { server } = this.options;
    work.publish(undefined);
    this.#awaitsDemand = false;
    const attempt = (this.#attempt = new Deadline(
      server.startupTimeout,
      () => new Error(`no answer to the handshake within ${server.startupTimeout} ms (startupTimeout)`),
    ));
    try {
      await attempt.race(attempt.pauseFor(Promise.all([this.options.predecessors(), delay > 0 && sleep(delay)])));
      const startedAt = performance.now();
      const session = await attempt.race(this.#handshake(attempt));
      await attempt.race(this.events.prepare(session));
      const { peer, era } = session;
      const interruption = peer.endedBy ?? attempt.reason;
      if (interruption) throw interruption;
      this.startupMs = performance.now() - startedAt;
      this.session = session;
      this.#era = era;
      if (this.#avoidsProbe) session.dual ??= false;
      this.starting = undefined;
      this.#setState('up');
    } catch (error) {
      if (this.#attempt !== attempt) return;
      void this.#closePeers();
      // After a timeout with the era unknown, our probe may have hung the server, so the next try goes without it.
      // After any other failure the era is found anew, since the server may have been replaced.
      this.#avoidsProbe = !!attempt.reason && !this.#era && this.options.wantedEra() !== 'legacy';
      this.#era = this.#avoidsProbe ? 'legacy' : undefined;
      this.#failures++;
      this.#down(this.#startFailure(error, error === attempt.reason), server.endpoint.type !== 'unusable');
    } finally {
      attempt.clear();
    }
  }

  #startFailure(error: unknown, timedOut: boolean): UpstreamFailure {
    const kind = error instanceof UpstreamFailure && error.kind === 'unauthorized' ? error.kind : 'unavailable';
    if (error instanceof UpstreamFailure) return error.withKind(kind);
    const { server, log } = this.options;
    if (timedOut) return new UpstreamFailure('timeout', server.name, messageOf(error));
    const shortage = descriptorShortage(error);
    const { problem, remedy } =
      error instanceof LoginError ? error : { problem: shortage ?? messageOf(error), remedy: shortage && '' };
    return new UpstreamFailure('unavailable', server.name, log.redact(problem), {
      remedy,
      summary: 'it did not start',
    });
  }

  #handshake(attempt: Deadline): Promise<ServerSession> {
    const { server, identity, owner, wantedEra } = this.options;
    const { type } = server.endpoint;
    const expected = type === 'sse' ? 'legacy' : (this.#era ?? 'auto');
    const era = server.protocol === 'auto' ? expected : server.protocol;
    const handshake = {
      dial: (sse: boolean) => this.#dial(attempt, sse),
      identity,
      owner,
      wantedEra,
      mayBeSse: type === 'auto' || type === 'http',
    };
    const remembered = server.protocol === 'auto' && type !== 'sse' && era !== 'auto';
    return negotiate(handshake, era).catch((error: unknown) => {
      // A server that now rejects the era it spoke has been replaced, and requests are waiting for it.
      const refused = !(error instanceof UpstreamFailure) || error.status === 400;
      if (remembered && refused) return negotiate(handshake, 'auto');
      throw error;
    });
  }

  /** Each process gets the whole `startupTimeout`, and starts only when the last is gone: that may hold a port or a lock. */
  async #dial(attempt: Deadline, sse: boolean): Promise<Peer> {
    const open = await transportFor(this.options.server.endpoint, sse, this.options);
    if (!attempt.reason) await attempt.pauseFor(this.#closePeers());
    if (attempt.reason) throw attempt.reason;
    const peer = new Peer(this.options, { ...this.events, ended: (...event) => this.#ended(...event) });
    peer.start(open);
    this.#peers.add(peer);
    return peer;
  }

  /** Spares a peer that has ended but may still receive answers. */
  async #closePeers(): Promise<void> {
    const done = [...this.#peers].filter((peer) => !peer.endedBy || peer.pendingRequests().length === 0);
    await Promise.all(done.map((peer) => peer.close().then(() => this.#peers.delete(peer))));
  }

  #down(failure: UpstreamFailure, retry: boolean): void {
    this.failure = failure;
    this.starting = undefined;
    // Each start of a program may cost much, or open a login page. Trying both eras takes two.
    const isProgram = this.options.server.endpoint.type === 'stdio';
    this.#awaitsDemand = retry && isProgram && this.#failures >= UNASKED_STARTS;
    if (retry && !this.#awaitsDemand) {
      if (isProgram) this.#era ??= this.options.knownEra() ?? this.options.wantedEra() ?? 'legacy';
      this.#retry = setTimeout(() => this.#retryNow(), pauseAfter(this.#failures, failure.retryAfter)).unref();
    }
    this.#setState('down');
  }

  #setState(state: State): void {
    this.state = state;
    this.#since = Date.now();
    this.events.changed(state);
  }
}
