import { crc32 } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import { type Payload, piecesOf } from '../protocol/payload.js';

const SLOW_MS = 20;
const REMEMBERED = 500;
const MAX_URI_LENGTH = 2000;

/** A slow resource that was read again and had not changed: a rule would have saved that time. */
export interface Waste {
  uri: string;
  rereads: number;
  wastedMs: number;
}

/** Watches the reads that nothing allowed us to cache. */
export class Advice {
  readonly #seen = new LRUCache<string, Waste & { digest: number; changes: number }>({ max: REMEMBERED });

  observe(uri: string, answer: Payload, ms: number): void {
    if (ms < SLOW_MS || uri.length > MAX_URI_LENGTH) return;
    const digest = piecesOf(answer).reduce((sum: number, piece) => crc32(piece, sum), 0);
    const seen = this.#seen.get(uri);
    if (!seen) this.#seen.set(uri, { uri, digest, rereads: 0, changes: 0, wastedMs: 0 });
    else if (seen.digest === digest) {
      seen.rereads++;
      seen.wastedMs += ms;
    } else {
      seen.digest = digest;
      seen.changes++;
    }
  }

  /** Worst first. A resource that changes as often as not is no candidate. */
  waste(): Waste[] {
    return [...this.#seen.values()]
      .filter(({ rereads, changes }) => rereads > changes)
      .map(({ uri, rereads, wastedMs }) => ({ uri, rereads, wastedMs }))
      .sort((a, b) => b.wastedMs - a.wastedMs);
  }
}
