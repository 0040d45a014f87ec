// The advice for one server, as `tune`, `status` and the dashboard show it.
import type { Topic } from '../../protocol/vocabulary.js';

/** Slow calls that brought the same answer as the one before, and the time that they took. */
export interface Waste {
  rereads: number;
  wastedMs: number;
}

/** A rule that would have paid off, for the end of its server's `cache` list. */
export interface Suggestion extends Waste {
  rule: { match?: string; tools?: string[]; prompts?: string[]; ttl: string };
  /** The part of `wastedMs` that no write and no expiry would have cost anyway. */
  savedMs: number;
}

export interface Named {
  kind: Topic;
  name: string;
}

/** A tool that is neither read-only nor in `writes`, so that each call empties the cache. */
export interface WriterAdvice {
  tool: string;
  calls: number;
  /** The repeats of other calls that it kept from being hits, though it did not change their answers. */
  lost: Waste;
  /** Its own repeats. Unset if they are too few, or its server says that it writes. */
  repeated?: Waste;
}

export interface Advice {
  rules: Suggestion[];
  writers: WriterAdvice[];
  /** What was asked for again after writes, none of which ever changed it. */
  keepOnWrite: (Named & Waste)[];
  /** Keys of `_meta` that alone kept equal answers apart. */
  ignoreMeta: ({ key: string } & Waste)[];
  /** What changed without a write to its server that would have ended its entry. `cached` says that a rule covers it all the same. */
  changing: (Named & { cached: boolean })[];
  /** The results that `largeResults` would have outlined, and the least that it would have saved. Unset where it is on. */
  largeResults?: { results: number; bytes: number; savedBytes: number };
}
