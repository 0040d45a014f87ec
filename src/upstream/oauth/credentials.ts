import { within } from '../../base/waiting.js';
import type { HttpEndpoint } from '../../config/types.js';
import type { UpstreamFailure } from '../../protocol/failure.js';
import type { Log } from '../../telemetry/log.js';
import { commandFor } from '../remedy.js';
import type { TransportHost } from '../transports/transport.js';
import { fingerprintOf, usesNoBrowser } from './fingerprint.js';
import type { TokenRefusal } from './refusal.js';
import { stepUpRemedy } from './step-up.js';
import { type IssuerInfo, type Login, LoginError, LoginFile, type Tokens } from './store.js';

export interface LoginOptions {
  server: { name: string };
  log: Log;
  configFile?: string;
}

/** How long a failed early renewal, a refused one, or a new token that the upstream refused too, keeps us from asking again. */
const PAUSE_MS = 5000;
const RENEWAL_WAIT_MS = 10_000;

/** The renewal goes on, and a later request gets its tokens. */
async function unlessSlow<T>(renewal: Promise<T>): Promise<T> {
  if (await within(RENEWAL_WAIT_MS, renewal)) return renewal;
  throw new Error('its issuer has not answered yet');
}

/** The OAuth tokens of one connection. It keeps to its first login, so that a session never passes to another user. */
export class OAuthCredentials {
  readonly #file: LoginFile;
  readonly #fingerprint: string;
  #tokens: Tokens | undefined;
  #issuer: IssuerInfo | undefined;
  #header: string | undefined;
  #renewAt = Infinity;
  #refusedRenewal: { failure: UpstreamFailure; until: number } | undefined;
  #refused: { header: string | undefined; until: number } | undefined;

  constructor(
    private readonly endpoint: HttpEndpoint,
    private readonly options: LoginOptions,
    private readonly host: TransportHost,
  ) {
    this.#file = new LoginFile(endpoint);
    const login = this.#file.read();
    this.#fingerprint = fingerprintOf(login);
    this.#adopt(login);
  }

  /** The `Authorization` header to send, if there is one. */
  authorization(): string | undefined | Promise<string | undefined> {
    return Date.now() < this.#renewAt ? this.#header : this.#renewBeforeExpiry();
  }

  /** The upstream answered 401 to `used`. Resolves once another try is worthwhile, or rejects with what to do. */
  async renew(used: string | undefined, challenge: string | undefined): Promise<void> {
    if (used !== this.#header) return;
    if (!used && !this.#isClientGrant) throw this.#loginNeeded(challenge);
    if (this.#refused && this.#refused.header === used && Date.now() < this.#refused.until) throw this.#tokenRefused();
    await this.#replaceTokens(challenge ?? '');
  }

  /** The failure for a 403, or for a 401 after renewal, if the token is the cause. */
  refusal(status: number, challenge = ''): Error | undefined {
    if (!this.#header) return undefined;
    if (status === 401) {
      this.#refused = { header: this.#header, until: Date.now() + PAUSE_MS };
      return this.#tokenRefused();
    }
    if (!challenge.includes('insufficient_scope')) return undefined;
    const then = this.#isClientGrant ? '' : `, then run: ${this.#command}`;
    const remedy = stepUpRemedy(this.#issuer, challenge) + then;
    return this.host.failure('unauthorized', 'its token lacks a scope', { remedy, status });
  }

  get #isClientGrant(): boolean {
    return usesNoBrowser(this.endpoint.oauth);
  }

  get #command(): string {
    return commandFor('login', this.options.server.name, this.options.configFile);
  }

  async #renewBeforeExpiry(): Promise<string | undefined> {
    try {
      await this.#replaceTokens(undefined);
    } catch (error) {
      const { expiresAt = 0 } = this.#tokens ?? {};
      if (Date.now() >= expiresAt) throw error;
      this.#renewAt = Math.min(expiresAt, Date.now() + PAUSE_MS);
    }
    return this.#header;
  }

  async #replaceTokens(challenge: string | undefined): Promise<void> {
    if (this.#refusedRenewal && Date.now() < this.#refusedRenewal.until) throw this.#refusedRenewal.failure;
    const stale = this.#tokens?.access;
    const { renew } = await import('./renewal.js');
    const login = await unlessSlow(renew(this.endpoint, stale, challenge)).catch(async (error: unknown) => {
      const [{ TokenRefusal }, { reasonOf }] = await Promise.all([import('./refusal.js'), import('./issuer.js')]);
      if (error instanceof TokenRefusal) throw this.#renewalRefused(error);
      const summary = 'could not get an OAuth token';
      const { problem, remedy } = error instanceof LoginError ? error : { problem: reasonOf(error), remedy: undefined };
      throw this.host.failure('unavailable', `${summary}: ${problem}`, { summary, remedy });
    });
    if (!login?.tokens) throw this.#unauthorized('its login has ended', `Run: ${this.#command}`);
    if (login.id !== this.#fingerprint) throw this.host.failure('unavailable', 'its login has been replaced');
    this.#adopt(login);
  }

  #adopt(login: Login | undefined): void {
    const tokens = (this.#tokens = login?.tokens);
    if (!tokens) return;
    this.#issuer = login;
    const secrets = [tokens.access, tokens.refresh, login?.registration?.client_secret].filter((s) => s !== undefined);
    this.options.log.concealRotating(this.#file.path, secrets);
    this.#header = `Bearer ${tokens.access}`;
    // A token that cannot be renewed is used for as long as the upstream takes it.
    if (this.#isClientGrant || tokens.refresh) this.#renewAt = tokens.renewAt ?? Infinity;
  }

  #loginNeeded(challenge = ''): UpstreamFailure {
    if (this.endpoint.oauth !== undefined || challenge.includes('resource_metadata=')) {
      return this.#unauthorized('it needs a login', `Run: ${this.#command}`);
    }
    const remedy = `Check its credentials, or if it uses OAuth run: ${this.#command}`;
    return this.#unauthorized('answered HTTP 401 Unauthorized', remedy);
  }

  #renewalRefused({ blames, message }: TokenRefusal): UpstreamFailure {
    const ofClient = blames === 'client' || this.#isClientGrant;
    const summary = ofClient ? 'its issuer refused the client' : 'its issuer refused to renew the login';
    // Some issuers blame the client for a dead refresh token.
    const orLogIn = this.#isClientGrant ? '' : `, or run: ${this.#command}`;
    const remedy = ofClient ? `Check "oauth"${orLogIn}` : `Run: ${this.#command}`;
    const failure = this.host.failure('unauthorized', `${summary} (${message})`, { summary, remedy });
    this.#refusedRenewal = { failure, until: Date.now() + PAUSE_MS };
    return failure;
  }

  #tokenRefused(): UpstreamFailure {
    const remedy = this.#isClientGrant ? 'Check "oauth"' : `Run: ${this.#command}`;
    return this.#unauthorized('it refuses even a new token', remedy);
  }

  #unauthorized(problem: string, remedy: string): UpstreamFailure {
    return this.host.failure('unauthorized', problem, { remedy });
  }
}
