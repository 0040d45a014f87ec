import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import type { Gateway } from '../../federation/pipeline/gateway.js';
import { type Caller, holderOf } from '../../protocol/caller.js';
import { Cancellation } from '../../protocol/cancellation.js';
import { toRpcError } from '../../protocol/errors.js';
import { disguisedMethod } from '../../protocol/lookalikes.js';
import { type Message, type Request } from '../../protocol/messages.js';
import { eraOf, LEGACY_REVISIONS, MODERN } from '../../protocol/vocabulary.js';
import { batchRefusal, expectsReply, serveBatch } from '../legacy/batch.js';
import { Session } from '../legacy/session.js';
import type { ModernEndpoint } from '../modern/endpoint.js';
import { claimsModern, type Envelope, openEnvelope, unsupportedVersion } from '../modern/envelope.js';
import { readMessage } from './body.js';
import { checkMirrored, clientId, contradiction } from './header-checks.js';
import { type Accepted, accepted, acceptedBy, cancelOnHangUp, HttpReply, refuse } from './response.js';
import { Sessions } from './sessions.js';

const SILENCE_MS = 20_000;
/** What the specification has a server assume. */
const WITHOUT_VERSION_HEADER = '2025-03-26';

interface Post {
  headers: IncomingHttpHeaders;
  response: ServerResponse;
  caller: Caller;
  accept: Accepted;
}

/** Streamable HTTP, for both eras on one path. */
export class McpRoute {
  readonly sessions: Sessions;

  constructor(
    private readonly gateway: Gateway,
    private readonly modern: ModernEndpoint,
  ) {
    this.sessions = new Sessions(gateway.limits);
  }

  handle(request: IncomingMessage, response: ServerResponse, caller: Caller): void {
    const { method, headers } = request;
    const accept = acceptedBy(request);
    if (method === 'POST') {
      if (!accept) return refuse(response, 406, 'Accept must list application/json or text/event-stream');
      return readMessage(request, response, this.gateway.limits, (message) =>
        this.#post(message, { headers, response, caller, accept }),
      );
    }
    if ((method !== 'GET' && method !== 'DELETE') || headers['mcp-session-id'] === undefined) {
      response.setHeader('allow', 'POST');
      return refuse(response, 405, 'Send MCP messages with POST. GET and DELETE need an Mcp-Session-Id');
    }
    const session = this.#session(headers, response, caller);
    if (!session) return;
    if (method === 'DELETE') {
      this.sessions.end(session);
      response.end();
    } else if (accept && accept !== 'json') openStream(session, response);
    else refuse(response, 406, 'Accept must list text/event-stream');
  }

