import type { ServerResponse } from 'node:http';
import { LRUCache } from 'lru-cache';
import { digest } from '../../base/digest.js';
import type { Limits } from '../../config/types.js';
import { type Caller, holderOf } from '../../protocol/caller.js';
import { Quota } from '../../base/quota.js';
import { awakeTime, Timer } from '../../base/timer.js';
import type { Session } from '../legacy/session.js';
import type { HttpReply } from './response.js';

const SWEEP_MS = 10_000;

interface SessionSlot {
  session: Session;
  /** By the `awakeTime` clock, which stops while the process is suspended. */
  lastSeen: number;
  /** The HTTP responses on which its client waits for an answer. */
  awaited: number;
}

/** The legacy HTTP sessions, longest idle first. Clients rarely send DELETE, so idle ones expire. */
export class Sessions {
  readonly #slots = new Map<string, SessionSlot>();
  readonly #implied: LRUCache<string, string>;
  readonly #quota = new Quota();
  readonly #sweeper: Timer;

  constructor(private readonly limits: Limits) {
    this.#implied = new LRUCache({ maxSize: limits.sessions, sizeCalculation: () => 1 });
    this.#sweeper = new Timer(Math.min(SWEEP_MS, limits.sessionIdle / 2), () => this.#sweep()).unref();
  }

  add(session: Session): void {
    this.#quota.count(session.client.caller, 1);
    while (this.#slots.size >= this.limits.sessions) this.#makeRoom();
    this.#slots.set(session.id, { session, lastSeen: awakeTime(), awaited: 0 });
  }

  /** Another caller's or profile's session does not exist for this one. */
  use(id: string, caller: Caller): Session | undefined {
    const slot = this.#slots.get(id);
    if (!slot || holderOf(slot.session.client.caller) !== holderOf(caller)) return undefined;
    this.#touch(slot);
    return slot.session;
  }

  /** The session of the requests that name none. `client` is all that tells their senders apart. */
  implied(client: string, caller: Caller, open: () => Session): Session {
    const key = digest(client);
    let session = this.use(this.#implied.get(key) ?? '', caller);
    if (!session) {
      this.add((session = open()));
      this.#implied.set(key, session.id);
    }
    return session;
  }

  /** The session does not expire while `response` is open. A running call alone is no sign that its client lives. */
  keepWhileOpen({ id }: Session, response: ServerResponse): void {
    const slot = this.#slots.get(id);
    if (!slot || response.writableEnded || response.destroyed) return;
    slot.awaited++;
    response.on('close', () => {
      slot.awaited--;
      if (this.#slots.has(id)) this.#touch(slot);
    });
  }

  readonly end = (session: Session): void => {
    if (this.#slots.delete(session.id)) this.#quota.count(session.client.caller, -1);
    session.close();
    (session.outbox.outlet as HttpReply | undefined)?.finish(undefined);
  };

  keepOnly(isValid: (caller: Caller) => boolean): void {
    for (const { session } of this.#slots.values()) if (!isValid(session.client.caller)) this.end(session);
  }

  close(): void {
    this.#sweeper.clear();
    this.keepOnly(() => false);
  }

  #touch(slot: SessionSlot): void {
    const now = Math.floor(awakeTime());
    if (now <= slot.lastSeen) return;
    slot.lastSeen = now;
    this.#slots.delete(slot.session.id);
    this.#slots.set(slot.session.id, slot);
  }

  /** Evicts a session of the caller that has the most, counting the new one, so that no caller can push out the others. */
  #makeRoom(): void {
    const { most } = this.#quota;
    let oldest: Session | undefined;
    for (const { session } of this.#slots.values()) {
      if (this.#quota.heldBy(session.client.caller) !== most) continue;
      if (!session.busy && !session.outbox.outlet) return this.end(session);
      oldest ??= session;
    }
    if (oldest) this.end(oldest);
  }

  #sweep(): void {
    this.#sweeper.restart();
    const now = awakeTime();
    for (const slot of Array.from(this.#slots.values())) {
      if (slot.awaited > 0 || slot.session.outbox.outlet) this.#touch(slot);
      else if (now - slot.lastSeen >= this.limits.sessionIdle) this.end(slot.session);
    }
  }
}
