import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { ends, type Invalidation, InvalidationLog, REMEMBERED, type Subject } from '../invalidation.js';
import type { RedisLink, RedisListener } from './link.js';

/** After an outage nothing is stored for this long, by when every replica is back and has declared its writes. */
const REJOIN_MS = 2000;
const KEEP_MS = 7 * 24 * 3600_000;

// One hash holds it all, so that Redis can lose it only as a whole: `epoch` and `run`, the count `position`,
// the latest invalidations under their position modulo REMEMBERED, and `writers`, each replica's lease.
const EXCHANGE = `
local key, run, known, from, fresh, reset, replica, lease = KEYS[1], unpack(ARGV, 1, 7)
local epoch, storedRun, position, stored = unpack(redis.call('HMGET', key, 'epoch', 'run', 'position', 'writers'))
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local writers, changed = stored and cjson.decode(stored) or {}, lease ~= '' or #ARGV > 7
position = tonumber(position)
if not epoch or storedRun ~= run or reset == '1' then
  if epoch or known ~= '' or reset == '1' then writers.rejoin = now + ${REJOIN_MS} end
  redis.call('DEL', key)
  epoch, position, changed = fresh, 0, true
end
if lease ~= '' then writers[replica] = now + lease end
for at = 8, #ARGV do
  redis.call('HSET', key, position % ${REMEMBERED}, ARGV[at])
  position = position + 1
end
local writing = 0
for writer, expiry in pairs(writers) do
  if expiry > now then writing = 1 else writers[writer] = nil end
end
if changed then
  redis.call('HSET', key, 'epoch', epoch, 'run', run, 'position', position, 'writers', cjson.encode(writers))
  redis.call('PEXPIRE', key, ${KEEP_MS})
end
local first, records = math.max(epoch == known and tonumber(from) or 0, position - ${REMEMBERED}), {}
for at = first, position - 1 do records[#records + 1] = redis.call('HGET', key, at % ${REMEMBERED}) end
return { epoch, first, writing, records }`;

type Exchanged = [epoch: string, first: number, writing: number, records: string[]];
type Scripted = Redis & { exchange?: (...args: (string | number)[]) => Promise<Exchanged> };

/** A point in the journal. An answer requested after it is unaffected by all that came before. */
export interface Stamp {
  epoch: string;
  position: number;
}

export interface JournalSetting {
  link: RedisLink;
  key: string;
  qualify: (uri: string) => string;
  /** Applies another replica's invalidation here. */
  apply(invalidation: Invalidation): void;
  /** For how long this replica's writes must keep the others from storing. */
  lease(): number;
}

/**
 * One upstream's invalidations, in the order that all replicas agree on. A replica catches up before it serves an entry,
 * which publish/subscribe could not ensure. All who ask in one turn of the event loop share one round trip.
 */
export class Journal implements RedisListener {
  /** Whether some replica's write may be under way, as of the last exchange. */
  writing = false;
  readonly #id = randomUUID();
  #epoch = '';
  #log = new InvalidationLog();
  #outgoing: string[] = [];
  #leaseChanged = false;
  #reset = false;
  #next: Promise<void> | undefined;

  constructor(private readonly setting: JournalSetting) {
    setting.link.listeners.add(this);
  }

  get stamp(): Stamp {
    return { epoch: this.#epoch, position: this.#log.position };
  }

  endedSince({ epoch, position }: Stamp, subject: Subject): boolean {
    return epoch !== this.#epoch || position > this.#log.position || this.#log.ended(subject, position);
  }

  /** Resolves once all that was published before this call has been applied here, or everything has been dropped. */
  catchUp(): Promise<void> {
    return (this.#next ??= (this.setting.link.starting ?? nextTurn()).then(() => this.#exchange()));
  }

  publish(invalidation: Invalidation): Promise<void> {
    this.#outgoing.push(JSON.stringify([this.#id, invalidation]));
    return invalidation.cause === 'write' ? this.renewLease() : this.catchUp();
  }

  renewLease(): Promise<void> {
    this.#leaseChanged = true;
    return this.catchUp();
  }

  lost(): void {
    this.#forgetAll();
  }

  /** What we could not publish meanwhile is made up for by a new epoch, which ends every entry everywhere. */
  restored(): void {
    this.#reset = this.writing = true;
    void this.renewLease();
  }

  close(): void {
    this.setting.link.listeners.delete(this);
  }

  async #exchange(): Promise<void> {
    const { link, key } = this.setting;
    const lease = this.#leaseChanged ? Math.ceil(this.setting.lease()) : '';
    const head = [link.run, this.#epoch, this.#log.position, randomUUID(), this.#reset ? 1 : 0, this.#id, lease];
    const outgoing = this.#outgoing;
    this.#next = undefined;
    this.#outgoing = [];
    this.#leaseChanged = this.#reset = false;
    await link.command(async (redis: Scripted) => {
      if (!redis.exchange) redis.defineCommand('exchange', { numberOfKeys: 1, lua: EXCHANGE });
      this.#absorb((await redis.exchange?.(key, ...head, ...outgoing)) as Exchanged);
    });
  }

  #absorb([epoch, first, writing, records]: Exchanged): void {
    const missedSome = epoch !== this.#epoch || first > this.#log.position;
    if (missedSome) {
      this.#forgetAll();
      this.#epoch = epoch;
      this.#log = new InvalidationLog(first);
    }
    this.writing = writing === 1;
    // Exchanges overlap, so some of these may be known already.
    for (const record of records.slice(this.#log.position - first)) {
      const [author, invalidation] = JSON.parse(record) as [string, Invalidation];
      this.#log.append(ends(invalidation, this.setting.qualify));
      if (author !== this.#id && !missedSome) this.setting.apply(invalidation);
    }
  }

  #forgetAll(): void {
    this.setting.apply({ cause: 'purge', glob: '*' });
  }
}
