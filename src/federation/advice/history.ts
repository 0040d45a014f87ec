// What is remembered of the calls that reached a server: names, hashes and timings. It is a stored format.
import type { Subject } from '../../cache/invalidation/invalidation.js';

export const HISTORY_VERSION = 2;

export interface ServerSubject extends Subject {
  server: string;
}

/** What a call's arguments hold: none at all, a path or URL on this machine, or another URL for a local server. */
export type Given = 'nothing' | 'local' | 'url';

/** One call or, with `calls`, all the calls of one writing tool that were not sampled. */
export interface Observation extends ServerSubject {
  /** In milliseconds since 1970. */
  start: number;
  end: number;
  calls?: number;
  /** A tool's `readOnlyHint`. The config's word on the tool is not kept, since it may change. */
  hint?: boolean;
  given?: Given;
  /** Set if its server is given a folder, or has asked for roots. */
  hasFolder?: true;
  /** The size of a tool's result, if `largeResults` would outline it. */
  largeBytes?: number;
  /** The glob of the template that a URI belongs to. */
  template?: string;
  /** Hashes of who asked for what, apart from `_meta`, and of the answer. Unset if no cache could keep the answer. */
  request?: string;
  answer?: number;
  /** A hash for each key of `_meta` that is part of a cache key. */
  meta?: Record<string, number>;
}

export interface History {
  observations: Observation[];
  /** What had changed by itself in the observations that were dropped to make room. */
  changing: ServerSubject[];
}

export const emptyHistory = (): History => ({ observations: [], changing: [] });

export const subjectId = ({ server, kind, target }: ServerSubject): string => `${server}\n${kind}\n${target}`;
