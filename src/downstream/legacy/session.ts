import { randomUUID } from 'node:crypto';
import type { Gateway } from '../../federation/pipeline/gateway.js';
import type { Call, Client, ClientSession } from '../../protocol/call.js';
import type { Caller } from '../../protocol/caller.js';
import type { Cancellation } from '../../protocol/cancellation.js';
import { Code, invalidParams, requireString, RpcError } from '../../protocol/errors.js';
import { asObject, type JsonObject, stringify } from '../../protocol/json/json.js';
import { encodeNotification, encodeResponse, type Message, type Request } from '../../protocol/messages.js';
import { decodeResult, EncodedResult, type Result } from '../../protocol/results.js';
import { LEGACY_REVISIONS, type LogLevel, NEWEST_LEGACY, TOPICS } from '../../protocol/vocabulary.js';
import { isDroppable, Outbox } from '../outbox.js';
import { requireAbleToAnswer, paramsForEra } from '../questions.js';
import { finishWithError, notifyAhead, type Reply, resultResponse } from '../reply.js';
import { Running } from '../running.js';
import { ClientRequests } from './client-requests.js';
import { fitResult, fits } from './revisions.js';

// Every session keeps its client's capabilities and name, and real ones are under a kilobyte.
const MAX_PROFILE_LENGTH = 16_384;

/** A legacy client, from its `initialize` to its end. Idle ones are many, so most of its state is made on first use. */
export class Session implements ClientSession {
  readonly id = randomUUID();
  readonly topics = TOPICS;
  readonly client: Client;
  readonly outbox: Outbox;
  logLevel: LogLevel | undefined;
  closed = false;
  #running: Running | undefined;
  #requests: ClientRequests | undefined;
  /** What is held back until the client has said that it is ready. */
  #held: string[] | undefined = [];

  /** Throws if `params` is not a valid `initialize`. */
  constructor(
    private readonly gateway: Gateway,
    caller: Caller,
    params: JsonObject,
    overflowed: (session: Session) => void,
  ) {
    const wanted = requireString(params, 'protocolVersion');
    const info = asObject(params.clientInfo);
    this.client = {
      caller,
      era: 'legacy',
      revision: LEGACY_REVISIONS.find((revision) => revision === wanted) ?? NEWEST_LEGACY,
      capabilities: asObject(params.capabilities) ?? {},
      info: { name: info?.name, version: info?.version, instance: info?.instance },
      needsRounds: true,
      session: this,
      id: this.id,
    };
    if (stringify([this.client.capabilities, this.client.info ?? null]).length > MAX_PROFILE_LENGTH) {
      throw invalidParams(`"capabilities" and the client's name exceed ${MAX_PROFILE_LENGTH} characters`);
    }
    this.outbox = new Outbox(() => overflowed(this));
    gateway.attach(this);
  }

  get stream(): ClientSession['stream'] {
    return this.outbox.outlet ? 'open' : this.outbox.detached ? 'closed' : 'unopened';
  }

  get busy(): boolean {
    return (this.#running?.size ?? 0) > 0;
  }

  /** Only requests and invalid messages use their `reply`. */
  receive(message: Message, reply: Reply): void {
    if (message.kind === 'request') this.#serve(message, reply);
    else if (message.kind === 'invalid') finishWithError(reply, message.id, message.error);
    else if (message.kind === 'response') this.#requests?.answered(message);
    else if (message.method === 'notifications/cancelled') this.#running?.cancel(message.params);
    else if (message.method === 'notifications/initialized') this.#ready();
    else this.gateway.notified(this.client, message.method, message.params);
  }

  notify(method: string, params: JsonObject): void {
    this.#post(encodeNotification(method, params), isDroppable(method));
  }

  async ask(
    method: string,
    params: JsonObject,
    cancellation: Cancellation,
    send?: (text: string) => void,
  ): Promise<JsonObject> {
    if (this.closed) throw new RpcError(Code.internalError, 'The client has disconnected');
    requireAbleToAnswer(this.client, method, params);
    this.#requests ??= new ClientRequests(this.gateway.limits);
    const question = paramsForEra(this.client, method, params);
    return this.#requests.ask(method, question, cancellation, send ?? ((text) => this.#post(text)));
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.#running?.cancelAll();
    this.#requests?.close();
    this.gateway.detach(this);
  }

  #post(message: string, droppable = false): void {
    if (!this.#held) this.outbox.post(message, droppable);
    else if (!droppable && !this.#held.includes(message)) this.#held.push(message);
  }

  #ready(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const message of held) this.outbox.post(message);
  }

  #serve(request: Request, reply: Reply): void {
    // Some clients never send `notifications/initialized`.
    if (this.#held && request.method !== 'initialize' && request.method !== 'ping') this.#ready();
    const running = (this.#running ??= new Running());
    const cancellation = running.begin(request.id);
    const call: Call = {
      method: request.method,
      params: request.params,
      client: this.client,
      cancellation,
      logLevel: this.logLevel,
      notify: (method, params) => notifyAhead(reply, method, params),
      ask: (method, params, ended) =>
        this.ask(method, params, ended, reply.streams === false ? undefined : (text) => reply.send(text)),
      arrival: { id: request.id, via: reply.via },
      headers: undefined,
      route: { upstream: '', cache: '' },
    };
    const fail = (error: unknown): void => {
      running.end(cancellation);
      finishWithError(reply, request.id, cancellation.reason ?? error);
    };
    const succeed = (result: Result | Promise<Result>): void => {
      if (result instanceof Promise) {
        result.then(succeed).catch(fail);
        return;
      }
      if (cancellation.reason) return fail(cancellation.reason);
      running.end(cancellation);
      const response =
        result instanceof EncodedResult && fits(request.method, result, this.client.revision)
          ? resultResponse(request.id, result.members, result.meta && `"_meta":{${result.meta}}`)
          : encodeResponse(request.id, fitResult(request.method, decodeResult(result), this.client.revision));
      this.gateway.sent(call, response);
      reply.finish(response);
    };
    try {
      succeed(this.gateway.handle(call));
    } catch (error) {
      fail(error);
    }
  }
}
