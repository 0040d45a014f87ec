import { randomBytes } from 'node:crypto';
import { decodeFile, encodeFile, fileKey } from '../../cache/stores/local/files/format.js';
import type { SharedStore } from '../../cache/stores/shared-store.js';
import type { Config, ServerConfig } from '../../config/types.js';
import { type Caller, holderOf } from '../../protocol/caller.js';
import { OWN_SCHEME } from '../../protocol/vocabulary.js';
import { thresholdFor } from './size.js';

export const RESULTS_URI = `${OWN_SCHEME}results/`;
const VERSION = 1;
/** An agent is promised an hour, and may have been slow to read the outline. */
const KEPT_MS = 65 * 60_000;
const SWEEP_MS = 60_000;
const ID_BYTES = 16;

/** A tool's result, with what it takes to apply the access rules again. */
export interface KeptResult {
  server: string;
  /** Names the operator's login and the caller's credential under which it was fetched. */
  login: string;
  /** Unset for a task's result. */
  tool?: { own: string; exposed: string };
  texts: string[];
}

interface Held {
  result: KeptResult;
  /** The caller's id, under whichever profile. */
  owner: string;
  bytes: number;
  until: number;
}

/** The results that were replaced by outlines. Each is in memory and, for other windows and replicas, in the shared store. */
export class KeptResults {
  /** The oldest first. */
  readonly #held = new Map<string, Held>();
  #sweep: NodeJS.Timeout | undefined;

  constructor(
    private readonly store: SharedStore | undefined,
    private readonly config: () => Config,
  ) {}

  thresholdFor(server: ServerConfig, caller: Caller): number | undefined {
    return thresholdFor(this.config(), server, caller);
  }

  /** Resolves to its URI. Unset if there is no room, which no result that is still promised is dropped to make. */
  async keep(result: KeptResult, caller: Caller): Promise<string | undefined> {
    const bytes = result.texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0);
    if (!(await this.#makeRoom(caller.id, bytes))) return undefined;
    const uri = RESULTS_URI + randomBytes(ID_BYTES).toString('base64url');
    const key = keyOf(uri, caller);
    this.#held.set(key, { result, owner: caller.id, bytes, until: Date.now() + KEPT_MS });
    this.#sweep ??= setInterval(() => this.#dropExpired(), SWEEP_MS).unref();
    if (!this.store?.holdsEntries) return uri;
    // Only who has the URI can decrypt it, so Redis may write it to disk too.
    const id = fileKey(key);
    await this.store.put(id.name, encodeFile(id, encoded(result), []), KEPT_MS, []);
    return uri;
  }

  async find(uri: string, caller: Caller): Promise<KeptResult | undefined> {
    const key = keyOf(uri, caller);
    const held = this.#held.get(key);
    if (held && held.until > Date.now()) return held.result;
    const id = fileKey(key);
    const stored = await this.store?.get(id.name);
    try {
      return stored && decoded(decodeFile(id, stored.bytes).bytes);
    } catch {
      return undefined;
    }
  }

  close(): void {
    clearInterval(this.#sweep);
  }

  /** Leaves the caller's oldest results to the store, if that has them. */
  async #makeRoom(owner: string, bytes: number): Promise<boolean> {
    this.#dropExpired();
    for (const [key, held] of this.#held) {
      if (this.#roomFor(owner) >= bytes) break;
      if (held.owner !== owner) continue;
      if (!(await this.store?.get(fileKey(key).name))) break;
      this.#held.delete(key);
    }
    return this.#roomFor(owner) >= bytes;
  }

  /** With several callers, each may use a quarter of the bound. */
  #roomFor(owner: string): number {
    const { cache, auth } = this.config();
    let [forAll, forOwner] = [cache.maxSize, auth ? cache.maxSize / 4 : cache.maxSize];
    for (const held of this.#held.values()) {
      forAll -= held.bytes;
      if (held.owner === owner) forOwner -= held.bytes;
    }
    return Math.min(forAll, forOwner);
  }

  #dropExpired(): void {
    for (const [key, { until }] of this.#held) if (until <= Date.now()) this.#held.delete(key);
    if (this.#held.size > 0) return;
    clearInterval(this.#sweep);
    this.#sweep = undefined;
  }
}

const keyOf = (uri: string, caller: Caller): string => JSON.stringify(['result', VERSION, holderOf(caller), uri]);

/** A line of JSON with the texts' lengths, and then the texts, which so need no escaping. */
function encoded({ texts, ...origin }: KeptResult): Buffer {
  return Buffer.from(`${JSON.stringify({ ...origin, lengths: texts.map(({ length }) => length) })}\n${texts.join('')}`);
}

function decoded(bytes: Buffer): KeptResult {
  const text = bytes.toString();
  let at = text.indexOf('\n') + 1;
  const { lengths, ...origin } = JSON.parse(text.slice(0, at)) as Omit<KeptResult, 'texts'> & { lengths: number[] };
  return { ...origin, texts: lengths.map((length) => text.slice(at, (at += length))) };
}
