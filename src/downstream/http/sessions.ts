import type { Limits } from '../../config/types.js';
import type { Caller } from '../../protocol/call.js';
import { Shares } from '../../protocol/shares.js';
import type { Session } from '../legacy/session.js';
import type { HttpReply } from './response.js';

const SWEEP_MS = 10_000;

interface Slot {
  session: Session;
  lastSeen: number;
}

/** The legacy HTTP sessions, longest idle first. Clients rarely say goodbye, so the table must. */
export class Sessions {
  readonly #slots = new Map<string, Slot>();
  readonly #shares = new Shares();
  readonly #sweeper: NodeJS.Timeout;

  constructor(private readonly limits: Limits) {
    this.#sweeper = setInterval(() => this.#sweep(), Math.min(SWEEP_MS, limits.sessionIdle / 2)).unref();
  }

  get size(): number {
    return this.#slots.size;
  }

  add(session: Session): void {
    this.#shares.count(session.client.caller, 1);
    while (this.#slots.size >= this.limits.sessions) this.#makeRoom();
    this.#slots.set(session.id, { session, lastSeen: Date.now() });
  }

  /** Another caller's session does not exist for this one. */
  use(id: string, caller: Caller): Session | undefined {
    const slot = this.#slots.get(id);
    if (slot?.session.client.caller.partition !== caller.partition) return undefined;
    const now = Date.now();
    if (now > slot.lastSeen) this.#touch(slot, now);
    return slot.session;
  }

  readonly end = (session: Session): void => {
    if (this.#slots.delete(session.id)) this.#shares.count(session.client.caller, -1);
    session.close();
    (session.outbox.outlet as HttpReply | undefined)?.finish(undefined);
  };

  keepOnly(welcome: (caller: Caller) => boolean): void {
    for (const { session } of this.#slots.values()) if (!welcome(session.client.caller)) this.end(session);
  }

  close(): void {
    clearInterval(this.#sweeper);
    this.keepOnly(() => false);
  }

  #touch(slot: Slot, now: number): void {
    slot.lastSeen = now;
    this.#slots.delete(slot.session.id);
    this.#slots.set(slot.session.id, slot);
  }

  /** At the cost of a caller that has the most, the newcomer included, so that one cannot push out the others. */
  #makeRoom(): void {
    const { most } = this.#shares;
    let oldest: Session | undefined;
    for (const { session } of this.#slots.values()) {
      if (this.#shares.heldBy(session.client.caller) !== most) continue;
      if (!attended(session)) return this.end(session);
      oldest ??= session;
    }
    if (oldest) this.end(oldest);
  }

  #sweep(): void {
    const now = Date.now();
    for (const slot of Array.from(this.#slots.values())) {
      if (attended(slot.session)) this.#touch(slot, now);
      else if (now - slot.lastSeen >= this.limits.sessionIdle) this.end(slot.session);
    }
  }
}

const attended = (session: Session): boolean => session.busy || session.outbox.outlet !== undefined;
