// What the cache is told of a request, and of the connection that would answer it.
import type { CacheRule } from '../config/types.js';
import type { Call } from '../protocol/call.js';
import type { JsonObject } from '../protocol/json/json.js';
import type { Handshake } from '../protocol/handshake.js';
import type { Result } from '../protocol/results.js';
import type { Topic } from '../protocol/vocabulary.js';
import type { Tags } from './invalidation/invalidation.js';
import type { NamedFiles } from './named-files.js';

/** A result, and the server's own URIs of the resources that it holds or links to. */
export interface Fetched<R extends Result = Result> {
  result: R;
  uris: readonly string[];
}

export interface Subscription {
  readonly uri: string;
  readonly state: 'pending' | 'active' | 'unsupported';
  readonly accepted: Promise<unknown>;
}

/** How a server's names look to clients. */
export interface Names {
  qualifyUri: (uri: string) => string;
  isPrefixed(kind: Topic, pattern: string): boolean;
  /** For a glob over prefixed names: one over the server's own names, if it can match any. */
  ownGlob(kind: Topic, pattern: string): string | undefined;
}

/** The key of an answer for its caller alone, and the one for an answer that the server calls public. */
export type KeyPair = Record<'private' | 'public', string>;

/** The connection that answers are fetched on. */
export interface Origin {
  readonly handshake: Handshake | undefined;
  /** Whether its server is running. */
  readonly running: boolean;
  /** Counts the times that the server asked for input without saying for which request. */
  readonly unattributedQuestions: number;
  /** Starts the server if it is idle. Returns something to wait for only while it is starting. */
  wake(): Promise<void> | undefined;
  /** Each subscription that this returns must be passed to `unsubscribe` once. */
  subscribe(uri: string): Subscription | undefined;
  unsubscribe(subscription: Subscription): void;
}

export interface CacheRequest extends Tags {
  /** Its `KeyPair` in memory. */
  privateKey: string;
  publicKey: string;
  /** Its keys in a shared store as of now. Unset while the answer is only for those who use its connection. */
  storedKeys(): Promise<KeyPair | undefined>;
  /** What it names on this machine, as of its arrival. Unset if nothing, or if its server runs elsewhere. */
  files: NamedFiles | undefined;
  rule: CacheRule | undefined;
  call: Call;
  /** Set if no client is waiting for the answer, so that a hit saves nothing. */
  prefetch: boolean | undefined;
  origin: Origin;
  /** Asks the server, on behalf of `call`. */
  fetch(call: Call): Promise<Fetched<JsonObject>>;
}
