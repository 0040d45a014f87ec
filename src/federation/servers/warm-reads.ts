import { LRUCache } from 'lru-cache';
import type { Client } from '../../protocol/call.js';

const MAX_URI_BYTES = 1024 * 1024;
const MAX_READERS = 4;

/** What clients have lately read on one connection under a `warm` rule, listed or not. */
export class WarmReads {
  readonly uris = new LRUCache<string, true>({ maxSize: MAX_URI_BYTES, sizeCalculation: (_, uri) => 100 + uri.length });
  /** One client for each of the latest few kinds that get answers of their own. */
  readonly readers = new LRUCache<string, Client>({ max: MAX_READERS });

  constructor(private readonly newKindOfReader: () => void) {}

  add(uri: string, client: Client, kind: string): void {
    this.uris.set(uri, true);
    if (this.readers.get(kind)) return;
    this.readers.set(kind, client);
    this.newKindOfReader();
  }
}
