import { LRUCache } from 'lru-cache';
import type { Limits, ServerConfig } from '../../config/types.js';
import { Cancellation } from '../../protocol/cancellation.js';
import { Code, RpcError, toRpcError } from '../../protocol/errors.js';
import { asObject, type Json, type JsonObject, stringify } from '../../protocol/json/json.js';
import { decode, encodeNotification, encodeRequest, encodeResponse, sniffId } from '../../protocol/messages.js';
import type { Message, Notification, Request, RequestId } from '../../protocol/messages.js';
import { firstNonSpace } from '../../protocol/json/payload.js';
import { TransientMap } from '../../base/transient-map.js';
import { eraOf, Meta } from '../../protocol/vocabulary.js';
import type { Log } from '../../telemetry/log.js';
import { type FailureKind, type FailureOptions, UpstreamFailure } from '../../protocol/failure.js';
import { methodOf } from '../../protocol/methods.js';
import { redactError, redactReport } from './redaction.js';
import { ownId, type PendingRequest, type Related, type PeerRequestOptions } from './requests.js';
import type { OpenTransport, Transport, TransportHost } from '../transports/transport.js';
import { Unfinished, type UnfinishedWork } from './unfinished.js';

export interface PeerEvents {
  notification(peer: Peer, message: Notification, related: Related): void;
  request(peer: Peer, message: Request, related: Related, cancellation: Cancellation): Promise<JsonObject>;
  /** Notifications outside any request can arrive again, or may be missed from here on. */
  listening(peer: Peer, listening: boolean): void;
  ended(peer: Peer, failure: UpstreamFailure): void;
  stderr(line: string): void;
}

export interface PeerOptions {
  server: ServerConfig;
  limits: Limits;
  log: Log;
}

const TASKS_WITH_PROGRESS = 1000;
const JSON_START = new Set<number | undefined>(Buffer.from('{['));

