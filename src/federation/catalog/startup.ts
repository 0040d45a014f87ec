import { LONGEST_TIMER_MS } from '../../base/waiting.js';
import type { DocumentStore } from '../../cache/stores/shared-store.js';
import type { ServerConfig } from '../../config/types.js';
import type { Era } from '../../protocol/vocabulary.js';
import type { Channel } from '../../upstream/channel.js';
import type { Catalog } from './catalog.js';
import type { SavedCatalog, Snapshot } from './saved.js';

const MAX_AGE_MS = 24 * 3600_000;
const MAX_AGE_WITH_RESOURCES_MS = 10 * 60_000;
/** A check must not compete with the opening of the window. */
const MIN_CHECK_DELAY_MS = 1500;

/** `lazy` starts a server with a saved catalog only on use, `eager` at once, and `live` ignores saved catalogs. */
export type StartMode = 'lazy' | 'eager' | 'live';

interface StartupOptions {
  channel: Channel;
  catalog: Catalog;
  saved: SavedCatalog | undefined;
  documents: DocumentStore | undefined;
  sleep(): Promise<void>;
  server(): ServerConfig;
  /** Whether a writing call has been sent. The server's lists may then depend on that, and hold for no other window. */
  modified(): boolean;
  /** The era that the connection is expected to speak. */
  era(): Era | undefined;
  /** Whether the resources that the server lists may depend on its client's roots, which are not part of the key. */
  listsByRoots(): boolean;
}

/** Decides when a connection's server starts, and keeps its saved catalog true. */
export class Startup {
  #onDisk: Snapshot | undefined;
  #saveDue = false;
  #check: NodeJS.Timeout | undefined;

  constructor(private readonly options: StartupOptions) {}

  begin(mode: StartMode): void {
    const { channel, saved } = this.options;
    if (this.options.server().unused) return;
    const snapshot = mode === 'live' ? undefined : saved?.load(this.options.era());
    if (snapshot) this.#restore(snapshot);
    if (snapshot && mode === 'lazy' && !startsAtOnce(this.options.server())) this.#scheduleCheck();
    else void channel.wake();
  }

  /** A list has been fetched. Those that arrive together are saved together. */
  listed(changed: boolean): void {
    if (!this.options.saved || !(this.#saveDue || changed || this.#isDue())) return;
    this.#saveDue = true;
    setImmediate(() => this.#save());
  }

  close(): void {
    clearTimeout(this.#check);
    this.#save();
  }

  #restore(snapshot: Snapshot): void {
    const { channel, catalog } = this.options;
    this.#onDisk = snapshot;
    channel.assume(snapshot.handshake);
    catalog.restore(snapshot.lists);
  }

  #save(): void {
    const { channel, catalog, saved } = this.options;
    const { handshake } = channel;
    // Other windows would take a saved list for one that has just been checked.
    if (!this.#saveDue || !handshake || catalog.unconfirmed) return;
    this.#saveDue = false;
    const lists = catalog.snapshot(
      this.options.listsByRoots() && handshake.capabilities.resources ? 'resources' : undefined,
    );
    // What a modified server lists is no guide for others, but a reason for the next window to check.
    const snapshot = this.options.modified() && this.#onDisk ? { ...this.#onDisk, checkedAt: 0 } : undefined;
    saved?.save((this.#onDisk = snapshot ?? { handshake, lists, checkedAt: this.options.modified() ? 0 : Date.now() }));
  }

  get #dueIn(): number {
    const { handshake, checkedAt = 0 } = this.#onDisk ?? {};
    const maxAge = handshake?.capabilities.resources ? MAX_AGE_WITH_RESOURCES_MS : MAX_AGE_MS;
    // A clock that was set back says nothing about the age.
    return checkedAt > Date.now() ? 0 : checkedAt + maxAge - Date.now();
  }

  #isDue(): boolean {
    return !this.options.modified() && this.#dueIn <= 0;
  }

  #scheduleCheck(): void {
    const { channel, documents } = this.options;
    const check = async (): Promise<void> => {
      // One check runs at a time among all of a user's proxies.
      const release = this.#needsCheck() ? documents?.tryLock('background check') : undefined;
      if (release) await (this.#needsCheck() ? this.#runCheck() : Promise.resolve()).finally(release);
      if (channel.state === 'idle') this.#scheduleCheck();
    };
    const delay = Math.min(Math.max(this.#dueIn, MIN_CHECK_DELAY_MS), LONGEST_TIMER_MS);
    this.#check = setTimeout(() => void check(), delay).unref();
  }

  /** Another window may have checked meanwhile, and what it found is taken over. */
  #needsCheck(): boolean {
    const { channel, saved } = this.options;
    if (channel.state !== 'idle') return false;
    const snapshot = saved?.load(this.options.era());
    if (snapshot && snapshot.checkedAt > (this.#onDisk?.checkedAt ?? 0)) this.#restore(snapshot);
    return this.#dueIn <= 0;
  }

  async #runCheck(): Promise<void> {
    const { channel, catalog } = this.options;
    const { uses } = channel;
    await channel.wake();
    await catalog.fetched();
    this.#save();
    if (channel.state !== 'up' || channel.uses > uses) return;
    // Also if its lists could not be had, the next check is a whole period away.
    if (this.#onDisk) this.#onDisk = { ...this.#onDisk, checkedAt: Date.now() };
    void this.options.sleep();
  }
}

export const warms = ({ cache }: ServerConfig): boolean => cache.some((rule) => rule.warm);
export const startsAtOnce = (server: ServerConfig): boolean =>
  !server.unused && (server.start === 'eager' || warms(server));
