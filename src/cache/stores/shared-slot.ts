import { setTimeout as sleep } from 'node:timers/promises';
import type { Cancellation } from '../../protocol/cancellation.js';
import type { Entry } from '../entries/entry.js';
import { isPublicKey } from '../entries/keys.js';
import type { CallerWrites, RequestTime } from '../invalidation/caller-writes.js';
import type { Tags } from '../invalidation/invalidation.js';
import { shifted } from '../policy.js';
import type { CacheRequest, KeyPair } from '../request.js';
import { decodeRecord, encodeRecord, type EntryRecord, type Stamps } from './entry-record.js';
import { type Heartbeat, VOUCHED_MS } from './heartbeat.js';
import type { SharedStore, Stamp } from './shared-store.js';

interface SlotOptions {
  store: SharedStore;
  callerWrites: CallerWrites;
  keys: KeyPair;
  /** Where the journals stand before the server is asked. */
  stamps: Stamps;
  heartbeat: Heartbeat;
  catchUp(): Promise<unknown> | undefined;
  /** Whether an invalidation since `stamp`, or the time `at`, matches or may have been missed. */
  invalidated(tags: Tags, stamp: Stamp, at: number): boolean;
  labels(tags: Tags): string[];
}

export type Found = EntryRecord & { requested: RequestTime };

/** The place of one request's answer in the shared store. */
export class SharedSlot {
  constructor(
    private readonly request: CacheRequest,
    private readonly options: SlotOptions,
  ) {}

  claim(cancellation: Cancellation): Promise<() => void> {
    return this.options.store.claim(this.options.keys.private, cancellation);
  }

  /** Whether the request's answer still belongs here. */
  async isStillRight(): Promise<boolean> {
    return (await this.request.storedKeys())?.private === this.options.keys.private;
  }

  /** Another process's answer, unless it has been invalidated or is older than a write of this caller. */
  async find(): Promise<Found | undefined> {
    const { request, options } = this;
    const { store, callerWrites, keys } = options;
    const now = Date.now();
    // Only a read's answer can be public.
    const places = request.kind === 'resources' ? [keys.private, keys.public] : [keys.private];
    const stored = (await Promise.all(places.map((key) => store.get(key)))).filter((found) => !!found);
    if (stored.length > 0) await options.catchUp();
    for (const { bytes, ttlMs } of stored) {
      const record = decodeRecord(bytes);
      const { answer, lifetime, stamp, writesStamp, subscriber } = record;
      if (subscriber !== undefined && !(await store.isBeating(subscriber))) continue;
      // The time that is left gives the entry's age also if it comes from a machine whose clock is ahead.
      const receivedAt = lifetime.receivedAt + Math.min(0, now + ttlMs - lifetime.freshUntil);
      const requested = { position: callerWrites.positionOf(writesStamp), at: receivedAt - answer.upstreamMs };
      if (
        options.invalidated({ ...request, uris: answer.uris, answer }, stamp, requested.at) ||
        callerWrites.hides(request, requested)
      ) {
        continue;
      }
      return { ...record, lifetime: shifted(lifetime, now + ttlMs, now), requested };
    }
    return undefined;
  }

  /**
   * For an answer that relied on `subscriber` until this process subscribed too. Resolves to whether that one went on
   * to beat afterwards. If not, it may have stopped before, and an update in between has reached nobody.
   */
  takeOverFrom(subscriber: string): Promise<boolean> {
    const { store, heartbeat } = this.options;
    heartbeat.current();
    return sleep(VOUCHED_MS, undefined, { ref: false }).then(() => store.isBeating(subscriber));
  }

  /** The store keeps an entry for as long as it is fresh. */
  async put(entry: Entry): Promise<void> {
    const { options } = this;
    const { answer, lifetime, provenance } = entry;
    const subscriber = provenance.subscription?.state === 'active' ? options.heartbeat.current() : undefined;
    const ttlMs = Math.floor(lifetime.freshUntil - Date.now());
    if (ttlMs <= 0) return;
    const bytes = encodeRecord({ answer, lifetime, subscriber, ...options.stamps });
    await options.store.put(this.#keyOf(entry.key), bytes, ttlMs, options.labels(entry));
  }

  /** Returns what deletes the copy of the entry with this key. It outlives the request, so it holds nothing of it. */
  deleter(key: string): () => void {
    const { store } = this.options;
    return store.delete.bind(store, this.#keyOf(key));
  }

  #keyOf(key: string): string {
    return this.options.keys[isPublicKey(key) ? 'public' : 'private'];
  }
}
