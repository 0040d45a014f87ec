import type { Notify } from '../../protocol/call.js';
import { Code, RpcError } from '../../protocol/errors.js';
import { asArray, type JsonObject } from '../../protocol/json/json.js';
import { offersSubscriptions } from '../../protocol/handshake.js';
import type { Topic } from '../../protocol/vocabulary.js';
import { STEADY_MS } from '../../base/waiting.js';
import type { ServerSession } from '../rpc/server-session.js';
import { ListenStream } from './listen-stream.js';
import { isRefusal } from '../retrying.js';
import type { Feed } from './watches.js';

// Adding a URI sends its stream's whole filter again, so one stream for all would make filling a cache quadratic.
const URIS_PER_STREAM = 250;
const LISTS = Symbol('lists');

interface Shard {
  uris: Map<string, { acknowledged: boolean }>;
  stream: ListenStream;
}

/** The URIs that one request adds to a shard. */
interface Batch {
  size: number;
  /** Where half of them go if it is refused. */
  spare?: Shard;
}

/** Modern subscriptions: one listen stream for list changes, and as many as the URIs need. */
export class ListenFeed implements Feed {
  readonly #shards: Shard[] = [];
  readonly #batches = new WeakMap<Promise<JsonObject>, Batch>();
  /** The URIs and lists whose notifications are being missed. The peer counts as listening while there are none. */
  readonly #gaps = new Set<string | typeof LISTS>();
  #lists: ListenStream | undefined;

  constructor(
    private readonly session: ServerSession,
    private readonly notify: Notify,
    /** Called for a subscription that has ended although the session has not. */
    private readonly onLapse: (uri: string) => void,
  ) {}

  /** Resolves to the lists whose changes will be announced, however many attempts that takes. */
  watchLists(topics: Topic[]): Promise<Topic[]> {
    if (topics.length === 0) return Promise.resolve([]);
    const filter = Object.fromEntries(topics.map((topic) => [`${topic}ListChanged`, true]));
    return new Promise((resolve) => {
      let failures = 0;
      let openedAt = 0;
      // Once acknowledged, the stream is relied on, so even a refusal is retried.
      const reopen = (): void => stream.retryLater(reopen, failures++);
      const onFilter = (acknowledged: JsonObject | undefined): void => {
        if (acknowledged) {
          openedAt = Date.now();
          resolve(topics.filter((topic) => acknowledged[`${topic}ListChanged`] === true));
          return this.#closeGap(LISTS);
        }
        if (Date.now() - openedAt > STEADY_MS) failures = 0;
        this.#openGaps([LISTS]);
        reopen();
      };
      const stream = (this.#lists = new ListenStream(this.session, () => filter, onFilter, this.notify));
      this.#openGaps([LISTS]);
      stream.ensure(() => {
        resolve([]);
        this.#closeGap(LISTS);
      });
    });
  }

  async add(uri: string): Promise<boolean> {
    if (!offersSubscriptions(this.session)) return false;
    const shard = this.#shards.findLast(({ uris }) => uris.size < URIS_PER_STREAM) ?? this.#emptyShard();
    try {
      const reports = await this.#join(shard, uri);
      this.#closeGapSoon(uri);
      return reports;
    } catch (error) {
      if (isRefusal(error)) this.#closeGapSoon(uri);
      if (lacksListen(error)) return false;
      throw error;
    }
  }

  remove(uri: string): void {
    this.#shards.find(({ uris }) => uris.delete(uri))?.stream.ensure();
    this.#closeGap(uri);
  }

  close(): void {
    this.#lists?.close();
    for (const { stream } of this.#shards) stream.close();
  }

  /** An upstream may refuse a whole filter for one URI. The batch is then halved until that URI is alone. */
  async #join(shard: Shard, uri: string): Promise<boolean> {
    const entry = { acknowledged: false };
    const leave = (): boolean => shard.uris.get(uri) === entry && shard.uris.delete(uri);
    shard.uris.set(uri, entry);
    const renewal = shard.stream.renew();
    const batch = this.#batches.get(renewal) ?? { size: 0 };
    this.#batches.set(renewal, batch);
    const moves = batch.size++ % 2 === 0;
    try {
      await renewal;
    } catch (error) {
      if (!leave() || !isRefusal(error) || lacksListen(error)) throw error;
      if (batch.size === 1 && shard.uris.size === 0) throw error;
      return this.#join(moves ? (batch.spare ??= this.#emptyShard(shard)) : shard, uri);
    }
    if (!entry.acknowledged) leave();
    return entry.acknowledged;
  }

  #emptyShard(besides?: Shard): Shard {
    const empty = this.#shards.find((shard) => shard.uris.size === 0 && shard !== besides);
    if (empty) return empty;
    const uris: Shard['uris'] = new Map();
    const wanted = (): JsonObject | undefined => (uris.size ? { resourceSubscriptions: [...uris.keys()] } : undefined);
    const stream = new ListenStream(this.session, wanted, (filter) => this.#applyFilter(uris, filter), this.notify);
    const shard = { uris, stream };
    this.#shards.push(shard);
    return shard;
  }

  #applyFilter(uris: Shard['uris'], filter: JsonObject | undefined): void {
    const covered = new Set(asArray(filter?.resourceSubscriptions));
    const lapsed: string[] = [];
    for (const [uri, entry] of uris) {
      if (covered.has(uri)) entry.acknowledged = true;
      else if (entry.acknowledged) lapsed.push(uri);
    }
    for (const uri of lapsed) {
      uris.delete(uri);
      this.onLapse(uri);
    }
    if (lapsed.length > 0) this.#openGaps(lapsed);
  }

  #openGaps(gaps: readonly (string | typeof LISTS)[]): void {
    for (const each of gaps) this.#gaps.add(each);
    // Each stream that ends is a gap of its own, for the results that were cached while it was open.
    this.session.peer.reportGap();
  }

  /** Waits a turn, so that the watches are active for the reads that the end of the gap sets off. */
  #closeGapSoon(uri: string): void {
    if (this.#gaps.has(uri)) setImmediate(() => this.#closeGap(uri));
  }

  #closeGap(what: string | typeof LISTS): void {
    if (this.#gaps.delete(what) && this.#gaps.size === 0) this.session.peer.setListening(true);
  }
}

function lacksListen(error: unknown): boolean {
  return error instanceof RpcError && error.code === Code.methodNotFound;
}
