import { type DocumentStore, serverLabel } from '../../cache/stores/shared-store.js';
import { type JsonObject, parse, stringify } from '../../protocol/json/json.js';
import { afterHandshake, type KnownEras, type Handshake } from '../../protocol/handshake.js';
import type { Era } from '../../protocol/vocabulary.js';
import type { ListKey } from '../sharing.js';
import type { Kind } from './kinds.js';

const VERSION = 1;
/** The first character of a document says whether `JSON.parse`, which is faster, would keep every number's digits. */
const [PLAIN, EXACT] = ['p', 'x'];

/** A server's handshake and lists, as it gave them. */
export type Snapshot = {
  handshake: Handshake;
  lists: Partial<Record<Kind, { entries: JsonObject[]; problems: string[] }>>;
  /** When a running server last confirmed them. */
  checkedAt: number;
};

/** What holds for a server whichever client it serves. */
export type LastStart = KnownEras & { failed?: boolean };

/** What the local store keeps of one server, under a key made of whatever could change its lists. */
export class SavedCatalog {
  readonly #serverKey: string;
  readonly #catalogKey: (era: Era | undefined) => string;
  readonly #labels: string[];
  #lastStart: LastStart | undefined;

  constructor(
    private readonly store: DocumentStore,
    name: string,
    keyFor: (era: Era | undefined) => ListKey,
  ) {
    this.#serverKey = JSON.stringify([VERSION, keyFor(undefined).server]);
    this.#catalogKey = (era) => JSON.stringify([VERSION, keyFor(era)]);
    this.#labels = [serverLabel(name)];
  }

  /** A shared connection has a catalog for each `era` that it is used in. */
  load(era: Era | undefined): Snapshot | undefined {
    return this.#read(this.#catalogKey(era)) as Snapshot | undefined;
  }

  save(snapshot: Snapshot): void {
    this.#write(this.#catalogKey(snapshot.handshake.era), snapshot);
  }

  lastStart(): LastStart {
    return (this.#lastStart ??= this.#read(this.#serverKey) ?? {});
  }

  /** `found` is unset after a failure. */
  noteStart(found: KnownEras | undefined): void {
    // Another window may have started the server since.
    this.#lastStart = undefined;
    const last = this.lastStart();
    const start = found ? afterHandshake(last, found) : { era: last.era, dual: last.dual, failed: true };
    if (stringify(start) !== stringify(last)) this.#write(this.#serverKey, start);
    this.#lastStart = start;
  }

  #read(key: string): JsonObject | undefined {
    const bytes = this.store.readDocument(key);
    if (!bytes) return undefined;
    const plain = bytes.toString('latin1', 0, 1) === PLAIN;
    return (plain ? JSON.parse(bytes.toString('utf8', 1)) : parse(bytes.subarray(1))) as JsonObject;
  }

  #write(key: string, document: JsonObject): void {
    const text = stringify(document);
    this.store.writeDocument(
      key,
      Buffer.from((text === JSON.stringify(document) ? PLAIN : EXACT) + text),
      this.#labels,
    );
  }
}
