import type { Limits } from '../../config/types.js';
import { excerpt, messageOf } from '../../protocol/errors.js';
import { within } from '../../base/waiting.js';
import { asString, type JsonObject } from '../../protocol/json/json.js';
import { extensionOf } from '../../protocol/handshake.js';
import type { Topic } from '../../protocol/vocabulary.js';
import { UpstreamFailure } from '../../protocol/failure.js';
import type { Channel } from '../../upstream/channel.js';
import type { Namespace } from '../names/namespace.js';
import { EncodedItems } from './encoded-items.js';
import { whyMalformed, type Item, listedName, toItems } from './items.js';
import { extensionFor, type Kind, KINDS } from './kinds.js';
import { dropUncompilable } from './output-schemas.js';
import { type ListPages, readPages } from './pages.js';

// SDK servers declare that they announce changes, but not those to what a template's callback lists.
const ANNOUNCED_TRUST_MS = 10_000;
// With a copy at hand and no word of a change, a slow upstream holds up the merged list no longer than this.
const RECHECK_WAIT_MS = 2000;
const NO_ITEMS: readonly Item[] = [];

export interface ListOptions {
  channel: Channel;
  names(): Namespace;
  /** Rises with every write that may have changed a list unannounced, as a template's list is. */
  writeCount(topic: Topic): number;
  limits: Limits;
  /** Until when the first list waits for a server that is still starting. */
  firstListDeadline(): number;
  /** It differs from what clients were shown. */
  changed(kind: Kind): void;
  reported(kind: Kind, problem: string): void;
  /** Names the proxies that a list has come through. May throw to refuse it. */
  passedThrough(via: string[]): void;
  /** The saved copy has turned out to be wrong. */
  outdated(topic: Topic): void;
  /** The server has listed its skills. `former` is the last copy. */
  listedSkills(current: readonly Item[], former: readonly Item[]): void;
  /** `changed` says whether it differs from the last copy, or is the first. */
  fetched(changed: boolean): void;
}

export type ListState =
  | 'missing' // no server has been asked for it
  | 'saved' // the copy is from the store, another connection or an earlier run of the server
  | 'live' // the copy is the running server's
  | 'outdated' // the server has announced a change that no fetch has caught up with
  | 'failed' // the last fetch failed, and any earlier copy stands
  | 'hanging'; // the last fetch timed out, so nobody waits for the next

/** One of an upstream's lists: the last copy, and when to fetch the next. */
export class CatalogList {
  #state: ListState = 'missing';
  #items: readonly Item[] | undefined;
  #problems: string[] = [];
  #encoded: EncodedItems | undefined;
  #index: { own: Map<string, Item>; exposed: Map<string, Item> } | undefined;
  #freshUntil = 0;
  #writesSeen = 0;
  /** Count the reasons to fetch again, and of those the server's announcements. A fetch answers all before its start. */
  #expiries = 0;
  #announcements = 0;
  #fetching: { done: Promise<void>; since: number } | undefined;
  #shown = false;

  constructor(
    readonly kind: Kind,
    private readonly options: ListOptions,
  ) {}

  get state(): ListState {
    return this.#state;
  }

  get items(): readonly Item[] {
    return this.#items ?? NO_ITEMS;
  }

  /** Whether there is a copy at all. */
  get known(): boolean {
    return this.#items !== undefined;
  }

  get problems(): string[] {
    return this.#problems;
  }

