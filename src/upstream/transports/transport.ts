import type { Limits } from '../../config/types.js';
import type { JsonObject } from '../../protocol/json/json.js';
import type { RequestId } from '../../protocol/messages.js';
import type { Payload } from '../../protocol/json/payload.js';
import type { FailureKind, FailureOptions, UpstreamFailure } from '../../protocol/failure.js';

export interface SentRequest {
  id: number;
  method: string;
  params: JsonObject;
  headers?: Record<string, string>;
}

/** Carries encoded messages to one upstream. What comes back goes to the `TransportHost`. */
export interface Transport {
  /** Whether each request has a stream of its own, so that an upstream's messages name the request that caused them. */
  readonly streamPerRequest: boolean;
  /** The `Mcp-Session-Id` that the upstream gave. */
  readonly session?: string;
  /** When the wait ends that the upstream has asked for with `Retry-After`. */
  readonly retryAt?: number;
  /** Calls `delivered` once later messages can no longer overtake this one, or have waited long enough for it. */
  send(text: Payload, request?: SentRequest, delivered?: () => void): void;
  /** Request `id` has its answer, which need not have come on its own stream. */
  answered?(id: number): void;
  /** Drops the stream of a request that is no longer wanted. */
  abandon?(id: number): void;
  /** Opens the stream for messages outside any request, where that is a step of its own. */
  listen?(): Promise<void>;
  /** A process may take its time to end until `hurried`, when somebody waits for it. */
  close(hurried?: Promise<void>): Promise<void>;
}

export type OpenTransport = (host: TransportHost) => Transport;

export interface TransportHost {
  readonly limits: Limits;
  readonly revision: string | undefined;
  /** `relatedId` is the request on whose stream the text came. */
  receive(message: Buffer, relatedId?: number): void;
  isPending(id: number): boolean;
  fail(id: RequestId | undefined, failure: UpstreamFailure): void;
  /** The transport is of no more use. */
  end(failure: UpstreamFailure): void;
  /** The transport takes no new requests, but those under way may still be answered. */
  endAfterAnswers(failure: UpstreamFailure): void;
  /** Whether notifications outside any request can arrive. */
  setListening(listening: boolean): void;
  stderr(line: string): void;
  failure(kind: FailureKind, problem: string, options?: FailureOptions): UpstreamFailure;
}

export function tooLarge(host: TransportHost): UpstreamFailure {
  return host.failure('bad-answer', `the answer exceeds ${host.limits.upstreamMessage} bytes (limits.upstreamMessage)`);
}
