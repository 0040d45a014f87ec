import { type Ask, type Call, type Client, logThreshold, type Notify } from '../../protocol/call.js';
import { Cancellation } from '../../protocol/cancellation.js';
import { Code, RpcError } from '../../protocol/errors.js';
import type { JsonObject } from '../../protocol/json/json.js';
import type { Notification, Request } from '../../protocol/messages.js';
import { relatedTask } from '../../protocol/meta.js';
import { reaches } from '../../protocol/vocabulary.js';
import type { Peer } from './peer.js';
import type { Related, PendingRequest } from './requests.js';

/** Where an upstream's messages go when no single call is behind them. */
export interface Unattributed {
  notify: Notify;
  ask: Ask;
  /** The server asked for input, and any of its running requests may depend on the answer. */
  asked(): void;
  /** Answers `roots/list`, if need be through `askClient`. */
  roots(askClient: () => Promise<JsonObject>): Promise<JsonObject>;
}

const QUESTIONS = ['sampling/createMessage', 'elicitation/create', 'roots/list'];
const ABOUT_THE_SERVER = /^notifications\/(tools|prompts|resources|tasks|elicitation)\//;
/** The part of `limits.inputTimeout` for which an unanswered question may block other calls' questions. */
const GRACE_FRACTION = 1 / 10;

/** Hands an upstream's own requests and notifications to the client that caused them. */
export class Inbound {
  /** The questions that clients have yet to answer, keyed by the cancellation that withdraws each. */
  readonly #open = new Map<Cancellation, { source: ClientRequest; since: number }>();

  constructor(
    private readonly unattributed: Unattributed,
    /** Whether the connection serves one client only. */
    private readonly isExclusive: () => boolean,
  ) {}

  notification(peer: Peer, { method, params }: Notification, related: Related): void {
    const isLog = method === 'notifications/message';
    if (isLog || (!ABOUT_THE_SERVER.test(method) && (related || this.isExclusive()))) {
      const { calls, late, client } = attribute(peer, related, params);
      const readers = calls.filter(
        ({ call }) => !isLog || reaches(params.level, logThreshold(call.client, call.logLevel)),
      );
      if (calls.length > 0 && (client || this.isExclusive())) return readers.at(-1)?.call.notify(method, params);
      if (late && !this.isExclusive()) {
        const session = client?.session;
        if (session && reaches(params.level, logThreshold(client, session.logLevel))) session.notify(method, params);
        return;
      }
    }
    this.unattributed.notify(method, params);
  }

  request(peer: Peer, request: Request, related: Related, ended: Cancellation): Promise<JsonObject> {
    const pass = (): Promise<JsonObject> => this.#pass(peer, request, related, ended);
    return request.method === 'roots/list' ? this.unattributed.roots(pass) : pass();
  }

  async #pass(peer: Peer, request: Request, related: Related, ended: Cancellation): Promise<JsonObject> {
    const { method, params } = request;
    if (method === 'ping') return {};
    if (!QUESTIONS.includes(method)) return this.unattributed.ask(method, params, ended);
    const { calls, late, client } = attribute(peer, related, params);
    const certain = calls.length === 0 || client !== undefined;
    if (calls.length > 1 || !certain) this.unattributed.asked();
    if (!certain && !this.isExclusive()) {
      if (calls.length > 1) this.#withdrawIgnored(calls, peer.limits);
      throw new RpcError(
        Code.internalError,
        `mcp-federate cannot tell which client's call caused this ${method}: calls that may be different clients' overlap. ` +
          (late ? 'One of them was cancelled, but may still be running. ' : '') +
          remedyForOverlap(calls),
      );
    }
    const source = calls.findLast((each) => each.method === 'tools/call') ?? calls.at(-1);
    if (!source) return this.unattributed.ask(method, params, ended);
    const question = new Cancellation();
    ended.on((reason) => question.cancel(reason));
    const answer = source.call.ask(method, params, question).finally(() => this.#open.delete(question));
    this.#open.set(question, { source, since: Date.now() });
    return source.deadline ? source.deadline.pauseFor(answer) : answer;
  }

  /**
   * Any running call may be the source of a question, even one that awaits an answer. Failing its question lets the
   * server end it, which proves that it will ask no more. Cancelling the call would prove nothing.
   */
  #withdrawIgnored(calls: ClientRequest[], { inputTimeout }: Peer['limits']): void {
    for (const [question, { source, since }] of this.#open) {
      if (Date.now() - since < inputTimeout * GRACE_FRACTION || !calls.includes(source)) continue;
      const why = `The client has not answered for ${Date.now() - since} ms, which kept other calls' questions from being asked`;
      question.cancel(new RpcError(Code.internalError, why));
    }
  }
}

/** A pending request that a client made. */
type ClientRequest = PendingRequest & { call: Call };

interface Attribution {
  /** The running calls that may have caused a message, oldest first. */
  calls: ClientRequest[];
  /** Whether a call that was answered or abandoned may have caused it. */
  late: boolean;
  /** The client of all these calls, if they are known to be one client's. */
  client: Client | undefined;
}

/** Works out which client's call made an upstream ask or log something, where the message does not say. */
function attribute(peer: Peer, related: Related, params: JsonObject): Attribution {
  if (related && related !== 'ended') return known(related.call ? [related as ClientRequest] : []);
  // The proxy itself polls tasks on their clients' behalf, and a poll causes nothing. Nor does a stream.
  const calls = peer
    .pendingRequests()
    .filter((each): each is ClientRequest => !!each.call && !each.stream && each.method !== 'tasks/get');
  const task = relatedTask(params);
  if (task) return known(calls.filter((each) => each.method === 'tasks/result' && each.params.taskId === task.taskId));
  if (related) return { calls: [], late: true, client: undefined };
  const abandoned = peer.unfinished().clients;
  const [first, ...others] = [...calls.map(({ call }) => call.client), ...abandoned];
  // Two stateless requests may come from different clients, even if their caller is the same.
  const sameClient = others.every((other) => first?.id !== undefined && other?.id === first.id);
  return { calls, late: abandoned.length > 0, client: sameClient ? first : undefined };
}

function known(calls: ClientRequest[]): Attribution {
  return { calls, late: false, client: calls[0]?.call.client };
}

/** Only a client that can be told from the others is given a connection that is surely its own. */
function remedyForOverlap(calls: ClientRequest[]): string {
  return calls.filter(({ call }) => call.client.id === undefined).length < 2
    ? 'Try again, or set "isolation": "connection" for this server'
    : 'Make such calls one at a time, or give each client its own Mcp-Federate-Client header';
}
