import { setTimeout as sleep } from 'node:timers/promises';
import { digest } from '../../../base/digest.js';
import type { Records } from '../../../base/records.js';
import type { HttpEndpoint } from '../../../config/types.js';
import type { Log } from '../../../telemetry/log.js';
import { reasonOf } from '../issuer.js';
import { revoke } from '../login.js';
import { refresh } from '../renewal.js';
import type { Login, Tokens } from '../store.js';
import { FileRecords } from './file-records.js';
import { LoginLinks } from './links.js';
import { type Sealed, Vault } from './vault.js';

const SAVE_PAUSE_MS = 100;

/** What may be shown of a login. */
export interface LoginSummary {
  caller: string;
  /** When the caller logged in, in milliseconds since 1970. */
  since: number;
}

interface StoredLoginsOptions {
  name: string;
  endpoint: HttpEndpoint;
  secret: string;
  /** Unset, the logins are files in the home folder. */
  records: Records | undefined;
  log: Log;
}

/**
 * The callers' logins to one server. A login exists while its summary does. That small record never changes, so the
 * digest of its text is the login's id, and a request finds that out without decrypting anything.
 */
export class StoredLogins {
  readonly links: LoginLinks;
  readonly #vault: Vault;
  readonly #summaries: Sealed<LoginSummary, ReturnType<Records['lasting']>>;
  readonly #logins: Sealed<Login>;
  /** The summaries of the last listing, by their texts. */
  #opened = new Map<string, LoginSummary | undefined>();

  constructor(private readonly options: StoredLoginsOptions) {
    const { name, endpoint, secret, records = new FileRecords() } = options;
    this.#vault = new Vault(records, secret, name, endpoint);
    this.#summaries = this.#vault.lasting('callers');
    this.#logins = this.#vault.lasting('tokens');
    this.links = new LoginLinks(this.#vault, endpoint, (...attached) => this.attach(...attached));
  }

  slotOf(callerId: string): string {
    return this.#vault.slotOf(callerId);
  }

  async idIn(slot: string): Promise<string | undefined> {
    const text = await this.#summaries.texts.get(slot);
    return text && digest(text);
  }

  /** Replaces the caller's login, if it has one. Call it under the slot's lock. */
  async attach(slot: string, caller: string, login: Login): Promise<void> {
    const summary = await this.#summaries.seal(slot, { caller, since: Date.now() });
    // A token that cannot be renewed is used for as long as the server takes it.
    const tokens = login.tokens && (login.tokens.refresh ? login.tokens : { ...login.tokens, renewAt: undefined });
    await this.#logins.set(slot, { ...login, tokens, id: digest(summary) });
    await this.#summaries.texts.set(slot, summary);
  }

  async list(): Promise<LoginSummary[]> {
    const all = [...(await this.#bySlot()).values()];
    return all.sort((one, other) => one.caller.localeCompare(other.caller));
  }

  /** Ends the logins of every caller with that name, and asks their issuer to end them too. Resolves to their number. */
  async revoke(caller: string): Promise<number> {
    const { name, endpoint, log } = this.options;
    const slots = [...(await this.#bySlot())].filter(([, summary]) => summary.caller === caller);
    for (const [slot] of slots) {
      const login = await this.#vault.locked(slot, async () => {
        const ended = await this.#logins.get(slot);
        await this.#remove(slot);
        return ended;
      });
      if (!login) continue;
      await revoke(endpoint, login).catch((error: unknown) =>
        log.warn(
          `${name}: the tokens of ${caller} are deleted, but the issuer did not revoke them: ${reasonOf(error)}`,
        ),
      );
    }
    return slots.length;
  }

  /** Issuers end a login whose refresh token is used twice, so replicas take turns, and the second finds it done. */
  async tokens(slot: string, id: string, stale: string | undefined): Promise<Tokens | undefined> {
    const serves = (login: Login | undefined): boolean =>
      login?.id === id && login.tokens?.access !== stale && Date.now() < (login.tokens?.renewAt ?? Infinity);
    const unlocked = await this.#logins.get(slot);
    if (serves(unlocked)) return unlocked?.tokens;
    return this.#vault.locked(slot, async () => {
      if ((await this.idIn(slot)) !== id) return undefined;
      const stored = await this.#logins.get(slot);
      if (serves(stored)) return stored?.tokens;
      const renewed = stored?.id === id ? await this.#renew(slot, stored) : undefined;
      if (renewed?.tokens) await this.#saveRenewed(slot, renewed);
      else await this.#remove(slot);
      return renewed?.tokens;
    });
  }

  async #renew(slot: string, login: Login): Promise<Login> {
    // A store that takes no writes must show before the refresh token is spent.
    await this.#logins.set(slot, login);
    return refresh(this.options.endpoint, login);
  }

  /** The old refresh token is spent, so this keeps the lock and tries until the store is back, or the process ends. */
  async #saveRenewed(slot: string, login: Login): Promise<void> {
    const { name, log } = this.options;
    for (let attempt = 0; ; attempt++) {
      try {
        // After a long outage the lock is gone, and the login may have been revoked or replaced.
        if ((await this.idIn(slot)) === login.id) await this.#logins.set(slot, login);
        return;
      } catch (error) {
        if (attempt === 0) log.warn(`${name}: a caller's renewed login is not saved yet: ${reasonOf(error)}`);
        await sleep(SAVE_PAUSE_MS, undefined, { ref: false });
      }
    }
  }

  async #remove(slot: string): Promise<void> {
    await this.#summaries.texts.delete(slot);
    await this.#logins.texts.delete(slot);
  }

  async #bySlot(): Promise<Map<string, LoginSummary>> {
    const [opened, bySlot] = [new Map<string, LoginSummary | undefined>(), new Map<string, LoginSummary>()];
    for (const [slot, text] of await this.#summaries.texts.all()) {
      const summary = this.#opened.get(slot + text) ?? (await this.#summaries.open(slot, text));
      opened.set(slot + text, summary);
      if (summary) bySlot.set(slot, summary);
    }
    this.#opened = opened;
    return bySlot;
  }
}
