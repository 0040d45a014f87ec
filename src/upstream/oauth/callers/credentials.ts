import type { UpstreamFailure } from '../../../protocol/failure.js';
import type { TransportHost } from '../../transports/transport.js';
import { reasonOf } from '../issuer.js';
import { TokenRefusal } from '../refusal.js';
import type { Tokens } from '../store.js';
import type { TokenSource } from './kinds.js';

/** How long a failed early renewal, or a new token that the server refused too, keeps us from asking again. */
const PAUSE_MS = 5000;

/** The tokens of a connection that acts as one caller. */
export class CallerCredentials {
  #tokens: Tokens | undefined;
  #header: string | undefined;
  #renewAt = 0;
  #refusedUntil = 0;

  constructor(
    private readonly source: TokenSource,
    private readonly host: TransportHost,
  ) {}

  authorization(): string | undefined | Promise<string | undefined> {
    return Date.now() < this.#renewAt ? this.#header : this.#renewBeforeExpiry();
  }

  async renew(used: string | undefined): Promise<void> {
    if (used !== this.#header) return;
    if (Date.now() < this.#refusedUntil) throw this.#unauthorized('it refuses even a new token');
    await this.#replaceTokens();
  }

  refusal(status: number, challenge = ''): Error | undefined {
    if (status !== 401) {
      return challenge.includes('insufficient_scope')
        ? this.#unauthorized('your token lacks a scope', status)
        : undefined;
    }
    this.#refusedUntil = Date.now() + PAUSE_MS;
    return this.#unauthorized('it refuses even a new token');
  }

  async #renewBeforeExpiry(): Promise<string | undefined> {
    try {
      await this.#replaceTokens();
    } catch (error) {
      const { expiresAt = 0 } = this.#tokens ?? {};
      if (Date.now() >= expiresAt) throw error;
      this.#renewAt = Math.min(expiresAt, Date.now() + PAUSE_MS);
    }
    return this.#header;
  }

  async #replaceTokens(): Promise<void> {
    const tokens = await this.source.tokens(this.#tokens?.access).catch((error: unknown) => {
      // A refused client is the operator's to mend, and counts against the server.
      const callers = error instanceof TokenRefusal && error.blames !== 'client';
      const summary = 'could not get an OAuth token';
      const remedy = callers ? this.source.remedy : undefined;
      throw this.host.failure(callers ? 'unauthorized' : 'unavailable', `${summary}: ${reasonOf(error)}`, {
        summary,
        remedy,
      });
    });
    this.#tokens = tokens;
    this.#renewAt = tokens ? (tokens.renewAt ?? Infinity) : 0;
    if (!tokens) throw this.#unauthorized('your login has ended');
    this.#header = `Bearer ${tokens.access}`;
  }

  #unauthorized(problem: string, status?: number): UpstreamFailure {
    return this.host.failure('unauthorized', problem, { remedy: this.source.remedy, status });
  }
}
