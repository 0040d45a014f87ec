import { within } from '../../base/waiting.js';
import { excerpt, messageOf } from '../../protocol/errors.js';
import { UpstreamFailure } from '../../protocol/failure.js';
import { extensionOf } from '../../protocol/handshake.js';
import { asString, type JsonObject } from '../../protocol/json/json.js';
import type { EncodedItems } from './encoded-items.js';
import { ItemSet } from './item-set.js';
import { type Item, toItems, whyMalformed } from './items.js';
import { extensionFor, type Kind, KINDS } from './kinds.js';
import type { ListOptions, SourceList } from './list-options.js';
import { type ListEvent, type ListState, stateAfter } from './list-state.js';
import { dropUncompilable } from './output-schemas.js';
import { type ListPages, readPages } from './pages.js';
import { SETTLE_MS, Settling } from './settling.js';

// SDK servers declare that they announce changes, but not those to what a template's callback lists.
const ANNOUNCED_TRUST_MS = 10_000;
// With a copy at hand and no word of a change, a slow upstream holds up the merged list no longer than this.
const RECHECK_WAIT_MS = 2000;
const EMPTY = new ItemSet([]);

/** One of an upstream's lists: the last copy, and when to fetch the next. */
export class CatalogList {
  #state: ListState = 'missing';
  #copy: ItemSet | undefined;
  #problems: string[] = [];
  #settling: Settling | undefined;
  /** Until when the copy is shown without asking a server that is running, and one that is not. */
  #freshUntil = 0;
  #savedUntil = Infinity;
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
    return (this.#copy ?? EMPTY).items;
  }

  /** Whether there is a copy at all. */
  get known(): boolean {
    return this.#copy !== undefined;
  }

  get problems(): string[] {
    return this.#problems;
  }

