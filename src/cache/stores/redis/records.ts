import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import type { Records, Table } from '../../../base/records.js';
import { ignore } from '../../../base/waiting.js';
import type { RedisLink } from './link.js';

const PREFIX = 'mcp-federate:logins';
/** A holder that has crashed keeps the others waiting this long. */
const LOCK_MS = 15_000;
const LONGEST_WAIT_MS = 60_000;
const POLL_MS = 50;
const IF_HELD = `if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call(ARGV[2], KEYS[1], unpack(ARGV, 3)) end`;

/** A lasting table is one hash, so that listing it scans nothing else. */
export class RedisRecords implements Records {
  constructor(private readonly link: RedisLink) {}

  lasting(name: string): ReturnType<Records['lasting']> {
    const hash = `${PREFIX}:${name}`;
    return {
      get: async (key) => (await this.#run((redis) => redis.hget(hash, key))) ?? undefined,
      set: (key, text) => this.#run((redis) => redis.hset(hash, key, text)).then(ignore),
      delete: (key) => this.#run((redis) => redis.hdel(hash, key)).then(ignore),
      all: async () => new Map(Object.entries(await this.#run((redis) => redis.hgetall(hash)))),
    };
  }

  expiring(name: string, ttlMs: number): Table {
    const full = (key: string): string => `${PREFIX}:${name}:${key}`;
    return {
      get: async (key) => (await this.#run((redis) => redis.get(full(key)))) ?? undefined,
      set: (key, text) => this.#run((redis) => redis.set(full(key), text, 'PX', ttlMs)).then(ignore),
      delete: (key) => this.#run((redis) => redis.unlink(full(key))).then(ignore),
    };
  }

  async locked<T>(name: string, work: () => Promise<T>): Promise<T> {
    const [lock, holder, until] = [`${PREFIX}:lock:${name}`, randomUUID(), Date.now() + LONGEST_WAIT_MS];
    while (!(await this.#run((redis) => redis.set(lock, holder, 'PX', LOCK_MS, 'NX')))) {
      if (Date.now() > until) throw new Error('another replica has been busy with this login for a minute');
      await sleep(POLL_MS);
    }
    const ifHeld = (...command: (string | number)[]): Promise<unknown> =>
      this.link.optional((redis) => redis.eval(IF_HELD, 1, lock, holder, ...command));
    const renewal = setInterval(() => void ifHeld('PEXPIRE', LOCK_MS), LOCK_MS / 5);
    try {
      return await work();
    } finally {
      clearInterval(renewal);
      await ifHeld('DEL');
    }
  }

  async #run<T>(send: (redis: Redis) => Promise<T>): Promise<T> {
    if (this.link.starting) await this.link.starting;
    const reply = await this.link.optional(async (redis) => ({ value: await send(redis) }));
    if (!reply) throw new Error('Redis, which holds the logins, is unreachable or refuses the command');
    return reply.value;
  }
}
