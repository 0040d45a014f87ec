// The proxy's requests to a server, from when they are sent until they are answered.
import type { Call, Notify } from '../../protocol/call.js';
import { asNumber, type Json, type JsonObject } from '../../protocol/json/json.js';
import type { OnSend } from '../../telemetry/tracing.js';
import type { Deadline } from './deadline.js';

export interface PeerRequestOptions {
  call?: Call;
  deadline?: Deadline;
  headers?: Record<string, string>;
  /** Takes the notifications of a request that opens a stream. */
  stream?: Notify;
  onSend?: OnSend;
}

export interface PendingRequest extends PeerRequestOptions {
  method: string;
  params: JsonObject;
  progressToken: Json | undefined;
  resolve(result: JsonObject): void;
  reject(error: Error): void;
}

/** The request on whose stream a message came, where each has a stream. `ended` if that is no longer pending. */
export type Related = PendingRequest | 'ended' | undefined;

/** Our ids are integers, which some servers hand back as strings or as `1.0`. */
export function ownId(id: Json | undefined): number {
  return typeof id === 'string' ? Number(id) : (asNumber(id) ?? NaN);
}