  get encoded(): EncodedItems {
    return (this.#copy ?? EMPTY).encoded;
  }

  byOwn(own: string): Item | undefined {
    return this.#copy?.byOwn(own);
  }

  byExposed(exposed: string): Item | undefined {
    return this.#copy?.byExposed(exposed);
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
    this.#on('announced');
  }

  /** The server has started. A `url` server without sessions was running all along. */
  started(): void {
    const { channel, memory } = this.options;
    if (channel.handshake?.sessionless || (this.kind !== 'tools' && this.kind !== 'prompts')) return;
    this.#settling = new Settling(this.items, memory()?.expectedCount(this.kind) ?? 0, () => {
      this.expire();
      void this.refresh();
    });
  }

  stopped(): void {
    this.#settling?.end();
    if (this.known) this.#on('stopped');
  }

  /** After the prefix or the length of tool names has changed. */
  rename(): void {
    if (this.known) this.#replace(this.#setOf(this.items.map(({ source }) => source)));
  }

  /** Takes a copy that was saved, or that another connection to the server has. */
  restore(copy: SourceList | CatalogList, until = Infinity): void {
    const changed = this.#replace(copy instanceof CatalogList ? (copy.#copy ?? EMPTY) : this.#setOf(copy.entries));
    this.#problems = copy.problems;
    this.#savedUntil = until;
    this.#on('restored');
    this.#savedChanged();
    if (changed && this.#shown) this.options.changed(this.kind);
  }

  /** Another process has seen that the saved copy is outdated. */
  end(): void {
    this.#copy = undefined;
    this.#on('ended');
    this.#savedChanged();
    if (this.#shown) this.options.changed(this.kind);
  }

  /** The items for a client, as fresh as a bounded wait can make them. A saved copy does for the `first` list. */
  async current(first = !this.#shown): Promise<readonly Item[]> {
    const { channel, limits, memory } = this.options;
    const { topic } = KINDS[this.kind];
    const catchingUp = this.#state === 'live' ? undefined : memory()?.catchUp();
    if (catchingUp) await catchingUp;
    const expired = this.#state === 'saved' && Date.now() >= this.#savedUntil;
    // Tools and prompts seldom change, so a sleeping server is woken only for a known change, or for its resources.
    const doubted =
      this.#state === 'outdated' || (this.#state === 'saved' && !first && this.#offered && topic === 'resources');
    if ((doubted || expired) && (channel.state === 'idle' || channel.starting)) {
      await this.#awaitStart(doubted ? limits.startupWait : RECHECK_WAIT_MS, this.confirm());
    }
    const writes = this.options.writeCount(topic);
    if (writes > this.#writesSeen) this.expire();
    this.#writesSeen = writes;
    if (this.#state === 'missing') {
      const starting = Promise.resolve(channel.wake());
      await this.#awaitStart(
        limits.firstListWait,
        starting.then(() => (this.#state === 'missing' ? this.refresh() : undefined)),
      );
    } else if (channel.state === 'up' && (this.#state !== 'saved' || !first) && Date.now() >= this.#freshUntil) {
      void this.refresh(true);
      const unchanged = this.known && this.#state !== 'outdated';
      const wait = Math.min(unchanged ? RECHECK_WAIT_MS : Infinity, limits.startupWait);
      if (this.#state !== 'hanging') await this.#fetched(wait);
    }
    if (memory()?.live) await this.settled();
    if (!this.#shown) this.options.shown(this.kind);
    this.#shown = true;
    return this.items;
  }

  /** For routing: something to wait for only if the copy is missing, or known to be wrong. */
  usable(): Promise<unknown> | undefined {
    return this.#state === 'missing' || this.#state === 'outdated' ? this.confirm() : undefined;
  }

  /** Like `usable`, but a saved copy does not do. */
  usableLive(): Promise<unknown> | undefined {
    return this.#state === 'saved' ? this.confirm() : this.usable();
  }

  /** Whether a server that has just started still lacks the saved item `own`, or any item if that is unset. */
  awaits(own?: string): boolean {
    return this.#settling?.awaits(own) ?? false;
  }

  /** Something to wait for while that is so. */
  settled(own?: string): Promise<unknown> | undefined {
    if (!this.#settling?.awaits(own)) return undefined;
    return within(SETTLE_MS + this.options.limits.startupWait, this.#settling.arrival(own));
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

  /** A server that is running has the last word. */
  #savedChanged(): void {
    const { channel, memory } = this.options;
    if (channel.state !== 'up') return;
    this.#settling?.expect(this.items, memory()?.expectedCount(this.kind) ?? 0);
    this.expire();
    void this.refresh();
  }

  #on(event: ListEvent): void {
    this.#state = stateAfter(this.#state, event);
  }

  /** Waits for `arrival`, until `ms` after the server was woken. A server that has outlasted that is not waited for again. */
  async #awaitStart(ms: number, arrival: Promise<unknown>): Promise<void> {
    const { channel, memory } = this.options;
    const left = channel.wokenAt + ms - Date.now();
    if (left <= 0 || memory()?.stalled) return;
    // An idle stop would end the wait with no list, and the next window would wait again.
    channel.retain();
    const arrived = await within(left, arrival);
    channel.release();
    if (!arrived && (this.kind === 'tools' || channel.state !== 'up')) memory()?.outlasted();
  }

  /** Waits for the fetch under way, until `ms` after its start at most. */
  async #fetched(ms: number): Promise<void> {
    if (this.#fetching) await within(this.#fetching.since + ms - Date.now(), this.#fetching.done);
  }

  async #catchUp(asked: boolean): Promise<void> {
    const { channel, memory } = this.options;
    const rootsSettling = memory()?.rootsSettled();
    if (rootsSettling) await rootsSettling;
    // A list that changes all the time is never caught up with, so the second copy must do.
    for (let round = 0; round < 2; round++) {
      const [expiries, announcements, afterWrite] = [this.#expiries, this.#announcements, this.options.hasState()];
      try {
        const pages = await this.#fetch();
        if (this.kind === 'tools') await dropUncompilable(pages, this.items);
        this.#accept(pages, { asked, afterWrite, caughtUp: expiries === this.#expiries });
      } catch (error) {
        if (channel.state === 'idle') return;
        this.#settling?.end();
        this.#on(error instanceof UpstreamFailure && error.kind === 'timeout' ? 'timedOut' : 'refused');
        const cause = error instanceof UpstreamFailure ? error.detail : messageOf(error);
        this.#report([`listing failed: ${excerpt(cause)}`]);
      }
      if (announcements !== this.#announcements) this.#on('announced');
      if (channel.state !== 'up') this.stopped();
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

  #accept(pages: ListPages, how: { asked: boolean; afterWrite: boolean; caughtUp: boolean }): void {
    const { kind, options } = this;
    const { entries, problems, ttlMs } = pages;
    const [state, before] = [this.#state, this.#copy ?? EMPTY];
    options.passedThrough(pages.via);
    const completed = this.#settling?.complete(entries);
    const copy = new ItemSet(toItems(kind, completed ?? entries, options.names()));
    // No notification reports an edit to a skill's file, or a new event type.
    const announces = !extensionFor(kind) && options.channel.announces(KINDS[kind].topic);
    this.#freshUntil = how.caughtUp ? Date.now() + (ttlMs ?? (announces ? ANNOUNCED_TRUST_MS : 0)) : 0;
    // A `ttlMs` of 0 is what SDKs send when nobody has set one.
    const until = options.remote && ttlMs ? Date.now() + ttlMs : undefined;
    this.#savedUntil = until ?? Infinity;
    this.#report(problems);
    if (kind === 'skills' && this.#offered) options.listedSkills(copy.items, before.items);
    const changed = this.#replace(copy);
    this.#on(completed ? 'fetchedShort' : 'fetched');
    const fetched = { entries: [...entries.values()], problems, until, settling: !!completed };
    options.memory()?.fetched(kind, { ...fetched, afterWrite: how.afterWrite });
    if (!changed) return;
    const sameNames = copy.hasNamesOf(before);
    if ((state === 'saved' || state === 'settling') && !sameNames) options.outdated(KINDS[kind].topic);
    // A timestamp in a description would otherwise keep a client listing and being told to list for ever.
    if (this.#shown && state !== 'outdated' && !(how.asked && sameNames)) options.changed(kind);
  }

  /** Returns whether it differs from the last copy. An equal one is dropped, so that items keep their identity. */
  #replace(copy: ItemSet): boolean {
    const changed = !copy.equals(this.#copy ?? EMPTY);
    if (changed || !this.#copy) this.#copy = copy;
    return changed;
  }

  get #offered(): boolean {
    const { handshake } = this.options.channel;
    const extension = extensionFor(this.kind);
    const declared = extension ? extensionOf(handshake, extension) : handshake?.capabilities[KINDS[this.kind].topic];
    return declared !== undefined;
  }

  #setOf(entries: JsonObject[]): ItemSet {
    const { id } = KINDS[this.kind];
    const byId = new Map(entries.map((entry) => [asString(entry[id]) ?? '', entry]));
    return new ItemSet(toItems(this.kind, byId, this.options.names()));
  }

  #report(problems: string[]): void {
    for (const problem of problems) if (!this.problems.includes(problem)) this.options.reported(this.kind, problem);
    this.#problems = problems;
  }
}
