import type { IncomingHttpHeaders } from 'node:http';
import type { Gateway } from '../../federation/pipeline/gateway.js';
import type { Cancellation } from '../../protocol/cancellation.js';
import type { Call } from '../../protocol/call.js';
import { Code, RpcError, toRpcError } from '../../protocol/errors.js';
import { asObject, type JsonObject } from '../../protocol/json/json.js';
import { methodOf } from '../../protocol/methods.js';
import { encodeResponse, type Request } from '../../protocol/messages.js';
import type { Payload } from '../../protocol/json/payload.js';
import { EncodedResult, membersText, joinMembers, needsInput, type Result } from '../../protocol/results.js';
import { Quota } from '../../base/quota.js';
import { Meta, PRODUCT } from '../../protocol/vocabulary.js';
import { finishWithError, notifyAhead, type Reply, resultResponse } from '../reply.js';
import { Conversation, type Turn } from './conversation.js';
import type { Envelope } from './envelope.js';
import { serveStream } from './streams.js';
import { WaitingCalls } from './waiting-calls.js';

const SERVER_INFO = membersText({ [Meta.serverInfo]: PRODUCT });

/** Serves the requests of modern clients, whatever their transport. */
export class ModernEndpoint {
  readonly #waiting: WaitingCalls<Conversation>;
  readonly #listening = new Set<Cancellation>();
  readonly #streams = new Quota();

  constructor(private readonly gateway: Gateway) {
    this.#waiting = new WaitingCalls(gateway.limits);
  }

  serve(
    request: Request,
    envelope: Envelope,
    reply: Reply,
    cancellation: Cancellation,
    headers?: IncomingHttpHeaders,
  ): void {
    const { id, method } = request;
    const { client, params, logLevel } = envelope;
    let call: Call | undefined;
    const turn: Turn = {
      cancellation,
      notify(name, message) {
        if (name !== 'notifications/progress') return notifyAhead(reply, name, message);
        // A call that awaited input goes on under the token of the request that resumed it.
        const progressToken = asObject(params._meta)?.progressToken;
        if (progressToken !== undefined) notifyAhead(reply, name, { ...message, progressToken });
      },
      settle: (outcome) => {
        if (outcome instanceof Error) return finishWithError(reply, id, outcome, true);
        const response = this.#response(request, outcome);
        if (call && !needsInput(outcome)) this.gateway.sent(call, response);
        reply.finish(response);
      },
    };
    try {
      if (methodOf(method).queue === 'streams') return this.#openStream(request, envelope, reply, turn, headers);
      const opening = { method, params, client, logLevel, headers, arrival: { id, via: reply.via } };
      const resumed = params.requestState === undefined ? undefined : this.#waiting.take(opening);
      const conversation = resumed ?? new Conversation(this.#waiting, opening);
      call = conversation.call;
      if (resumed) return resumed.attend(turn, asObject(params.inputResponses));
      const result = this.gateway.handle(call);
      if (!(result instanceof Promise)) return turn.settle(result);
      conversation.attend(turn);
      const finish = (outcome: Result | Error): void => conversation.finish(outcome);
      result.then(finish, finish);
    } catch (error) {
      turn.settle(toRpcError(error));
    }
  }

  /** Ends what would otherwise wait for ever: streams, and calls that await input. */
  close(): void {
    for (const cancellation of this.#listening) cancellation.cancel(new Error('The proxy is shutting down'));
    this.#waiting.close();
  }

  #openStream(
    request: Request,
    { client }: Envelope,
    reply: Reply,
    turn: Turn,
    headers: IncomingHttpHeaders | undefined,
  ): void {
    if (!this.#streams.hasRoom(client.caller, this.gateway.limits.sessions)) {
      throw new RpcError(Code.internalError, 'Too many listen streams are open (limits.sessions)');
    }
    this.#streams.count(client.caller, 1);
    this.#listening.add(turn.cancellation);
    void serveStream(this.gateway, request, { client, cancellation: turn.cancellation, headers }, reply)
      .then(turn.settle, turn.settle)
      .finally(() => {
        this.#listening.delete(turn.cancellation);
        this.#streams.count(client.caller, -1);
      });
  }

  #response({ id, method }: Request, result: Result): Payload {
    const alwaysPrivate = this.gateway.config.auth !== undefined;
    if (result instanceof EncodedResult) {
      const scope = alwaysPrivate ? 'private' : result.cacheScope;
      const hints = methodOf(method).cacheHints ? `"ttlMs":${result.ttlMs},"cacheScope":"${scope}",` : '';
      const meta = joinMembers(result.meta, SERVER_INFO);
      return resultResponse(id, result.members, `"resultType":"complete",${hints}"_meta":{${meta}}`);
    }
    const _meta = { ...asObject(result._meta), [Meta.serverInfo]: PRODUCT };
    // On Node 20, a literal that begins with a spread and then adds a key gets a new hidden class each time.
    const sent: JsonObject = { resultType: undefined, ...result, _meta };
    sent.resultType ??= 'complete';
    if (!needsInput(result) && methodOf(method).cacheHints) Object.assign(sent, { ttlMs: 0, cacheScope: 'private' });
    return encodeResponse(id, sent);
  }
}
