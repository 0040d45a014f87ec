import { randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import type { RateLimiterRedis } from 'rate-limiter-flexible';
import { digest } from '../../../base/digest.js';
import { ignore } from '../../../base/waiting.js';
import type { Cancellation } from '../../../protocol/cancellation.js';
import type { Log } from '../../../telemetry/log.js';
import { CALLERS_JOURNAL } from '../../invalidation/caller-writes.js';
import type { BypassReason } from '../../policy.js';
import { CLAIM_MS, RENEWAL_MS, waitWhile } from '../claiming.js';
import { VOUCHED_MS } from '../heartbeat.js';
import type { LocalStore } from '../local/store.js';
import type { Journal, JournalReader, RateCount, SharedStore } from '../shared-store.js';
import { exchange } from './exchange.js';
import { RedisJournal } from './journal.js';
import { RedisLink } from './link.js';
import { RedisRecords } from './records.js';

/** In every key, so that releases with different formats never read each other's. */
const PREFIX = 'mcp-federate:v1';
const CALLERS_KEY = 'mcp-federate:writes:v1';
const RENEW = `if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('PEXPIRE', KEYS[1], ${CLAIM_MS}) end`;
const UNLOCK = `if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end`;

export class RedisStore implements SharedStore {
  readonly holdsEntries = true;
  readonly replaysHistory = false;
  readonly spansMachines = true;
  /** Names the database to other proxies on this machine. */
  readonly id: string;
  readonly records: RedisRecords;
  readonly #link: RedisLink;
  #limiter: RateLimiterRedis | undefined;

  constructor(
    url: string,
    log: Log,
    /** Gets a copy of every record, for the proxies on this machine that do not use this Redis. */
    private readonly local?: LocalStore,
  ) {
    const { host, pathname } = new URL(url);
    this.id = digest(host + pathname).slice(0, 8);
    this.#link = new RedisLink(url, log, probe);
    this.records = new RedisRecords(this.#link);
    local?.copyFrom(this);
  }

  get up(): boolean {
    return this.#link.up;
  }

  get outage(): BypassReason | undefined {
    return this.up ? this.local?.outage : 'redis-unreachable';
  }

  journal<T>(name: string, reader: JournalReader<T>): Journal<T> {
    const key = name === CALLERS_JOURNAL ? CALLERS_KEY : `${PREFIX}:journal:${name}`;
    const copy = this.local?.journal<T>(name, { restart: ignore, read: ignore, lease: () => reader.lease?.() ?? 0 });
    return new RedisJournal(this.#link, key, reader, copy);
  }

  catchUp(journals: readonly RedisJournal<unknown>[]): Promise<unknown> {
    this.local?.catchUp([]);
    return Promise.all(journals.map((journal) => journal.catchUp()));
  }

  async claim(key: string, cancellation: Cancellation): Promise<() => void> {
    const link = this.#link;
    const [lock, token] = [`${PREFIX}:lock:${key}`, randomUUID()];
    if (await link.optional((redis) => redis.set(lock, token, 'PX', CLAIM_MS, 'NX'))) {
      // A replica that resumes must not prolong the claim of the one that took over.
      const renewal = setInterval(() => void link.optional((redis) => redis.eval(RENEW, 1, lock, token)), RENEWAL_MS);
      return () => {
        clearInterval(renewal);
        void link.optional((redis) => redis.eval(UNLOCK, 1, lock, token));
      };
    }
    // We wait for one holder only. If its answer cannot be shared, queueing behind the next would be for nothing too.
    const holderNow = (): Promise<string | null | undefined> => link.optional((redis) => redis.get(lock));
    const holder = await holderNow();
    if (holder) await waitWhile(async () => !cancellation.reason && (await holderNow()) === holder);
    return ignore;
  }

  beat(name: string): void {
    void this.#link.optional((redis) => redis.set(beatKey(name), '1', 'PX', VOUCHED_MS));
  }

  endBeats(name: string): void {
    void this.#link.optional((redis) => redis.unlink(beatKey(name)));
  }

  async isBeating(name: string): Promise<boolean> {
    return !!(await this.#link.optional((redis) => redis.get(beatKey(name))));
  }

  get(key: string): ReturnType<SharedStore['get']> {
    return this.#link.optional(async (redis) => {
      const [ttlMs, bytes] = await Promise.all([redis.pttl(entryKey(key)), redis.getBuffer(entryKey(key))]);
      return bytes && ttlMs > 0 ? { bytes, ttlMs } : undefined;
    });
  }

  async put(key: string, bytes: Buffer, ttlMs: number): Promise<void> {
    await this.#link.optional((redis) => redis.set(entryKey(key), bytes, 'PX', ttlMs));
  }

  delete(key: string): void {
    void this.#link.command((redis) => redis.unlink(entryKey(key)));
  }

  async count(key: string, amount: number, seconds: number): Promise<RateCount | undefined> {
    const [{ RateLimiterRedis }] = await Promise.all([import('rate-limiter-flexible'), this.#link.starting]);
    return this.#link.optional((storeClient) => {
      this.#limiter ??= new RateLimiterRedis({ storeClient, keyPrefix: `${PREFIX}:rate`, points: 1, duration: 1 });
      return this.#limiter.penalty(key, amount, { customDuration: seconds });
    });
  }

  close(): Promise<void> {
    return this.#link.close();
  }
}

const beatKey = (name: string): string => `${PREFIX}:beat:${name}`;
const entryKey = (key: string): string => `${PREFIX}:entry:${key}`;

/** Fails unless Redis takes every command that invalidations depend on. */
async function probe(redis: Redis): Promise<void> {
  const key = `${PREFIX}:journal:probe`;
  const report = { replica: '', run: '', epoch: '', position: 0, reset: true, lease: undefined, records: [''] };
  // The client sends the script's text the first time, and its hash the second.
  await Promise.all([
    exchange(redis, key, report),
    exchange(redis, key, report),
    redis.hdel(CALLERS_KEY, 'none'),
    redis.unlink(key),
  ]);
}
