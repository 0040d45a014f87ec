import { randomUUID } from 'node:crypto';
import { isRunning } from '../../../base/processes.js';
import { attempt } from '../../../base/system-errors.js';
import { ignore } from '../../../base/waiting.js';
import type { Cancellation } from '../../../protocol/cancellation.js';
import { CLAIM_MS, RENEWAL_MS, waitWhile } from '../claiming.js';
import { VOUCHED_MS } from '../heartbeat.js';
import { type StoreFolder } from './folder.js';
import { Epochs } from './journal/epochs.js';
import { type LogBounds, SegmentLog } from './journal/segment-log.js';
import { lineOf } from './journal/segment.js';

const BOUNDS: LogBounds = { segmentBytes: 64 * 1024, segments: 2 };
const CLAIM = /^claim (\S+) (\S+) (\d+) (\d+)\t/gm;

interface Claim {
  token: string;
  pid: number;
  /** When it was last renewed, or 0 for its release. */
  at: number;
}

/** Only renewals count. The holder's pid may name another process by now, or none in this container. */
const holdsAt = (time: number, { at }: Claim): boolean => Math.abs(time - at) < CLAIM_MS;

/**
 * Who is fetching an entry or holds a lock: the first to say so in a log. It is not the journal, whose history every
 * miss would shorten. If the log fails, every claim is granted, and the work is merely done twice.
 */
export class Claims {
  readonly #epochs: Epochs;
  readonly #claims = new Map<string, Claim>();
  #log: SegmentLog | undefined;
  #closed = false;

  constructor(folder: StoreFolder) {
    this.#epochs = new Epochs(folder, 'claims');
  }

  /** Returns what releases the claim, unless it is held already. */
  tryClaim(name: string): (() => void) | undefined {
    const token = randomUUID().slice(0, 8);
    const declare = (at: number): void => this.#declare(name, token, at);
    declare(Date.now());
    if ((this.#claims.get(name)?.token ?? token) !== token) {
      // To a process that did not see the holder's claim, ours counts.
      declare(0);
      return undefined;
    }
    const renewal = setInterval(() => declare(Date.now()), RENEWAL_MS).unref();
    return () => {
      clearInterval(renewal);
      declare(0);
    };
  }

  async claim(name: string, cancellation: Cancellation): Promise<() => void> {
    const release = this.tryClaim(name);
    if (release) return release;
    // We wait for one holder only. If its answer cannot be shared, queueing behind the next would be for nothing too.
    const holder = this.#claims.get(name)?.token;
    if (holder) await waitWhile(() => !cancellation.reason && this.holderOf(name) === holder);
    return ignore;
  }

  /** The token of the claim that holds now. */
  holderOf(name: string): string | undefined {
    this.#withLog((log) => log.verify());
    const claim = this.#claims.get(name);
    return claim && holdsAt(Date.now(), claim) ? claim.token : undefined;
  }

  /** A heartbeat is a claim that nobody else asks for. It is renewed by hand, or ended with a time of 0. */
  beat(name: string, at: number): void {
    this.#declare(name, 'beat', at);
  }

  /** A pid that runs proves nothing, but one that does not is a reason to doubt before the beat has lapsed. */
  isBeating(name: string): boolean {
    this.#withLog((log) => log.verify());
    const claim = this.#claims.get(name);
    return !!claim && Math.abs(Date.now() - claim.at) < VOUCHED_MS && isRunning(claim.pid);
  }

  close(): void {
    this.#closed = true;
    this.#dropLog();
  }

  #declare(name: string, token: string, at: number): void {
    this.#withLog((log) => log.append(lineOf(`claim ${name} ${token} ${process.pid} ${at}`)));
  }

  #withLog(work: (log: SegmentLog) => void): void {
    for (let attempts = 0; attempts < 3 && !this.#closed; attempts++) {
      if (attempt(() => work(this.#log ?? this.#open()))) return;
      this.#dropLog();
    }
  }

  #open(): SegmentLog {
    const log = (this.#log = new SegmentLog(this.#epochs, BOUNDS));
    for (const { text } of log.history) this.#read(text);
    log.listener = (text) => this.#read(text);
    return log;
  }

  #dropLog(): void {
    this.#log?.close();
    this.#log = undefined;
    this.#claims.clear();
  }

  #read(text: string): void {
    for (const [, name = '', token = '', pid, at] of text.matchAll(CLAIM)) {
      const [present, claim] = [this.#claims.get(name), { token, pid: Number(pid), at: Number(at) }];
      if (claim.at === 0) {
        if (present?.token === token) this.#claims.delete(name);
      } else if (!present || present.token === token || !holdsAt(claim.at, present)) {
        this.#claims.set(name, claim);
      }
    }
  }
}
