import { createHmac, hkdfSync } from 'node:crypto';
import { EncryptJWT, jwtDecrypt } from 'jose';
import type { Records, Table } from '../../../base/records.js';
import type { HttpEndpoint } from '../../../config/types.js';

/** In the name of every table, so that a release never reads or replaces the records of another format. */
const VERSION = 'v1';

/** One server's records, encrypted. Each caller has a slot, which is its key in every table. */
export class Vault {
  readonly #key: Uint8Array;
  readonly #namingKey: Uint8Array;
  readonly #prefix: string;

  constructor(
    private readonly records: Records,
    secret: string,
    name: string,
    { url, oauth }: HttpEndpoint,
  ) {
    const server = JSON.stringify([name, url, oauth?.clientId, oauth?.scopes?.toSorted()]);
    const derive = (use: string): Uint8Array =>
      new Uint8Array(hkdfSync('sha256', secret, '', `mcp-federate logins ${VERSION} ${use}`, 32));
    [this.#key, this.#namingKey] = [derive('encryption'), derive('naming')];
    this.#prefix = `${VERSION}-${this.#name(server)}`;
  }

  /** Tells nothing about the caller, so it may stand in a link. */
  slotOf(callerId: string): string {
    return this.#name(`${this.#prefix} ${callerId}`);
  }

  lasting<T>(kind: string): Sealed<T, ReturnType<Records['lasting']>> {
    const name = `${this.#prefix}-${kind}`;
    return new Sealed(this.records.lasting(name), name, this.#key);
  }

  expiring<T>(kind: string, ttlMs: number): Sealed<T> {
    const name = `${this.#prefix}-${kind}`;
    return new Sealed(this.records.expiring(name, ttlMs), name, this.#key, ttlMs);
  }

  locked<T>(slot: string, work: () => Promise<T>): Promise<T> {
    return this.records.locked(slot, work);
  }

  #name(text: string): string {
    return createHmac('sha256', this.#namingKey).update(text).digest('hex').slice(0, 24);
  }
}

/** Values as JWEs that name their table and slot, so that one that is copied to another caller's does not open. */
export class Sealed<T, Texts extends Table = Table> {
  constructor(
    readonly texts: Texts,
    private readonly name: string,
    private readonly key: Uint8Array,
    private readonly ttlMs?: number,
  ) {}

  async get(slot: string): Promise<T | undefined> {
    const text = await this.texts.get(slot);
    return text === undefined ? undefined : this.open(slot, text);
  }

  async set(slot: string, value: T): Promise<void> {
    await this.texts.set(slot, await this.seal(slot, value));
  }

  seal(slot: string, value: T): Promise<string> {
    const jwt = new EncryptJWT({ value }).setProtectedHeader({ alg: 'dir', enc: 'A256GCM' });
    if (this.ttlMs !== undefined) jwt.setExpirationTime(new Date(Date.now() + this.ttlMs));
    return jwt.setAudience(this.name).setSubject(slot).encrypt(this.key);
  }

  /** A text that is damaged, misplaced or expired counts as none. */
  open(slot: string, text: string): Promise<T | undefined> {
    return jwtDecrypt<{ value: T }>(text, this.key, { audience: this.name, subject: slot }).then(
      ({ payload }) => payload.value,
      () => undefined,
    );
  }
}
