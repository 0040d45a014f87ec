/** Texts by key. Keys and the names of tables consist of letters, digits, `_` and `-`. */
export interface Table {
  get(key: string): Promise<string | undefined>;
  set(key: string, text: string): Promise<void>;
  delete(key: string): Promise<void>;
}

/** What every replica can read and write, and no cache may drop. Unlike a cache, it rejects when it cannot be used. */
export interface Records {
  lasting(name: string): Table & { all(): Promise<Map<string, string>> };
  /** Its texts are cleared away some time after `ttlMs`. */
  expiring(name: string, ttlMs: number): Table;
  /** Runs `work` while no other process does so under that name. */
  locked<T>(name: string, work: () => Promise<T>): Promise<T>;
}
