import { randomUUID } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { lock } from 'proper-lockfile';
import { homeFolder } from '../../../base/home.js';
import type { Records, Table } from '../../../base/records.js';
import { replaceFilePatiently } from '../../../base/system/files.js';
import { makePrivateFolder } from '../../../base/system/private-files.js';
import { ignore } from '../../../base/waiting.js';

const LOCK_RETRIES = { retries: 600, factor: 1, minTimeout: 50, maxTimeout: 100, randomize: true };

/** A folder for each table and a file for each key, in the home folder. */
export class FileRecords implements Records {
  readonly #root = join(homeFolder(), 'callers');

  lasting(name: string): ReturnType<Records['lasting']> {
    return new Folder(join(this.#root, name));
  }

  expiring(name: string, ttlMs: number): Table {
    return new Folder(join(this.#root, name), ttlMs);
  }

  async locked<T>(name: string, work: () => Promise<T>): Promise<T> {
    makePrivateFolder(this.#root);
    const options = { realpath: false, retries: LOCK_RETRIES, onCompromised: ignore };
    const release = await lock(join(this.#root, name), options);
    return work().finally(() => release().catch(ignore));
  }
}

class Folder implements Table {
  constructor(
    private readonly path: string,
    private readonly ttlMs?: number,
  ) {}

  /** Every request reads one small file, and the thread pool would cost more than the read. */
  async get(key: string): Promise<string | undefined> {
    try {
      return readFileSync(join(this.path, key), 'utf8');
    } catch (error) {
      return unlessMissing(error);
    }
  }

  async set(key: string, text: string): Promise<void> {
    makePrivateFolder(this.path);
    const temporary = join(this.path, `${key}.${randomUUID()}`);
    try {
      await writeFile(temporary, text, { mode: 0o600, flush: true });
      await replaceFilePatiently(temporary, join(this.path, key));
    } finally {
      await rm(temporary, { force: true });
    }
    if (this.ttlMs !== undefined) await this.#clearBefore(Date.now() - this.ttlMs);
  }

  delete(key: string): Promise<void> {
    return rm(join(this.path, key), { force: true });
  }

  async all(): Promise<Map<string, string>> {
    const all = new Map<string, string>();
    for (const key of (await readdir(this.path).catch(unlessMissing)) ?? []) {
      const text = key.includes('.') ? undefined : await this.get(key);
      if (text !== undefined) all.set(key, text);
    }
    return all;
  }

  async #clearBefore(time: number): Promise<void> {
    for (const key of await readdir(this.path)) {
      const { mtimeMs = time } = statSync(join(this.path, key), { throwIfNoEntry: false }) ?? {};
      if (mtimeMs < time) await this.delete(key);
    }
  }
}

function unlessMissing(error: unknown): undefined {
  if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
}
