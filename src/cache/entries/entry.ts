import { byteLength } from '../../protocol/json/payload.js';
import type { RequestTime } from '../invalidation/caller-writes.js';
import type { Topic } from '../../protocol/vocabulary.js';
import { loosePath, type Tags } from '../invalidation/invalidation.js';
import type { NamedFiles } from '../named-files.js';
import { discardTime, type Lifetime } from '../policy.js';
import type { Origin, Subscription } from '../request.js';
import type { Answer } from './answer.js';

// Heap that an entry costs beside its bytes: the objects that describe it, and its place in the URI tree.
const ENTRY_OVERHEAD = 1000;
const URI_OVERHEAD = 300;
const PATH_PART_OVERHEAD = 150;

export interface Provenance {
  origin: Origin;
  requested: RequestTime;
  /** The subscription through which an update would end the entry. */
  subscription: Subscription | undefined;
  /** Deletes its copy in the shared store, which must not outlive the subscription. */
  unshare: (() => void) | undefined;
}

export class Entry implements Tags {
  /** Bytes, bookkeeping included. */
  readonly size: number;
  readonly kind: Topic;
  readonly target: string;
  readonly exposed: string | undefined;
  readonly keepOnWrite: boolean;
  readonly uris: readonly string[];
  readonly origin: Origin;
  /** As they were before the server was asked. */
  readonly files: NamedFiles | undefined;
  revalidating = false;

  constructor(
    readonly key: string,
    readonly answer: Answer,
    public lifetime: Lifetime,
    request: Tags & { files?: NamedFiles },
    readonly provenance: Provenance,
  ) {
    this.kind = request.kind;
    this.target = request.target;
    this.exposed = request.exposed;
    this.keepOnWrite = request.keepOnWrite;
    this.uris = answer.uris;
    this.origin = provenance.origin;
    this.files = request.files;
    const index = this.uris.map((uri) => URI_OVERHEAD + 4 * uri.length + PATH_PART_OVERHEAD * loosePath(uri).length);
    const files = this.files ? this.files.stamp.length + this.files.paths.join().length : 0;
    const own = ENTRY_OVERHEAD + byteLength(answer.members) + 2 * (key.length + answer.meta.length + files);
    this.size = index.reduce((sum, bytes) => sum + bytes, own);
  }

  get discardAt(): number {
    return discardTime(this.lifetime);
  }
}
