// A server's record and lists as documents of the local store. The version is in their keys, so another is a miss.
import { digest } from '../../../base/digest.js';
import { work } from '../../../base/work.js';
import { type DocumentStore, listsLabel, serverLabel } from '../../../cache/stores/shared-store.js';
import { parse, stringify } from '../../../protocol/json/json.js';
import type { SourceList } from '../list-options.js';
import { emptyRecord, namesOf, type Part, type ServerRecord } from './record.js';

const VERSION = 2;
/** The first character of a list's document says whether `JSON.parse`, which is faster, would keep every number's digits. */
const [PLAIN, EXACT] = ['p', 'x'];
/** The digest of an empty list, which needs no document. */
const NOTHING = '';
const SMALL_LIST_BYTES = 512 * 1024;

export interface EncodedPart {
  part: Part;
  text: string;
}

export function encodePart({ entries, problems }: SourceList, until?: number): EncodedPart {
  const texts = entries.map((entry) => stringify(entry));
  const text = `{"entries":[${texts.join()}],"problems":${JSON.stringify(problems)}}`;
  const isPlain = entries.every((entry, at) => texts[at] === JSON.stringify(entry));
  // Some servers list in another order each time.
  const name =
    texts.length + problems.length > 0 ? digest([...texts, ...problems].sort().join()).slice(0, 16) : NOTHING;
  return { part: { digest: name, count: entries.length, until }, text: (isPlain ? PLAIN : EXACT) + text };
}

export class ListDocuments {
  readonly #key: string;
  readonly #labels: string[];
  readonly #writes = new Set<Promise<void>>();
  #read: { record: ServerRecord; signal: string } | undefined;

  constructor(
    readonly store: DocumentStore,
    name: string,
    serverKey: unknown,
  ) {
    this.#key = JSON.stringify(['lists', VERSION, serverKey]);
    this.#labels = [serverLabel(name), listsLabel(name)];
  }

  /** As of the last ending that any process has signalled. It is another object each time that it was read again. */
  get record(): ServerRecord {
    return this.#read?.signal === this.store.signal.stamp ? this.#read.record : this.reread();
  }

  reread(): ServerRecord {
    const signal = this.store.signal.stamp;
    const bytes = this.store.readDocument(this.#key);
    const record = bytes ? (JSON.parse(bytes.toString()) as ServerRecord) : emptyRecord();
    this.#read = { record, signal };
    return record;
  }

  readPart({ digest: name }: Part): SourceList | undefined {
    if (name === NOTHING) return { entries: [], problems: [] };
    const bytes = this.store.readDocument(this.#key + name);
    if (!bytes) return undefined;
    if (bytes.length > SMALL_LIST_BYTES) work.publish(undefined);
    const isPlain = bytes.toString('latin1', 0, 1) === PLAIN;
    return (isPlain ? JSON.parse(bytes.toString('utf8', 1)) : parse(bytes.subarray(1))) as SourceList;
  }

  /** `change` may run twice, since the lock is taken only if there is something to write. `parts` are those it may name. */
  update(change: (record: ServerRecord) => void, parts: EncodedPart[] = []): Promise<void> {
    const unstored = parts.filter(({ part }) => part.digest && !this.store.hasDocument(this.#key + part.digest));
    const draft = this.reread();
    const before = JSON.stringify(draft);
    change(draft);
    if (JSON.stringify(draft) === before && unstored.length === 0) return Promise.resolve();
    const write = this.store.withDocumentLock(this.#key, () => this.#write(change, parts));
    this.#writes.add(write);
    return write.finally(() => this.#writes.delete(write));
  }

  async written(): Promise<void> {
    await Promise.all(this.#writes);
  }

  #write(change: (record: ServerRecord) => void, parts: EncodedPart[]): void {
    const { store } = this;
    const record = this.reread();
    const [former, signalled] = [digestsOf(record), signalledOf(record)];
    change(record);
    for (const { part, text } of parts) {
      const key = this.#key + part.digest;
      if (part.digest && !store.hasDocument(key)) store.writeDocument(key, Buffer.from(text), this.#labels);
    }
    store.writeDocument(this.#key, Buffer.from(JSON.stringify(record)), this.#labels);
    const kept = digestsOf(record);
    for (const name of former) if (name && !kept.has(name)) store.deleteDocument(this.#key + name);
    if (signalledOf(record) !== signalled) store.signal.raise();
  }
}

function digestsOf({ copies }: ServerRecord): Set<string | undefined> {
  return new Set(copies.flatMap(({ parts }) => namesOf(parts).map((name) => parts[name]?.digest)));
}

/** What open windows must hear of: the end of a list, or of the right to borrow one. */
function signalledOf({ version, differs, asksForRoots }: ServerRecord): string {
  return JSON.stringify([version, differs, asksForRoots]);
}