/** JSON-RPC with one upstream over one transport: ids, answers, progress and cancellation. */
export class Peer implements TransportHost {
  /** Set by `start`. */
  transport!: Transport;
  readonly limits: Limits;
  /** The protocol revision of the messages that follow. */
  revision: string | undefined;
  /** Whether notifications outside any request can arrive. */
  listening = true;
  /** Counts messages, as a sign of life. */
  received = 0;
  endedBy: UpstreamFailure | undefined;
  readonly #pending = new TransientMap<number, PendingRequest>();
  readonly #unfinished = new Unfinished(
    () => this.options.server.pingInterval,
    (id) => this.transport.abandon?.(id),
  );
  /** The server's own requests that await our answer, by id. */
  readonly #incoming = new Map<string, Cancellation>();
  /** Requests that became legacy tasks, whose progress goes on after their answer. */
  #tasks: LRUCache<number, PendingRequest> | undefined;
  #stderrListener: ((line: string) => void) | undefined;
  #nextId = 1;
  #closing: Promise<void> | undefined;

  constructor(
    private readonly options: PeerOptions,
    private readonly events: PeerEvents,
  ) {
    this.limits = options.limits;
  }

  get streamPerRequest(): boolean {
    return this.transport.streamPerRequest;
  }

  /** Whether the server can keep state for this peer: it is a process of ours, or has given us a session. */
  get hasSession(): boolean {
    return !this.streamPerRequest || this.transport.session !== undefined;
  }

  /** Whether the server has asked for a wait, which the proxy's own polling must keep. */
  get throttled(): boolean {
    return Date.now() < (this.transport.retryAt ?? 0);
  }

  /** What the server may still be doing though no request waits for it. */
  unfinished(): UnfinishedWork {
    return this.#unfinished.snapshot();
  }

  pendingRequests(): PendingRequest[] {
    return [...this.#pending.values()];
  }

  start(open: OpenTransport): void {
    this.transport = open(this);
  }

  async listen(): Promise<void> {
    await this.transport.listen?.();
  }

  /** Resolves when the server prints a line that passes `test`. */
  printed(test: (line: string) => boolean): Promise<void> {
    return new Promise((resolve) => (this.#stderrListener = (line) => test(line) && resolve()));
  }

  request(method: string, params: JsonObject, options: PeerRequestOptions = {}): Promise<JsonObject> {
    const { call, deadline, headers, stream } = options;
    if (deadline?.reason) return Promise.reject(deadline.reason);
    if (this.endedBy) return Promise.reject(this.endedBy.withKind('unavailable'));
    const id = this.#nextId++;
    options.onSend?.(id, this.transport.session);
    const meta = asObject(params._meta);
    const progressToken = meta?.progressToken;
    // Two clients may have chosen the same token; our request id is unique.
    const sent = progressToken === undefined ? params : { ...params, _meta: { ...meta, progressToken: id } };
    return new Promise((resolve, reject) => {
      this.#pending.set(id, { method, params, call, deadline, stream, progressToken, resolve, reject });
      this.transport.send(encodeRequest(id, method, sent), { id, method, params, headers });
      deadline?.on((reason) => this.#abandon(id, reason));
    });
  }

  notify(method: string, params?: JsonObject, delivered?: () => void): void {
    if (this.#closing) delivered?.();
    else this.transport.send(encodeNotification(method, params), undefined, delivered);
  }

  close(failure = this.failure('lost', 'the connection was closed'), hurried?: Promise<void>): Promise<void> {
    this.endedBy ??= failure;
    if (this.#closing) return this.#closing;
    this.#closing = this.transport.close(hurried);
    this.#unfinished.close();
    for (const id of this.#pending.keys()) this.#take(id)?.reject(failure);
    for (const cancellation of this.#incoming.values()) cancellation.cancel(failure);
    return this.#closing;
  }

  receive(bytes: Buffer, relatedId?: number): void {
    // Text that is not JSON, such as a banner, is recognised without the cost of a failed parse.
    if (!JSON_START.has(firstNonSpace(bytes))) return this.stderr(bytes.toString());
    const decoded = decode(bytes, this.limits.nesting);
    for (const message of Array.isArray(decoded) ? decoded : [decoded]) this.#handle(message, bytes, relatedId);
  }

  isPending(id: number): boolean {
    return this.#pending.has(id);
  }

  fail(id: RequestId | undefined, failure: UpstreamFailure): void {
    const request = this.#take(id);
    if (request) this.transport.answered?.(ownId(id));
    if (request) request.reject(failure);
    else if (id === undefined) this.options.log.warn(`${failure.message}; it names no request`);
    else if (failure.kind === 'bad-answer') this.#unfinished.answered(ownId(id));
  }

  end(failure: UpstreamFailure): void {
    this.endAfterAnswers(failure);
    void this.close(failure);
  }

  endAfterAnswers(failure: UpstreamFailure): void {
    const first = !this.endedBy;
    this.endedBy ??= failure;
    if (first) this.events.ended(this, failure);
    if (this.#pending.size === 0) void this.close(failure);
  }

  setListening(listening: boolean): void {
    if (listening === this.listening || this.endedBy) return;
    this.listening = listening;
    this.events.listening(this, listening);
  }

  /** Like `setListening(false)`, but reported also during an earlier gap. */
  reportGap(): void {
    this.listening = true;
    this.setListening(false);
  }

  stderr(line: string): void {
    this.#stderrListener?.(line);
    this.events.stderr(line);
  }

  failure(kind: FailureKind, problem: string, options: FailureOptions = {}): UpstreamFailure {
    const { server, log } = this.options;
    const remedy = options.remedy && log.redact(options.remedy);
    const answer = options.answer && redactError(options.answer, log);
    return new UpstreamFailure(kind, server.name, log.redact(problem), { ...options, remedy, answer });
  }

  #handle(message: Message, bytes: Buffer, relatedId: number | undefined): void {
    if (message.kind === 'invalid') {
      // Servers also print JSON log lines to stdout, and those may have an "id" of their own.
      const id = bytes.includes('"jsonrpc"') ? (message.id ?? sniffId(bytes, bytes)) : undefined;
      if (id === undefined) return this.stderr(bytes.toString());
      // The parser's own message quotes a character of the text, which may be part of a secret.
      const flaw = message.error.code === Code.parseError ? 'it is not valid JSON' : message.error.message;
      const summary = 'the answer is malformed';
      return this.fail(id, this.failure('bad-answer', `${summary}: ${flaw}`, { summary }));
    }
    this.received++;
    if (message.kind === 'response') return this.#settle(ownId(message.id ?? relatedId), message.outcome);
    const related = this.#find(relatedId) ?? (relatedId === undefined ? undefined : 'ended');
    if (message.kind === 'request') void this.#answer(message, related);
    else this.#notified(message, related);
  }

  #settle(id: number, outcome: JsonObject | RpcError): void {
    const request = this.#take(id);
    if (request) this.transport.answered?.(id);
    else this.#unfinished.answered(id);
    if (outcome instanceof RpcError) return request?.reject(redactError(outcome, this.options.log));
    if (showsRunningTask(outcome)) this.#unfinished.sawTask();
    if (outcome.task && request?.progressToken !== undefined) {
      (this.#tasks ??= new LRUCache({ max: TASKS_WITH_PROGRESS })).set(id, request);
    }
    request?.resolve(outcome);
  }

  #progress(method: string, params: JsonObject): void {
    const running = this.#find(params.progressToken);
    const request = running ?? this.#tasks?.get(ownId(params.progressToken));
    if (request?.progressToken === undefined) return;
    running?.deadline?.extend();
    // A task outlives its call, so its progress goes to the session.
    const recipient = running ? request.call : request.call?.client.session;
    recipient?.notify(method, { ...redactReport(params, this.options.log), progressToken: request.progressToken });
  }

  #notified(message: Notification, related: Related): void {
    const { method, params } = message;
    const listenId = asObject(params._meta)?.[Meta.subscriptionId];
    const pending = related === 'ended' ? undefined : related;
    if (listenId !== undefined || pending?.stream) (pending ?? this.#find(listenId))?.stream?.(method, params);
    else if (method === 'notifications/message') {
      this.events.notification(this, { ...message, params: redactReport(params, this.options.log) }, related);
    } else if (method === 'notifications/progress') this.#progress(method, params);
    else if (method === 'notifications/cancelled') {
      if (eraOf(this.revision) === 'legacy') this.#incoming.get(stringify(params.requestId ?? null))?.cancel();
      else if (this.#find(params.requestId)?.stream) this.#take(params.requestId)?.resolve({});
    } else this.events.notification(this, message, related);
  }

  async #answer(message: Request, related: Related): Promise<void> {
    const key = stringify(message.id);
    const cancellation = new Cancellation();
    this.#incoming.set(key, cancellation);
    const outcome = await this.events.request(this, message, related, cancellation).catch(toRpcError);
    this.#incoming.delete(key);
    if (!cancellation.reason) this.transport.send(encodeResponse(message.id, outcome));
  }

  #abandon(id: number, reason: Error): void {
    const request = this.#take(id);
    if (!request) return;
    const { method, call } = request;
    const { streamPerRequest } = this.transport;
    // On modern HTTP, closing the stream is the cancellation, and nothing more can come of the request.
    const mayGoOn = eraOf(this.revision) === 'legacy' || !streamPerRequest;
    if (mayGoOn) this.notify('notifications/cancelled', { requestId: id, reason: reason.message });
    if (mayGoOn && call) this.#unfinished.abandon(id, method, call);
    if (mayGoOn && streamPerRequest && methodOf(method).effect === 'runs') this.#unfinished.keepStream(id);
    else this.transport.abandon?.(id);
    request.reject(reason);
  }

  #find(id: Json | undefined): PendingRequest | undefined {
    return id === undefined ? undefined : this.#pending.get(ownId(id));
  }

  #take(id: Json | undefined): PendingRequest | undefined {
    const request = this.#find(id);
    if (!request) return undefined;
    this.#pending.delete(ownId(id));
    if (this.endedBy && this.#pending.size === 0) void this.close();
    return request;
  }
}

/** A legacy server wraps a new task in `task`. Otherwise its state is the result itself. */
function showsRunningTask(result: JsonObject): boolean {
  const { taskId, status } = asObject(result.task) ?? result;
  return taskId !== undefined && (status === 'working' || status === 'input_required');
}
