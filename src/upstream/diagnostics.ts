import { lastLines, plainLine } from '../base/program-output.js';
import type { ServerConfig } from '../config/types.js';
import { type Caller, isAdmin } from '../protocol/caller.js';
import { excerpt } from '../protocol/errors.js';
import { UpstreamFailure } from '../protocol/failure.js';
import type { Log } from '../telemetry/log.js';
import { actsAsCaller } from './oauth/callers/kinds.js';
import { mayUseOAuth, usesNoBrowser } from './oauth/fingerprint.js';
import { commandFor, defaultRemedy } from './remedy.js';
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

interface DiagnosticsOptions {
  server: ServerConfig;
  log: Log;
  configFile?: string;
  exclusive(): boolean;
  remedy(): string | undefined;
  events: { refusalChanged(): void };
}

const STDERR_LINES = 50;

/** What a channel says of its server's health: in its status, in the log, and to a request that it cannot send. */
export class ChannelDiagnostics {
  /** Set from when the running server rejects our credentials until it serves a request again. */
  #authFailure: UpstreamFailure | undefined;
  readonly #stderr: string[] = [];
  /** How many lines the server has printed since the failure before. */
  #newLines = 0;
  /** The last failure, with what the server printed before it. Once it has served, that may be about any caller. */
  #failed: { failure: UpstreamFailure; output: string[]; hadServed: boolean } | undefined;
  #isUp = false;
  #lastLogged: string | undefined;

  constructor(
    private readonly options: DiagnosticsOptions,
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
    if (!this.#authFailure) return;
    const { server, log, events } = this.options;
    this.#authFailure = undefined;
    log.info(`${server.name} accepts its credentials again`, { upstream: server.name, state: 'up' });
    events.refusalChanged();
  }

  requestFailed(error: unknown): void {
    // A 403 is about one request, and says nothing of the others.
    if (!(error instanceof UpstreamFailure) || error.kind !== 'unauthorized' || error.status === 403) return;
    const { server, log, events } = this.options;
    const isNew = !this.#authFailure;
    this.#authFailure = error;
    if (!isNew) return;
    log.warn(`${server.name}: ${error.detail}`, { upstream: server.name, state: loggedState(server, error) });
    events.refusalChanged();
  }

  /** Unset while the server runs and accepts its credentials, or may yet. */
  whyFailing(caller: Caller): UpstreamFailure | undefined {
    return this.#authFailure ?? (this.supervisor.state === 'down' ? this.whyNotRunning(caller) : undefined);
  }

  whyNotRunning(caller?: Caller): UpstreamFailure {
    const { failure, state } = this.supervisor;
    const { name } = this.options.server;
    if (state === 'closed') return new UpstreamFailure('misplaced', name, 'it was shut down');
    if (!failure) return new UpstreamFailure('unavailable', name, 'it is not running');
    const kind = failure.kind === 'unauthorized' ? failure.kind : 'unavailable';
    const remedy = this.#likelyRemedy;
    const detail = remedy ? `${failure.detail}. ${remedy}` : failure.detail;
    return new UpstreamFailure(kind, name, detail + this.#helpFor(failure, caller), { summary: failure.summary });
  }

  /** The error for a request that was running when its server's process ended. Any other stays as it is. */
  explained(error: unknown, caller: Caller): unknown {
    const { server } = this.options;
    const failure = this.#failed?.failure;
    if (!failure || error !== failure || server.endpoint.type !== 'stdio') return error;
    const { kind, detail, summary } = failure;
    return new UpstreamFailure(kind, server.name, detail + this.#helpFor(failure, caller), { summary });
  }

  /** Further lines for an error: the server's last output, and the command that helps. */
  #helpFor(failure: UpstreamFailure, caller: Caller | undefined): string {
    const { server, log, configFile } = this.options;
    const isOwner = (!!caller && isAdmin(caller)) || this.options.exclusive();
    const { output = [], hadServed = false } = this.#failed ?? {};
    const lines = hadServed && !isOwner ? [] : [...output];
    // A refusal names its own command, and a program that embeds the proxy has none.
    if (isOwner && log.archive && failure.kind !== 'unauthorized') {
      const command = output.length > 0 || hadServed ? 'logs' : 'restart';
      const purpose = command === 'logs' ? 'For more' : 'Once that is mended';
      lines.push(`${purpose}, run: ${commandFor(command, server.name, configFile)}`);
    }
    return lines.map((line) => `\n${line}`).join('');
  }

  /** Logs the supervisor's new state. A failure that repeats is logged once. */
  changed(): void {
    const { server, log } = this.options;
    const { session, failure, startupMs = 0 } = this.supervisor;
    const [upstream, hadServed] = [server.name, this.#isUp];
    this.#authFailure = undefined;
    this.#isUp = !!session;
    if (session) {
      this.#lastLogged = undefined;
      log.info(`${upstream} is up`, { upstream, state: 'up', protocol: session.revision, ms: Math.round(startupMs) });
    } else if (!failure) this.#newLines = 0;
    else if (failure !== this.#failed?.failure) {
      const printed = this.#stderr.slice(Math.max(0, this.#stderr.length - this.#newLines));
      const output = lastLines(printed).map((line) => excerpt(line, 300));
      this.#newLines = 0;
      this.#failed = { failure, output, hadServed };
      const stderr = output.join('\n') || undefined;
      if (failure.message === this.#lastLogged) return;
      this.#lastLogged = failure.message;
      log.warn(failure.message, { upstream, state: loggedState(server, failure), stderr });
    }
  }

  recordStderr(line: string): void {
    const { log, server } = this.options;
    const text = excerpt(
      plainLine(line, (raw) => log.redact(raw)),
      1000,
    );
    if (this.#stderr.push(text) > STDERR_LINES) this.#stderr.shift();
    this.#newLines++;
    log.archive?.stderr(server.name, text);
    log.debug(text, { upstream: server.name });
  }
}

/** Unset for what is no failure of the server: it may end a session at any time, and one caller's login may die. */
function loggedState({ endpoint }: ServerConfig, { kind }: UpstreamFailure): string | undefined {
  if (kind === 'expired' || (kind === 'unauthorized' && actsAsCaller(endpoint))) return undefined;
  if (kind === 'unauthorized' && mayUseOAuth(endpoint) && !usesNoBrowser(endpoint.oauth)) return 'needs-login';
  return endpoint.type === 'unusable' && endpoint.flawed ? 'flawed' : 'failed';
}
