import type { Notify } from '../protocol/call.js';
import { Code, RpcError } from '../protocol/errors.js';
import { asArray, type JsonObject } from '../protocol/json.js';
import { type Topic, TOPICS } from '../protocol/vocabulary.js';
import { ignore } from '../protocol/waiting.js';
import type { Connection } from './connection.js';
import { ListenStream, type StreamEvents } from './listen-stream.js';
import type { Feed } from './watches.js';

// Adding a URI sends its stream's whole filter again, so one stream for all would make filling a cache quadratic.
const URIS_PER_STREAM = 250;

interface Shard {
  uris: Set<string>;
  stream: ListenStream;
}

/** Modern subscriptions: one listen stream for list changes, and as many as the URIs need. */
export class ListenFeed implements Feed {
  readonly #shards: Shard[] = [];
  readonly #streams = new Set<ListenStream>();
  readonly #broken = new Set<ListenStream>();
  readonly #events: StreamEvents;

  constructor(
    private readonly connection: Connection,
    notify: Notify,
  ) {
    this.#events = {
      notify,
      broken: (stream, broken) => {
        if (broken) this.#broken.add(stream);
        else this.#broken.delete(stream);
        connection.peer.channel(this.#broken.size === 0);
      },
    };
  }

  /** Resolves to the lists whose changes will be announced. */
  async watchLists(): Promise<Topic[]> {
    const topics = TOPICS.filter((topic) => this.connection.announces(topic));
    if (topics.length === 0) return [];
    const filter = Object.fromEntries(topics.map((topic) => [`${topic}ListChanged`, true]));
    const acknowledged = await this.#open(() => filter).renew();
    return topics.filter((topic) => acknowledged[`${topic}ListChanged`] === true);
  }

  async add(uri: string): Promise<boolean> {
    if (!this.connection.subscribable) return false;
    const shard = this.#shards.find(({ uris }) => uris.size < URIS_PER_STREAM) ?? this.#newShard();
    shard.uris.add(uri);
    try {
      return asArray((await shard.stream.renew()).resourceSubscriptions).includes(uri);
    } catch (error) {
      if (error instanceof RpcError && error.code === Code.methodNotFound) return false;
      throw error;
    }
  }

  remove(uri: string): void {
    const shard = this.#shards.find(({ uris }) => uris.has(uri));
    if (!shard) return;
    shard.uris.delete(uri);
    shard.stream.renew().catch(ignore);
  }

  close(): void {
    for (const stream of this.#streams) stream.close();
  }

  #open(filter: () => JsonObject | undefined): ListenStream {
    const stream = new ListenStream(this.connection, filter, this.#events);
    this.#streams.add(stream);
    return stream;
  }

  #newShard(): Shard {
    const uris = new Set<string>();
    const shard = {
      uris,
      stream: this.#open(() => (uris.size > 0 ? { resourceSubscriptions: [...uris] } : undefined)),
    };
    this.#shards.push(shard);
    return shard;
  }
}