  get encoded(): EncodedItems {
    return (this.#encoded ??= new EncodedItems(this.items));
  }

  byOwn(own: string): Item | undefined {
    return this.#indexed().own.get(own);
  }

  byExposed(exposed: string): Item | undefined {
    return this.#indexed().exposed.get(exposed);
  }

  /** The next client to list gets a new copy. */
  expire(): void {
    this.#freshUntil = 0;
    this.#expiries++;
  }

  /** The server has announced a change. */
  announced(): void {
    this.expire();
    this.#announcements++;
    if (this.#state !== 'missing' && this.#state !== 'hanging') this.#state = 'outdated';
  }

  /** The server has ended. */
  unconfirm(): void {
    if (this.known && this.#state !== 'outdated') this.#state = 'saved';
  }

  /** After the prefix or the length of tool names has changed. */
  rename(): void {
    if (this.known) this.#replace(this.#itemsOf(this.items.map(({ source }) => source)));
  }

  /** Takes a copy that was saved, or that another connection to the server has. */
  restore(copy: { entries: JsonObject[]; problems: string[] } | CatalogList): void {
    const changed = this.#replace(copy instanceof CatalogList ? copy.items : this.#itemsOf(copy.entries));
    this.#problems = copy.problems;
    this.#state = 'saved';
    if (changed && this.#shown) this.options.changed(this.kind);
  }

  /** The items for a client, as fresh as a bounded wait can make them. A saved copy does for the `first` list. */
  async current(first = !this.#shown): Promise<readonly Item[]> {
    const { channel, limits } = this.options;
    const { topic } = KINDS[this.kind];
    // Tools and prompts seldom change, so a sleeping server is woken only for a known change, or for its resources.
    const doubted =
      this.#state === 'outdated' || (this.#state === 'saved' && !first && this.#offered && topic === 'resources');
    if (doubted && (channel.state === 'idle' || channel.starting)) {
      const confirmed = this.confirm();
      await within(channel.wokenAt + limits.startupWait - Date.now(), confirmed);
    }
    const writes = this.options.writeCount(topic);
    if (writes > this.#writesSeen) this.expire();
    this.#writesSeen = writes;
    if (this.#state === 'missing') {
      const starting = channel.state === 'idle' ? channel.wake() : channel.starting;
      const arrival = Promise.resolve(starting).then(() => (this.#state === 'missing' ? this.refresh() : undefined));
      await within(this.options.firstListDeadline() - Date.now(), arrival);
    } else if (channel.state === 'up' && (this.#state !== 'saved' || !first) && Date.now() >= this.#freshUntil) {
      void this.refresh(true);
      const unchanged = this.known && this.#state !== 'outdated';
      const wait = Math.min(unchanged ? RECHECK_WAIT_MS : Infinity, limits.startupWait);
      if (this.#state !== 'hanging') await this.#fetched(wait);
    }
    this.#shown = true;
    return this.items;
  }

  /** For routing: something to wait for only if the copy is missing, or known to be wrong. */
  settled(): Promise<unknown> | undefined {
    return this.#state === 'missing' || this.#state === 'outdated' ? this.confirm() : undefined;
  }

  /** Like `settled`, but a saved copy does not do. */
  settledLive(): Promise<unknown> | undefined {
    return this.#state === 'saved' ? this.confirm() : this.settled();
  }

  /** Starts the server if need be, and waits a bounded time for its list. */
  async confirm(): Promise<void> {
    const { channel, limits } = this.options;
    // The request that is being routed needs the connection to stay.
    channel.retain();
    try {
      await channel.wake();
      void this.refresh();
      await this.#fetched(limits.startupWait);
    } finally {
      channel.release();
    }
  }

  /** Never rejects. `asked` marks a fetch that a client's own request set off. */
  refresh(asked = false): Promise<void> {
    if (!this.#fetching && this.options.channel.state === 'up') {
      this.#fetching = { since: Date.now(), done: this.#catchUp(asked).finally(() => (this.#fetching = undefined)) };
    }
    return this.#fetching?.done ?? Promise.resolve();
  }

  /** Waits for the fetch under way, until `ms` after its start at most. */
  async #fetched(ms: number): Promise<void> {
    if (this.#fetching) await within(this.#fetching.since + ms - Date.now(), this.#fetching.done);
  }

  async #catchUp(asked: boolean): Promise<void> {
    // A list that changes all the time is never caught up with, so the second copy must do.
    for (let round = 0; round < 2; round++) {
      const [expiries, announcements] = [this.#expiries, this.#announcements];
      let state: ListState = 'live';
      try {
        const pages = await this.#fetch();
        if (this.kind === 'tools') await dropUncompilable(pages, this.items);
        this.#accept(pages, asked, expiries === this.#expiries);
      } catch (error) {
        if (this.options.channel.state === 'idle') return;
        state = error instanceof UpstreamFailure && error.kind === 'timeout' ? 'hanging' : 'failed';
        this.#report([
          `listing failed: ${excerpt(error instanceof UpstreamFailure ? error.detail : messageOf(error))}`,
        ]);
      }
      this.#state = announcements === this.#announcements || state === 'hanging' ? state : 'outdated';
      if (this.options.channel.state !== 'up') this.unconfirm();
      if (expiries === this.#expiries) return;
    }
  }

  #fetch(): Promise<ListPages> {
    const { kind } = this;
    const { channel, limits } = this.options;
    const { method, id } = KINDS[kind];
    const offered = this.#offered;
    const overHeaders = channel.mirrorsHeaders;
    return readPages(
      {
        request: async (params) => (offered ? channel.request(method, params) : {}),
        field: kind,
        id,
        flaw: (entry) => whyMalformed(kind, entry, overHeaders),
      },
      limits,
    );
  }

  #accept(pages: ListPages, asked: boolean, caughtUp: boolean): void {
    const { channel } = this.options;
    const before = this.items;
    const items = toItems(this.kind, pages.entries, this.options.names());
    // No notification reports an edit to a skill's file, or a new event type.
    const announces = !extensionFor(this.kind) && channel.announces(KINDS[this.kind].topic);
    const trust = pages.ttlMs ?? (announces ? ANNOUNCED_TRUST_MS : 0);
    this.#freshUntil = caughtUp ? Date.now() + trust : 0;
    const isFirst = !this.known;
    this.options.passedThrough(pages.via);
    this.#report(pages.problems);
    if (this.kind === 'skills' && this.#offered) this.options.listedSkills(items, before);
    const changed = this.#replace(items);
    this.options.fetched(changed || isFirst);
    if (!changed) return;
    const sameNames = items.length === before.length && items.every(({ own }, at) => own === before[at]?.own);
    if (this.#state === 'saved' && !sameNames) this.options.outdated(KINDS[this.kind].topic);
    // A timestamp in a description would otherwise keep a client listing and being told to list for ever.
    if (this.#shown && this.#state !== 'outdated' && !(asked && sameNames)) this.options.changed(this.kind);
  }

  /** Returns whether they differ from the last copy. */
  #replace(items: readonly Item[]): boolean {
    const encoded = items.length === this.items.length ? new EncodedItems(items) : undefined;
    this.#items ??= NO_ITEMS;
    if (encoded?.equals(this.encoded)) return false;
    this.#encoded = encoded;
    this.#items = items;
    this.#index = undefined;
    return true;
  }

  get #offered(): boolean {
    const { handshake } = this.options.channel;
    const extension = extensionFor(this.kind);
    return (
      (extension ? extensionOf(handshake, extension) : handshake?.capabilities[KINDS[this.kind].topic]) !== undefined
    );
  }

  #itemsOf(entries: JsonObject[]): Item[] {
    const { id } = KINDS[this.kind];
    return toItems(
      this.kind,
      new Map(entries.map((entry) => [asString(entry[id]) ?? '', entry])),
      this.options.names(),
    );
  }

  #report(problems: string[]): void {
    for (const problem of problems) if (!this.problems.includes(problem)) this.options.reported(this.kind, problem);
    this.#problems = problems;
  }

  #indexed(): { own: Map<string, Item>; exposed: Map<string, Item> } {
    const by = (key: (item: Item) => string): Map<string, Item> => new Map(this.items.map((item) => [key(item), item]));
    const named = KINDS[this.kind].id === 'name';
    return (this.#index ??= { own: by(({ own }) => own), exposed: named ? by(listedName) : new Map() });
  }
}
