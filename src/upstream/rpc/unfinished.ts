import type { Call, Client } from '../../protocol/call.js';
import { awakeTime, Timer } from '../../base/timer.js';
import { ignore, LONGEST_TIMER_MS } from '../../base/waiting.js';
import { ABANDONED_CALL_MS } from '../../protocol/failure.js';
import { methodOf } from '../../protocol/methods.js';

/** A server need not answer a cancelled call, so only time can end one: this many times `pingInterval`. */
const TIMEOUT_IN_PINGS = 40;
const MAX_REMEMBERED = 1000;
const MAX_OPEN_STREAMS = 32;

interface Abandoned {
  client: Client | undefined;
  /** On `awakeTime`: until when it counts as running. */
  until: number;
  /** Set for a write. */
  onLateAnswer?: () => void;
}

export interface UnfinishedWork {
  /** Whether an abandoned write may still be running. Nothing is lost if an abandoned read is cut short. */
  hasWrite: boolean;
  hasTask: boolean;
  /** The clients whose abandoned calls may still ask or log something. */
  clients: (Client | undefined)[];
}

/** What a server may still be doing though no request waits for it: abandoned calls, and tasks. */
export class Unfinished {
  /** By request id, oldest first. */
  readonly #abandoned = new Map<number, Abandoned>();
  /** Stands for all the calls that there was no room to remember. */
  readonly #overflow: Abandoned = { client: undefined, until: 0 };
  readonly #streams = new Map<number, Timer>();
  #taskUntil = 0;

  constructor(
    private readonly pingInterval: () => number,
    private readonly closeStream: (id: number) => void,
  ) {}

  get #timeout(): number {
    return Math.min(TIMEOUT_IN_PINGS * this.pingInterval(), LONGEST_TIMER_MS);
  }

  snapshot(): UnfinishedWork {
    const now = awakeTime();
    const running = [this.#overflow, ...this.#abandoned.values()].filter(({ until }) => now < until);
    return {
      hasWrite: running.some(({ onLateAnswer }) => onLateAnswer),
      hasTask: now < this.#taskUntil,
      clients: running.map(({ client }) => client),
    };
  }

  abandon(id: number, method: string, { client, onLateAnswer }: Call): void {
    const isTool = methodOf(method).effect === 'runs';
    const until = awakeTime() + (isTool ? this.#timeout : ABANDONED_CALL_MS);
    this.#abandoned.set(id, { client, until, onLateAnswer });
    if (this.#abandoned.size > MAX_REMEMBERED) this.#forgetOne();
  }

  /** Leaves a request's stream open for a while, since a late answer can come nowhere else. */
  keepStream(id: number): void {
    this.#streams.set(id, new Timer(this.#timeout, () => this.#dropStream(id)).unref());
    const [oldest = id] = this.#streams.keys();
    if (this.#streams.size > MAX_OPEN_STREAMS) this.#dropStream(oldest);
  }

  answered(id: number): void {
    const call = this.#abandoned.get(id);
    this.#abandoned.delete(id);
    if (this.#streams.has(id)) this.#dropStream(id);
    call?.onLateAnswer?.();
  }

  /** The server has reported a task as under way. Polling renews this for as long as the server answers. */
  sawTask(): void {
    this.#taskUntil = awakeTime() + this.#timeout;
  }

  close(): void {
    for (const timer of this.#streams.values()) timer.clear();
    this.#streams.clear();
  }

  /** Evicts the oldest, but cancelled reads must not push out a call whose late answer matters. */
  #forgetOne(): void {
    const calls = [...this.#abandoned];
    const now = awakeTime();
    const expired = calls.find(([, call]) => !call.onLateAnswer && call.until <= now);
    const [id, call] = expired ?? calls.find(([, each]) => !each.onLateAnswer) ?? (calls[0] as [number, Abandoned]);
    this.#abandoned.delete(id);
    this.#overflow.until = Math.max(this.#overflow.until, call.until);
    if (call.onLateAnswer) this.#overflow.onLateAnswer = ignore;
  }

  #dropStream(id: number): void {
    this.#streams.get(id)?.clear();
    this.#streams.delete(id);
    this.closeStream(id);
  }
}
