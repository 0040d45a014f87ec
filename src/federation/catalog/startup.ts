import { setTimeout as sleep } from 'node:timers/promises';
import { LONGEST_TIMER_MS, within } from '../../base/waiting.js';
import type { Limits, ServerConfig } from '../../config/types.js';
import type { Channel } from '../../upstream/channel.js';
import type { Catalog } from './catalog.js';
import type { ListDocuments } from './saved/documents.js';
import type { RecentWindows } from './saved/recent-windows.js';
import type { Choice } from './saved/record.js';
import type { SavedCatalog } from './saved/saved-catalog.js';
import { SETTLE_MS } from './settling.js';

const MAX_AGE_MS = 24 * 3600_000;
const MAX_AGE_WITH_RESOURCES_MS = 10 * 60_000;
const URL_PAUSE_MS = 60_000;
/** A check must not compete with the opening of the window. Asking a `url` costs little. */
const [PROGRAM_DELAY_MS, URL_DELAY_MS] = [1500, 300];
const LOCK_POLL_MS = 250;
/** The first list is on its way to the client by then. */
const AFTER_LIST_MS = 10;
/** Noting a use writes to disk, which must not hold up the call's answer. */
const AFTER_CALL_MS = 500;
const UNUSED_MS = 2 * 60_000;

/** `lazy` starts a server with saved lists only on use, `eager` at once, and `live` ignores saved lists. */
export type StartMode = 'lazy' | 'eager' | 'live';

interface StartupOptions {
  channel: Channel;
  catalog: Catalog;
  limits: Limits;
  saved: { catalog: SavedCatalog; documents: ListDocuments } | undefined;
  /** Set in a window's own proxy. */
  recent: RecentWindows | undefined;
  server: () => ServerConfig;
  sleep(): Promise<void>;
}

/** Decides when a connection's server starts although nobody has asked for it. That happens once at most. */
export class Startup {
  readonly #openedAt = Date.now();
  #timer: NodeJS.Timeout | undefined;
  #called = false;
  /** Set while the first call is yet to be noted. */
  #noting: NodeJS.Timeout | undefined;

  constructor(private readonly options: StartupOptions) {}

  begin(mode: StartMode): void {
    const { channel, saved } = this.options;
    const server = this.options.server();
    if (server.unused) return;
    if (saved) saved.catalog.live = mode === 'live';
    const maySleep = mode !== 'live' && saved?.catalog.restore();
    if (!maySleep || mode === 'eager' || startsAtOnce(server)) void channel.wake();
    else this.#after(this.#remote ? URL_DELAY_MS : PROGRAM_DELAY_MS, () => this.#checkIfDue());
  }

  /** The client has its first list of tools. */
  listed(): void {
    const { recent, server } = this.options;
    if (!recent) return;
    setTimeout(() => {
      if (recent.isUsual(server().name) && !this.#hasStarted) this.#startAhead();
    }, AFTER_LIST_MS).unref();
  }

  /** A client's request is about to be sent. */
  called(): void {
    if (this.#called) return;
    this.#called = true;
    this.#noting = setTimeout(() => this.#noteUse(), AFTER_CALL_MS).unref();
  }

  close(): void {
    clearTimeout(this.#timer);
    if (this.#noting) this.#noteUse();
  }

  #noteUse(): void {
    clearTimeout(this.#noting);
    this.#noting = undefined;
    this.options.recent?.noteUse(this.options.server().name);
  }

  get #remote(): boolean {
    return 'url' in this.options.server().endpoint;
  }

  get #hasStarted(): boolean {
    return this.options.channel.wokenAt > 0 || this.options.channel.state !== 'idle';
  }

  #after(ms: number, work: () => unknown): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(work, Math.min(ms, LONGEST_TIMER_MS)).unref();
  }

  #startAhead(): void {
    const { channel, limits } = this.options;
    const { uses } = channel;
    void channel.wake();
    this.#after(Math.min(UNUSED_MS, limits.connectionIdle), () => this.#sleepUnlessUsed(uses));
  }

  async #checkIfDue(): Promise<void> {
    const { saved, limits } = this.options;
    if (!saved || this.#hasStarted) return;
    // Another window may have checked meanwhile.
    const { askedAt } = saved.documents.reread();
    await saved.catalog.catchUp();
    const { choice } = saved.catalog;
    if (!choice || this.#hasStarted) return;
    const dueIn = this.#remote ? this.#urlDueIn(choice, askedAt) : programDueIn(choice);
    if (dueIn > 0) return this.#after(dueIn, () => this.#checkIfDue());
    // Among all of a user's windows, one program is checked at a time.
    const release = saved.documents.store.tryLock(this.#remote ? `check ${this.options.server().name}` : 'check');
    if (!release) return this.#after(LOCK_POLL_MS, () => this.#checkIfDue());
    if (this.#remote) void saved.documents.update((record) => void (record.askedAt = Date.now()));
    // A server that hangs must not hold up the checks of the others.
    await within(limits.startupWait + SETTLE_MS, this.#check(choice.borrowed));
    release();
  }

  #urlDueIn({ borrowed, checkedAt, parts }: Choice, askedAt: number): number {
    const now = Date.now();
    if (borrowed) return 0;
    if (checkedAt >= this.#openedAt && checkedAt <= now) return Infinity;
    return parts.tools?.until ? parts.tools.until - now : remaining(askedAt, URL_PAUSE_MS);
  }

  async #check(borrowed: boolean): Promise<void> {
    const { channel, catalog } = this.options;
    const { uses } = channel;
    await channel.wake();
    await catalog.fetched();
    // A program may be about to add a tool. A borrowed list has had its time to settle where it came from.
    if (!borrowed && !this.#remote && channel.announces('tools')) await sleep(SETTLE_MS, undefined, { ref: false });
    await catalog.settled();
    await this.#sleepUnlessUsed(uses);
  }

  async #sleepUnlessUsed(uses: number): Promise<void> {
    const { channel } = this.options;
    if (channel.state === 'up' && channel.uses === uses) await this.options.sleep();
  }
}

function programDueIn({ borrowed, checkedAt, parts }: Choice): number {
  return borrowed ? 0 : remaining(checkedAt, parts.resources?.count ? MAX_AGE_WITH_RESOURCES_MS : MAX_AGE_MS);
}

/** A clock that was set back says nothing about how long ago `since` was. */
function remaining(since: number, ms: number): number {
  return since > Date.now() ? 0 : since + ms - Date.now();
}

export const warms = ({ cache }: ServerConfig): boolean => cache.some((rule) => rule.warm);
export const startsAtOnce = (server: ServerConfig): boolean =>
  !server.unused && (server.start === 'eager' || warms(server));
