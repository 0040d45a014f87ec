// What a list is given, and what it reports.
import type { Limits } from '../../config/types.js';
import type { JsonObject } from '../../protocol/json/json.js';
import type { Topic } from '../../protocol/vocabulary.js';
import type { Channel } from '../../upstream/channel.js';
import type { Namespace } from '../names/namespace.js';
import type { Item } from './items.js';
import type { Kind } from './kinds.js';

/** A list as its server gave it. */
export type SourceList = { entries: JsonObject[]; problems: string[] };

export interface FetchedList extends SourceList {
  /** Set if a `url` server has said for how long the list holds. */
  until: number | undefined;
  /** Whether it is shorter than expected, and may yet grow. */
  settling: boolean;
  /** Whether it was asked for after a write, so that it may hold for this process or session only. */
  afterWrite: boolean;
}

/** What a list needs of the lists that other processes have saved. */
export interface ListMemory {
  /** Set for a command about the servers themselves. It is shown no saved list, and waits for lists to settle. */
  readonly live: boolean;
  /** Whether the server has failed or outlasted a wait, so that no list waits for it. */
  readonly stalled: boolean;
  /** Brings the copies that are not a running server's own up to date with the store. */
  catchUp(): Promise<void> | undefined;
  /** Something to wait for, if a list that is fetched now could be for other roots than the client's. */
  rootsSettled(): Promise<void> | undefined;
  /** How many items the server has been seen to list. */
  expectedCount(kind: Kind): number;
  fetched(kind: Kind, list: FetchedList): void;
  outlasted(): void;
}

export interface ListOptions {
  channel: Channel;
  limits: Limits;
  /** Whether the server is reached by URL. */
  remote: boolean;
  memory: () => ListMemory | undefined;
  names(): Namespace;
  hasState(): boolean;
  /** Rises with every write that may have changed a list unannounced, as a template's list is. */
  writeCount(topic: Topic): number;
  /** A client has been shown it for the first time. */
  shown(kind: Kind): void;
  /** It differs from what clients were shown. */
  changed(kind: Kind): void;
  reported(kind: Kind, problem: string): void;
  /** Names the proxies that a list has come through. May throw to refuse it. */
  passedThrough(via: string[]): void;
  /** The saved copy has turned out to be wrong. */
  outdated(topic: Topic): void;
  /** The server has listed its skills. `former` is the last copy. */
  listedSkills(current: readonly Item[], former: readonly Item[]): void;
}
