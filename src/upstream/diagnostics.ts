import type { ServerConfig } from '../config/types.js';
import { excerpt } from '../protocol/errors.js';
import { UpstreamFailure } from '../protocol/failure.js';
import type { Log } from '../telemetry/log.js';
import { defaultRemedy } from './remedy.js';
import type { Supervisor } from './supervisor.js';

export interface ChannelStatus {
  state: 'starting' | 'up' | 'idle' | 'hung' | 'down' | 'needs-login';
  startupMs?: number;
  /** Why it is down, or why it last restarted. */
  lastError?: string;
  lastErrorAt?: number;
  /** What to try while it is not serving, unless `lastError` says so itself. */
  remedy?: string;
  stderr: string[];
  subscriptions: number;
}

const STDERR_LINES = 50;

/** What a channel says of its server's health: in its status, in the log, and to a request that it cannot send. */
export class ChannelDiagnostics {
  /** Set from when the running server rejects our credentials until it serves a request again. */
  #authFailure: UpstreamFailure | undefined;
  readonly #stderr: string[] = [];
  #hasRun = false;
  #lastLogged: string | undefined;

  constructor(
    private readonly options: { server: ServerConfig; log: Log; configFile?: string; remedy(): string | undefined },
    private readonly supervisor: Supervisor,
  ) {}

  status(hung: boolean, subscriptions: number): ChannelStatus {
    const { state, failure, startupMs } = this.supervisor;
    const needsLogin = this.#authFailure || (state === 'down' && failure?.kind === 'unauthorized');
    const plain = state === 'closed' ? 'down' : state;
    const shown = hung ? 'hung' : needsLogin ? 'needs-login' : plain;
    const cause = this.#authFailure ?? failure;
    const failing = shown === 'hung' || shown === 'down' || shown === 'needs-login';
    return {
      state: shown,
      startupMs: startupMs && Math.round(startupMs),
      lastError: cause?.detail,
      lastErrorAt: cause?.at,
      remedy: failing
        ? (this.#likelyRemedy ?? defaultRemedy(this.options.server, this.options.configFile, cause))
        : undefined,
      stderr: [...this.#stderr],
      subscriptions,
    };
  }

  get #likelyRemedy(): string | undefined {
    return this.supervisor.state === 'down' ? this.options.remedy() : undefined;
  }

  requestServed(): void {
    this.#authFailure = undefined;
  }

  requestFailed(error: unknown): void {
    const refused = error instanceof UpstreamFailure && error.kind === 'unauthorized';
    // A 403 is about one request, and says nothing of the others.
    if (refused && error.status !== 403) this.#authFailure = error;
  }

  whyNotRunning(): UpstreamFailure {
    const { failure, state } = this.supervisor;
    const { name } = this.options.server;
    if (state === 'closed') return new UpstreamFailure('misplaced', name, 'it was shut down');
    const kind = failure?.kind === 'unauthorized' ? failure.kind : 'unavailable';
    // Once a server has run, its stderr may be about other callers.
    const output = this.#hasRun || this.#stderr.length === 0 ? '' : `\n${this.#stderr.slice(-5).join('\n')}`;
    const { detail = 'it is not running', summary = detail } = failure ?? {};
    return new UpstreamFailure(kind, name, detail + output, { summary, remedy: this.#likelyRemedy });
  }

  /** Logs the supervisor's new state. A failure that repeats is logged once. */
  changed(): void {
    const { server, log } = this.options;
    const { session, failure, startupMs = 0 } = this.supervisor;
    this.#authFailure = undefined;
    if (session) {
      this.#hasRun = true;
      this.#lastLogged = undefined;
      log.info(`${server.name} is up`, { protocol: session.revision, ms: Math.round(startupMs) });
    } else if (failure && failure.message !== this.#lastLogged) {
      this.#lastLogged = failure.message;
      log.warn(failure.message, { stderr: this.#stderr.slice(-10).join('\n') || undefined });
    }
  }

  recordStderr(line: string): void {
    const { log, server } = this.options;
    const text = excerpt(log.redact(line).trimEnd(), 1000);
    if (this.#stderr.push(text) > STDERR_LINES) this.#stderr.shift();
    log.debug(text, { upstream: server.name });
  }
}