  #post(message: Message | Message[], post: Post): void {
    const { headers, response, caller } = post;
    if (Array.isArray(message)) return this.#batch(message, post);
    if (message.kind === 'invalid') return refuse(response, 400, message.error, message.id);
    const modern =
      eraOf(headers['mcp-protocol-version']) === 'modern' ||
      (message.kind !== 'response' && claimsModern(message.params));
    if (message.kind === 'request') {
      if (modern) return this.#serveModern(message, post);
      if (message.method === 'initialize') return this.#initialize(message, post);
    } else if (modern) {
      const refusal =
        message.kind === 'response' ? `A client of ${MODERN} sends no responses` : contradiction(message, headers);
      return refusal ? refuse(response, 400, refusal) : accepted(response);
    }
    if (message.kind === 'notification' && disguisedMethod(message.method)) {
      return refuse(response, 400, 'This method is a request, and needs an "id"');
    }
    // Without a session, an id could be another client's.
    if (message.kind !== 'request' && headers['mcp-session-id'] === undefined) return accepted(response);
    const session = this.#session(headers, response, caller, message);
    if (!session) return;
    const reply = new HttpReply(response, post.accept);
    session.receive(message, reply);
    this.#respond(expectsReply(message), session, reply, response);
  }

  #serveModern(request: Request, post: Post): void {
    const { headers, response, caller } = post;
    let envelope: Envelope;
    try {
      checkMirrored(request, headers);
      envelope = openEnvelope(request.params, caller, clientId(headers, caller));
    } catch (error) {
      return refuse(response, 400, toRpcError(error), request.id);
    }
    if (request.method === 'subscriptions/listen' && post.accept === 'json') {
      return refuse(response, 406, 'Accept must list text/event-stream', request.id);
    }
    const cancellation = new Cancellation();
    const reply = new HttpReply(response, post.accept);
    this.modern.serve(request, envelope, reply, cancellation, headers);
    if (reply.over && !response.destroyed) return;
    streamIfSlow(reply, response);
    cancelOnHangUp(response, cancellation);
  }

  #initialize(request: Request, { response, caller, accept }: Post): void {
    let session: Session;
    try {
      session = new Session(this.gateway, caller, request.params, this.sessions.end);
    } catch (error) {
      return refuse(response, 400, toRpcError(error), request.id);
    }
    this.sessions.add(session);
    response.setHeader('mcp-session-id', session.id);
    session.receive(request, new HttpReply(response, accept));
  }

  #batch(messages: Message[], post: Post): void {
    const { headers, response, caller } = post;
    if (eraOf(headers['mcp-protocol-version']) === 'modern') return refuse(response, 400, `${MODERN} has no batches`);
    if (headers['mcp-session-id'] === undefined) return refuse(response, 400, 'A batch needs an Mcp-Session-Id');
    const session = this.#session(headers, response, caller);
    if (!session) return;
    const refusal = batchRefusal(session, messages);
    if (refusal) return refuse(response, 400, refusal);
    const reply = new HttpReply(response, post.accept);
    serveBatch(session, messages, reply);
    this.#respond(messages.some(expectsReply), session, reply, response);
  }

  #respond(expectsAnswer: boolean, session: Session, reply: HttpReply, response: ServerResponse): void {
    if (!expectsAnswer) return accepted(response);
    if (reply.over) return;
    this.sessions.keepWhileOpen(session, response);
    streamIfSlow(reply, response);
  }

  /** The session that a legacy request names. If there is none, the request has been answered. */
  #session(
    headers: IncomingHttpHeaders,
    response: ServerResponse,
    caller: Caller,
    message?: Message,
  ): Session | undefined {
    const id = message?.kind === 'request' ? message.id : undefined;
    const version = headers['mcp-protocol-version']?.toString();
    const sessionId = headers['mcp-session-id']?.toString();
    if (version !== undefined && !LEGACY_REVISIONS.includes(version)) {
      refuse(response, 400, unsupportedVersion(version), id);
    } else if (sessionId === undefined) {
      const client = `${holderOf(caller)}\n${headers['mcp-federate-client']?.toString()}\n${headers['user-agent']}\n${version}`;
      const params = { protocolVersion: version ?? WITHOUT_VERSION_HEADER };
      return this.sessions.implied(client, caller, () => new Session(this.gateway, caller, params, this.sessions.end));
    } else {
      const session = this.sessions.use(sessionId, caller);
      if (session) return session;
      refuse(response, 404, 'The session is unknown or has expired. Send initialize again', id);
    }
    return undefined;
  }
}

/** A client that reconnects may not know that its old stream is dead, so the newer one wins. */
function openStream({ outbox }: Session, response: ServerResponse): void {
  (outbox.outlet as HttpReply | undefined)?.finish(undefined);
  const stream = new HttpReply(response);
  stream.openStream();
  response.flushHeaders();
  response.on('close', () => {
    if (outbox.outlet === stream) outbox.attach(undefined);
  });
  outbox.attach(stream);
}

/** HTTP clients and gateways give up on a response that stays silent, so a slow one becomes a stream, which does not. */
function streamIfSlow(reply: HttpReply, response: ServerResponse): void {
  if (reply.over || !reply.streams) return;
  const timer = setTimeout(() => {
    if (reply.over) return;
    reply.openStream();
    response.flushHeaders();
  }, SILENCE_MS);
  response.on('close', () => clearTimeout(timer));
}
