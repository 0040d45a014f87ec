import { LRUCache } from 'lru-cache';
import { getOrAdd } from '../../../base/maps.js';
import type { Records } from '../../../base/records.js';
import { within } from '../../../base/waiting.js';
import type { HttpEndpoint } from '../../../config/types.js';
import type { Caller } from '../../../protocol/caller.js';
import type { Log } from '../../../telemetry/log.js';
import { storesCallerLogins, type TokenSource } from './kinds.js';
import type { StoredLogins } from './stored.js';
import type { Tokens } from '../store.js';

const MAX_CALLERS = 100_000;
const LAST_SAVE_MS = 25_000;

interface CallerLoginsOptions {
  records: Records | undefined;
  secret: () => string;
  log: Log;
  /** A caller that this process knew has logged in or out, here or elsewhere. */
  changed: (caller: Caller) => void;
}

interface Known {
  /** Unset while the caller has no login. */
  id: string | undefined;
  slot?: string;
  /** Of a caller whose JWT is exchanged. */
  jwt?: () => string;
  exchanged?: Tokens;
}

/** What this process knows of the callers' logins to one server, so that routing never waits for the store. */
export class CallerLogins {
  /** Whether callers log in through a link. Otherwise their JWTs are exchanged. */
  readonly byLink: boolean;
  /** The proxy's own tool, with which a caller logs in. */
  readonly tool: string;
  readonly #known = new LRUCache<string, Known>({ maxSize: MAX_CALLERS, sizeCalculation: () => 1 });
  readonly #renewals = new Map<string, Promise<Tokens | undefined>>();
  #stored: { secret: string; logins: Promise<StoredLogins> } | undefined;

  constructor(
    readonly name: string,
    readonly endpoint: HttpEndpoint,
    private readonly options: CallerLoginsOptions,
  ) {
    this.byLink = storesCallerLogins(endpoint);
    this.tool = `log_in_to_${name.replace(/[^\w-]/g, '_')}`;
  }

  /** Names the caller's login, as of its last `check`. */
  idOf(caller: Caller): string | undefined {
    return this.#known.get(caller.id)?.id;
  }

  /** Reads whether the caller is logged in, which is how a revocation by any process takes effect at once. */
  async check(caller: Caller): Promise<void> {
    if (!caller.id) return;
    if (!this.byLink) {
      const { id, jwt } = caller;
      if (jwt) this.#known.set(id, Object.assign(this.#known.get(id) ?? { id }, { jwt }));
      return;
    }
    const stored = await this.stored();
    const slot = this.#known.get(caller.id)?.slot ?? stored.slotOf(caller.id);
    this.#learn(caller, slot, await stored.idIn(slot));
  }

  stored(): Promise<StoredLogins> {
    const { name, endpoint, options } = this;
    const secret = options.secret();
    if (this.#stored?.secret !== secret) {
      for (const known of this.#known.values()) known.slot = undefined;
      const logins = import('./stored.js').then(
        ({ StoredLogins }) => new StoredLogins({ ...options, name, endpoint, secret }),
      );
      this.#stored = { secret, logins };
    }
    return this.#stored.logins;
  }

  /** It keeps to the caller's present login, so that a session never passes to another account. */
  sourceFor(caller: Caller): TokenSource | undefined {
    const id = this.idOf(caller);
    if (id === undefined) return undefined;
    const fetch = async (stale: string | undefined): Promise<Tokens | undefined> => {
      const tokens = await (this.byLink ? this.#fromStore(caller, id, stale) : this.#exchange(caller, stale));
      const secrets = [tokens?.access, tokens?.refresh].filter((secret) => secret !== undefined);
      this.options.log.concealRotating(`${this.name} ${caller.id}`, secrets);
      return tokens;
    };
    return {
      remedy: this.byLink ? `To log in again, call the tool ${this.tool}` : 'Ask whoever runs this proxy',
      tokens: (stale) => {
        const key = `${id} ${stale}`;
        return getOrAdd(this.#renewals, key, () => fetch(stale).finally(() => this.#renewals.delete(key)));
      },
    };
  }

  /** Resolves once the renewals under way are saved, unless the store stays down. */
  settled(): Promise<unknown> {
    return within(LAST_SAVE_MS, Promise.allSettled(this.#renewals.values()));
  }

  async #fromStore(caller: Caller, id: string, stale: string | undefined): Promise<Tokens | undefined> {
    const stored = await this.stored();
    const tokens = await stored.tokens(stored.slotOf(caller.id), id, stale);
    if (!tokens) await this.check(caller);
    return tokens;
  }

  async #exchange(caller: Caller, stale: string | undefined): Promise<Tokens | undefined> {
    const known = this.#known.get(caller.id);
    if (!known?.jwt) return undefined;
    const { exchanged, jwt } = known;
    if (exchanged && exchanged.access !== stale && Date.now() < (exchanged.renewAt ?? Infinity)) return exchanged;
    const { exchangeToken } = await import('./exchange.js');
    // An issuer's error may quote it.
    this.options.log.concealRotating(`${this.name} ${caller.id}`, [jwt()]);
    return (known.exchanged = await exchangeToken(this.endpoint, jwt()));
  }

  #learn(caller: Caller, slot: string, id: string | undefined): void {
    const former = this.#known.get(caller.id);
    if (former?.slot === slot && former.id === id) return;
    this.#known.set(caller.id, { slot, id });
    if (former && former.id !== id) this.options.changed(caller);
  }
}
