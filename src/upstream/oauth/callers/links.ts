// The three steps from a link to a login. docs/team-logins.md says what each of them guards against.
import { randomBytes, randomInt } from 'node:crypto';
import { digest } from '../../../base/digest.js';
import type { HttpEndpoint } from '../../../config/types.js';
import { discoverIssuer } from '../discovery.js';
import { requireSameIssuer } from '../issuer.js';
import { type Authorization, beginAuthorization, challengeOf, finishAuthorization } from '../login.js';
import { type IssuerInfo, type Login, LoginError } from '../store.js';
import type { Sealed, Vault } from './vault.js';

const FIRST = 'first';
const STEP_MS = 10 * 60_000;
const TICKET = /^([\da-f]{24})([\da-f]{32})$/;
/** Twelve of these are 60 bits, too many to guess before the code expires. No two look alike. */
const CODE_SYMBOLS = '0123456789ABCDEFGHJKMNPQRSTVWXYZ';

/** Who asked for a link. */
export interface Requester {
  caller: string;
  /** The name that its client gave. */
  client: string;
}

/** A caller has at most one record for each step, so nobody can fill the store. */
interface Step extends Requester {
  nonce: string;
}

interface Link extends Step {
  issuedAt: number;
}

interface Visit extends Step {
  /** The cookie of the browser that gave its consent. */
  browser: string;
  authorization: Authorization;
}

interface Unclaimed extends Step {
  login: Login;
}

export const newNonce = (): string => randomBytes(16).toString('hex');
const same = (one: string, other: string): boolean => digest(one) === digest(other);

/** A ticket is a slot and the nonce of its record. The link has one, and so has OAuth's `state`. */
export class LoginLinks {
  readonly #links: Sealed<Link>;
  readonly #visits: Sealed<Visit>;
  readonly #unclaimed: Sealed<Unclaimed>;
  /** The first issuer that the server named, and the only one that gets the client's secret. */
  readonly #issuers: Sealed<Login>;

  constructor(
    private readonly vault: Vault,
    private readonly endpoint: HttpEndpoint,
    private readonly attach: (slot: string, caller: string, login: Login) => Promise<void>,
  ) {
    this.#links = vault.expiring('links', STEP_MS);
    this.#visits = vault.expiring('visits', STEP_MS);
    this.#issuers = vault.lasting('issuer');
    this.#unclaimed = vault.expiring('unclaimed', STEP_MS);
  }

  /** A client that retries gets the same ticket for a while, so that the link its user is reading stays good. */
  issue(slot: string, requester: Requester): Promise<string> {
    return this.vault.locked(slot, async () => {
      const open = await this.#links.get(slot);
      if (open && Date.now() - open.issuedAt < STEP_MS / 2) return slot + open.nonce;
      const nonce = newNonce();
      await this.#links.set(slot, { ...requester, nonce, issuedAt: Date.now() });
      return slot + nonce;
    });
  }

  /** What the person is asked to consent to. Unset if the ticket is no good. */
  async describe(ticket: string): Promise<(Requester & { discovered: IssuerInfo }) | undefined> {
    const link = await this.#find(this.#links, ticket);
    return link && { ...link, discovered: await this.#discover() };
  }

  /** Uses up the link. Resolves to the issuer's page, from which only `browser` may come back. */
  async begin(ticket: string, browser: string, redirectUri: string): Promise<URL | undefined> {
    const link = await this.#take(this.#links, ticket);
    if (!link) return undefined;
    const { slot, caller, client } = link;
    const nonce = newNonce();
    const callback = { url: redirectUri, state: slot + nonce };
    const { page, authorization } = await beginAuthorization(this.endpoint, await this.#discover(), callback);
    await this.#visits.set(slot, { caller, client, nonce, browser, authorization });
    return page;
  }

  /** Takes the issuer's answer. The tokens are nobody's until the caller's client presents the code. */
  async finish(answer: URLSearchParams, browser: string): Promise<(Requester & { code: string }) | undefined> {
    const visit = await this.#take(this.#visits, answer.get('state') ?? '');
    if (!visit || !same(visit.browser, browser)) return undefined;
    const { slot, caller, client, authorization } = visit;
    const login = await finishAuthorization(this.endpoint, authorization, answer);
    const nonce = Array.from({ length: 12 }, () => CODE_SYMBOLS[randomInt(CODE_SYMBOLS.length)]).join('');
    await this.#unclaimed.set(slot, { caller, client, nonce, login });
    return { caller, client, code: nonce.replace(/.{4}(?!$)/g, '$&-') };
  }

  async awaitsCode(slot: string): Promise<boolean> {
    return (await this.#unclaimed.get(slot)) !== undefined;
  }

  /** `slot` must be that of an authenticated request. Resolves to whether the caller is now logged in. */
  claim(slot: string, code: string): Promise<boolean> {
    return this.vault.locked(slot, async () => {
      const unclaimed = await this.#unclaimed.get(slot);
      if (!unclaimed || !same(unclaimed.nonce, code.toUpperCase().replace(/[\s-]/g, ''))) return false;
      await this.attach(slot, unclaimed.caller, unclaimed.login);
      await this.#unclaimed.texts.delete(slot);
      return true;
    });
  }

  async #discover(): Promise<IssuerInfo> {
    const { endpoint } = this;
    const discovered = await discoverIssuer(endpoint, await challengeOf(endpoint));
    if (endpoint.oauth?.clientSecret === undefined) return discovered;
    const first = await this.#issuers.get(FIRST);
    if (!first) await this.#issuers.set(FIRST, { id: '', issuer: discovered.issuer });
    try {
      requireSameIssuer(endpoint, first, discovered);
    } catch (error) {
      throw new LoginError((error as LoginError).problem, 'If the change is expected, set "oauth.issuer"');
    }
    return discovered;
  }

  async #find<T extends Step>(table: Sealed<T>, ticket: string): Promise<(T & { slot: string }) | undefined> {
    const [, slot, nonce = ''] = TICKET.exec(ticket) ?? [];
    const step = slot === undefined ? undefined : await table.get(slot);
    return slot && step && same(step.nonce, nonce) ? { ...step, slot } : undefined;
  }

  /** Anybody can send a ticket, so only a good one takes the lock. */
  async #take<T extends Step>(table: Sealed<T>, ticket: string): Promise<(T & { slot: string }) | undefined> {
    const { slot } = (await this.#find(table, ticket)) ?? {};
    if (slot === undefined) return undefined;
    return this.vault.locked(slot, async () => {
      const step = await this.#find(table, ticket);
      if (step) await table.texts.delete(slot);
      return step;
    });
  }
}
