import { UpstreamFailure } from '../../protocol/failure.js';
import type { Topic } from '../../protocol/vocabulary.js';
import { Slowdown } from '../../base/slowdown.js';
import { literalStart } from '../../base/uri-template.js';
import { ALL_KINDS, extensionFor, type Kind, KINDS } from './kinds.js';
import type { ListOptions } from './list-options.js';
import { CatalogList } from './list.js';
import { SETTLE_MS } from './settling.js';

// Servers that register things in a loop announce each one.
const ANNOUNCEMENT_BATCH_MS = 20;
const PREFETCH_PAUSE_MS = 10_000;
const SETTLING_PAUSE_MS = 250;
const POLL_MS = 60_000;
const LONGEST_POLL_GAP = 8;

interface CatalogOptions extends Omit<ListOptions, 'changed' | 'passedThrough'> {
  /** The server's name, and this proxy's `Identity.instance`. */
  name: string;
  instance: string;
  changed(topic: Topic): void;
}

/** What one upstream connection offers. */
export class Catalog {
  readonly #lists: Record<Kind, CatalogList>;
  readonly #all: CatalogList[];
  readonly #batch = new Set<Topic>();
  /** The topics that were fetched after an announcement a short while ago. */
  readonly #paused = new Set<Topic>();
  #startedAt = 0;
  /** Polls thin out while the server is not used and its lists stay the same. */
  readonly #polls = new Slowdown(LONGEST_POLL_GAP);
  #poll: NodeJS.Timeout | undefined;
  #via: readonly string[] = [];

  constructor(private readonly options: CatalogOptions) {
    const listOptions: ListOptions = {
      ...options,
      changed: (kind) => this.#announce(KINDS[kind].topic),
      passedThrough: (via) => this.#checkForLoop(via),
    };
    this.#all = ALL_KINDS.map((kind) => new CatalogList(kind, listOptions));
    this.#lists = Object.fromEntries(this.#all.map((list) => [list.kind, list])) as Record<Kind, CatalogList>;
  }

  /** The proxies that its lists have come through. */
  get via(): readonly string[] {
    return this.#via;
  }

  /** Whether the server is starting, or has just started and its tools are yet to be announced. */
  get arriving(): boolean {
    const { state } = this.options.channel;
    if (state !== 'up') return state === 'starting';
    return this.#justStarted && (this.list('tools').state === 'missing' || this.#batch.has('tools'));
  }

  list(kind: Kind): CatalogList {
    return this.#lists[kind];
  }

  /** Without the lists of extensions, which routing must not wait for. */
  about(topic: Topic): CatalogList[] {
    return this.#announcedWith(topic).filter(({ kind }) => !extensionFor(kind));
  }

  knows(topic: Topic): boolean {
    return this.about(topic).every((list) => list.known);
  }

  /** Whether the upstream lists `uri`, or has a template that begins as it does. */
  claims(uri: string): boolean {
    if (this.list('resources').byOwn(uri)) return true;
    return this.list('resourceTemplates').items.some(({ own }) => {
      const literal = literalStart(own);
      return literal !== '' && uri.startsWith(literal);
    });
  }

  /** Something to wait for, if `claims` could be wrong now. */
  claimsSettled(): Promise<unknown> | undefined {
    const waits = this.about('resources')
      .map((list) => list.usableLive())
      .filter((wait) => !!wait);
    return waits.length > 0 ? Promise.all(waits) : undefined;
  }

  announced(topic: Topic): void {
    for (const list of this.#announcedWith(topic)) list.announced();
    this.#announce(topic);
  }

  expire(): void {
    for (const list of this.#all) list.expire();
  }

  rename(): void {
    for (const list of this.#all) list.rename();
  }

  started(): void {
    this.#startedAt = performance.now();
    for (const list of this.#all) list.started();
  }

  /** The server has ended, and its lists stand as saved ones do. */
  stopped(): void {
    for (const list of this.#all) list.stopped();
  }

  /** The server is up. */
  refresh(): void {
    this.#poll ??= setInterval(() => this.#pollUnannounced(), POLL_MS * (0.9 + Math.random() / 5)).unref();
    this.expire();
    for (const list of this.#all) void list.refresh();
  }

  /** Resolves once the lists that are being fetched have arrived. */
  async fetched(): Promise<void> {
    await Promise.all(this.#all.map((list) => (list.state === 'live' ? Promise.resolve() : list.refresh())));
  }

  /** Resolves once no list is shorter than expected of a server that has just started, and all have arrived. */
  async settled(): Promise<void> {
    await Promise.all(this.#all.flatMap((list) => list.settled() ?? []));
    await Promise.all(this.#all.flatMap((list) => (list.state === 'outdated' ? list.refresh() : [])));
  }

  copyFrom(other: Catalog): void {
    for (const list of this.#all) if (other.list(list.kind).known) list.restore(other.list(list.kind));
  }

  close(): void {
    clearInterval(this.#poll);
  }

  get #justStarted(): boolean {
    return performance.now() - this.#startedAt < SETTLE_MS;
  }

  #checkForLoop(via: string[]): void {
    const { channel, name, instance } = this.options;
    if (!via.includes(instance)) return void (this.#via = via);
    const remedy = 'Remove one of the entries that form it';
    const loop = new UpstreamFailure('unavailable', name, 'it leads back to this proxy, in a loop', { remedy });
    void channel.giveUp(loop);
    throw loop;
  }

  #announcedWith(topic: Topic): CatalogList[] {
    return this.#all.filter(({ kind }) => KINDS[kind].topic === topic);
  }

  #announce(topic: Topic): void {
    this.#polls.reset();
    if (this.#batch.has(topic)) return;
    this.#batch.add(topic);
    setTimeout(() => {
      this.#batch.delete(topic);
      this.#prefetch(topic);
      this.options.changed(topic);
    }, ANNOUNCEMENT_BATCH_MS).unref();
  }

  /** A server may announce changes all the time, so once it has settled they are fetched with pauses between. */
  #prefetch(topic: Topic): void {
    const outdated = this.#announcedWith(topic).filter(({ state }) => state === 'outdated');
    if (outdated.length === 0 || this.#paused.has(topic)) return;
    for (const list of outdated) void list.refresh();
    this.#paused.add(topic);
    const settling = topic !== 'resources' && this.#justStarted;
    setTimeout(
      () => {
        this.#paused.delete(topic);
        this.#prefetch(topic);
      },
      settling ? SETTLING_PAUSE_MS : PREFETCH_PAUSE_MS,
    ).unref();
  }

  /** Clients rely on us to announce changes, also for an upstream that cannot. */
  #pollUnannounced(): void {
    const { lastUsed, throttled } = this.options.channel;
    if (Date.now() - lastUsed < POLL_MS) this.#polls.reset();
    if (throttled || !this.#polls.isDue()) return;
    for (const list of this.#all) {
      const unannounced = !this.options.channel.announces(KINDS[list.kind].topic);
      if (!list.known || list.state === 'outdated' || unannounced) void list.refresh();
    }
  }
}
