import { ignore } from '../protocol/waiting.js';

/** An era's way of subscribing to resources on one connection. */
export interface Feed {
  /** Settles once the upstream has answered. Resolves to whether it will report updates. */
  add(uri: string): Promise<boolean>;
  remove(uri: string): void;
  close(): void;
}

/** One upstream subscription, shared by all who hold it. */
export interface Watch {
  readonly uri: string;
  holders: number;
  /** The upstream's answer on the current connection. Rejects with its refusal. */
  accepted: Promise<boolean>;
}

// An invalidated entry is often read again at once, which should cost no second subscription.
const LINGER_MS = 1000;

/** Counts the holders of an upstream's subscriptions, and renews them on each new connection. */
export class Watches {
  readonly #watches = new Map<string, Watch>();
  #lingering = new Set<Watch>();
  #feed: Feed | undefined;

  get size(): number {
    return this.#watches.size;
  }

  hold(uri: string): Watch {
    let watch = this.#watches.get(uri);
    if (!watch) this.#watches.set(uri, (watch = { uri, holders: 0, accepted: this.#add(uri) }));
    watch.holders++;
    return watch;
  }

  release(watch: Watch): void {
    watch.holders--;
    this.#drop(watch);
  }

  /** Like `release`, but the subscription stays a moment for the next holder. */
  releaseSoon(watch: Watch): void {
    if (--watch.holders > 0) return;
    if (this.#lingering.size === 0) setTimeout(() => this.#dropLingering(), LINGER_MS).unref();
    this.#lingering.add(watch);
  }

  /** Resolves when every subscription is renewed. */
  async attach(feed: Feed | undefined): Promise<void> {
    this.#feed?.close();
    this.#feed = feed;
    await Promise.allSettled([...this.#watches.values()].map((watch) => (watch.accepted = this.#add(watch.uri))));
  }

  #add(uri: string): Promise<boolean> {
    const accepted = this.#feed?.add(uri) ?? Promise.resolve(false);
    accepted.catch(ignore);
    return accepted;
  }

  #dropLingering(): void {
    const lingering = this.#lingering;
    this.#lingering = new Set();
    for (const watch of lingering) this.#drop(watch);
  }

  #drop(watch: Watch): void {
    if (watch.holders > 0 || this.#watches.get(watch.uri) !== watch) return;
    this.#watches.delete(watch.uri);
    this.#feed?.remove(watch.uri);
  }
}
