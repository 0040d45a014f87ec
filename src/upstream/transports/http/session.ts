import { Code, RpcError } from '../../../protocol/errors.js';
import type { UpstreamFailure } from '../../../protocol/failure.js';
import { encodeNotification, encodeRequest } from '../../../protocol/messages.js';
import { backoff } from '../../../base/waiting.js';
import { HttpClient } from './client.js';
import type { HttpRequest } from './exchange.js';
import { answerIn, errorIn, isHandshake, type HttpReply, retryAfter } from './replies.js';
import type { SentRequest, TransportHost } from '../transport.js';

const PROBE_WAIT_MS = 3000;
const LONGEST_PAUSE_MS = 300_000;
let probes = 0;

/**
 * `forgotten`: the server rejected the request unread, so it may be sent again.
 * `ended`: the session is gone too, but the request may have run.
 */
export type SessionState = 'alive' | 'forgotten' | 'ended';

export const sessionExpired = (host: TransportHost): UpstreamFailure => host.failure('expired', 'the session expired');

/** For a forgotten session the specification says 404. Servers modelled on the SDK's examples say 400, and some 410. */
const meansExpired = (status: number): boolean => status === 400 || status === 404 || status === 410;
const isThrottled = (reply: HttpReply): boolean => reply.status === 429 || retryAfter(reply) !== undefined;

interface Pong {
  reply: HttpReply;
  served: boolean;
}

/**
 * Finds out whether a refusal was about the session. Servers give the same statuses to the errors of requests that ran,
 * and some echo the id when they refuse a session. A ping tells the two apart: if the session is gone, it is refused alike.
 */
export class SessionCheck {
  /** The `initialize` that opened the session, if sending it again opens another. */
  initialize: SentRequest | undefined;
  #comparison: Promise<boolean> | undefined;
  #inconclusive = 0;
  #pausedUntil = 0;

  constructor(private readonly client: HttpClient) {}

  /** `post` addresses the session, and `refused` is the reply to `sent`, or to a message that is no request. */
  async judge(post: HttpRequest, refused: HttpReply, sent?: SentRequest): Promise<SessionState> {
    const usual = meansExpired(refused.status);
    if ((sent && isHandshake(sent.method)) || (!usual && !this.#mayCompare(refused))) return 'alive';
    const answer = answerIn(this.client.host, refused, sent?.id)?.outcome;
    if (answer && !(answer instanceof RpcError)) return 'alive';
    const pong = await ping(this.client, post);
    if (pong?.served) return 'alive';
    // A server that ignores pings would hold up each of its errors.
    if (!pong && !usual) this.#pause();
    if (!pong || !meansExpired(pong.reply.status)) {
      if (refused.status === 404 && !answer) return 'forgotten';
      if (!pong || !this.#mayCompare(pong.reply) || !(await this.#onlyThisIsRefused(post))) return 'alive';
    }
    // Any other status may also come from a server that broke down while it ran the request.
    const unread = refused.status >= 400 && refused.status < 500;
    return unread && this.#isAlike(refused, pong.reply, answer) ? 'forgotten' : 'ended';
  }

  #isAlike(refused: HttpReply, pong: HttpReply, answer: RpcError | undefined): boolean {
    if (refused.status !== pong.status) return false;
    if (!answer && (refused.status === 404 || refused.body.length === 0)) return true;
    const [error, other] = [answer ?? errorIn(this.client.host, refused), errorIn(this.client.host, pong)];
    return error ? error.code === other?.code && error.message === other.message : refused.body.equals(pong.body);
  }

  #mayCompare(refusal: HttpReply): boolean {
    return this.initialize !== undefined && !isThrottled(refusal) && Date.now() >= this.#pausedUntil;
  }

  #pause(): void {
    this.#pausedUntil = Date.now() + backoff(3 + this.#inconclusive++, LONGEST_PAUSE_MS);
  }

  /** A 401, a 500 or an error may also be an outage or a bad token, which must not cost the session its state. */
  #onlyThisIsRefused(post: HttpRequest): Promise<boolean> {
    const compare = async (): Promise<boolean> => {
      const gone = (await this.#newSessionIsServed(post)) && (await ping(this.client, post))?.served === false;
      if (!gone) this.#pause();
      this.#comparison = undefined;
      return gone;
    };
    return (this.#comparison ??= compare());
  }

  async #newSessionIsServed({ url, headers: own }: HttpRequest): Promise<boolean> {
    // A client of its own keeps the two sessions' cookies apart.
    const client = new HttpClient(this.client.headers, this.client.credentials, this.client.host);
    const { 'mcp-session-id': _, ...headers } = own;
    const post: HttpRequest = { url, method: 'POST', headers, probe: true };
    const opened = await ask(client, post, 'initialize', this.initialize?.params);
    const session = opened?.reply.headers['mcp-session-id']?.toString();
    let served = false;
    if (session) {
      headers['mcp-session-id'] = session;
      await client.fetchWithin(PROBE_WAIT_MS, { ...post, body: encodeNotification('notifications/initialized') });
      served = (await ping(client, post))?.served === true;
      await client.fetchWithin(PROBE_WAIT_MS, { ...post, method: 'DELETE' });
    }
    await client.close();
    return served;
  }
}

const ping = (client: HttpClient, post: HttpRequest): Promise<Pong | undefined> => ask(client, post, 'ping');

async function ask(client: HttpClient, post: HttpRequest, method: string, params = {}): Promise<Pong | undefined> {
  // No request of the peer's has a string as its id.
  const id = `session-check-${++probes}`;
  const request = { ...post, body: encodeRequest(id, method, params), sent: undefined, probe: true };
  const reply = await client.fetchWithin(PROBE_WAIT_MS, request, id);
  if (!reply) return undefined;
  const outcome = answerIn(client.host, reply, id)?.outcome;
  const error = outcome instanceof RpcError ? outcome : undefined;
  // A server without `ping` has found the session before it looks for the method.
  const served = outcome
    ? !error || error.code === Code.methodNotFound
    : reply.status < 300 && !errorIn(client.host, reply);
  return { reply, served };
}
