import type { ServerConfig } from '../../config/types.js';
import { afterHandshake, type KnownEras, type Handshake } from '../../protocol/handshake.js';
import type { Era } from '../../protocol/vocabulary.js';
import { isInstance, isolationOf } from '../sharing.js';

/** A client, or the audience of a connection that was opened for one. The primary connection was not, and has no era. */
interface WithEra {
  era?: Era;
}

/** What is known of the eras that one server speaks, and in which of them each client uses it. */
export class Eras {
  /** The server's only era or, if it speaks both, that of the primary connection. */
  main: Era | undefined;
  /** Whether it is legacy behind a URL and gives out no session, so that it can keep nothing for a connection. */
  sessionless = false;
  /** Whether it speaks both eras. Unset until a handshake has tried both. */
  #dual: boolean | undefined;
  /** Whether a handshake has been made since this proxy started. Until then, what is known comes from saved lists. */
  #confirmed = false;
  #wasApart = false;
  /** Whether all clients must use it in one era, even if it speaks both. */
  readonly #fixed: boolean;
  /** A process that all must share is used as legacy, in which it can ask clients of both eras their questions. */
  readonly #oneCopy: boolean;
  readonly #remote: boolean;

  constructor(
    server: ServerConfig,
    private readonly soleClient: WithEra | undefined,
    /** The era of the first client, once there is one. */
    private expected: Era | undefined,
  ) {
    const { protocol, endpoint } = server;
    this.#oneCopy = !soleClient && isolationOf(server) === 'shared' && endpoint.type === 'stdio';
    this.#fixed = this.#oneCopy || protocol !== 'auto' || endpoint.type === 'sse' || isInstance(endpoint);
    this.#remote = 'url' in endpoint;
  }

  /** Whether clients of the two eras use different connections. A modern server that nobody has tried may speak both. */
  get apart(): boolean {
    if (this.soleClient || this.#fixed || this.main === undefined) return false;
    return this.#dual ?? (this.#confirmed && this.main === 'modern');
  }

  /** The era in which the server is spoken to for a client. */
  of({ era }: WithEra): Era | undefined {
    return era && this.apart ? era : this.main;
  }

  expect({ era }: WithEra): void {
    this.expected ??= era;
  }

  /** The era to use if the server speaks both. If this is unset, the handshake tries both and prefers legacy. */
  wanted({ era }: WithEra): Era | undefined {
    if (this.soleClient) return this.soleClient.era;
    if (this.#oneCopy) return undefined;
    if (this.apart) return era ?? this.main;
    return (era ?? this.expected) === 'modern' ? 'modern' : undefined;
  }

  /** The era to begin a handshake in, which spares the probe. Unset if that is not sure. `saved` is from earlier proxies. */
  known(served: WithEra, saved: KnownEras): Era | undefined {
    const { era, dual } = this.#confirmed ? { era: this.main, dual: this.#dual } : saved;
    const wanted = this.wanted(served);
    if (dual) return this.#oneCopy ? 'legacy' : (wanted ?? served.era ?? this.expected ?? era);
    if (era === wanted || (this.#confirmed && !this.apart)) return era;
    // A modern server behind a URL may have learnt the other era since, and asking it again starts nothing.
    const doubted = this.#remote && !this.#confirmed && era === 'modern';
    return dual === false && !doubted ? era : undefined;
  }

  /** Takes what earlier processes found, until a handshake says otherwise. */
  recall({ dual }: KnownEras): void {
    if (!this.#confirmed) this.#dual = dual;
  }

  /** A connection has finished its handshake. */
  learn(found: KnownEras): void {
    this.#dual = afterHandshake({ era: this.main, dual: this.#dual }, found).dual;
    this.#confirmed = true;
  }

  /**
   * Sets `main` from the handshakes of the primary connection and of all that are running. Returns whether any client
   * is now served in another era than before.
   */
  review(primary: Handshake | undefined, running: Handshake[]): boolean {
    const [formerMain, wasApart] = [this.main, this.#wasApart];
    const legacy = running.find(({ era }) => era === 'legacy');
    // During an upgrade or a rollback, a server of one era runs in both. Callers must not share while any copy is legacy.
    const leading = (this.#dual ? primary : legacy) ?? running[0] ?? primary;
    // The main era of a server that speaks both is the primary's, so another connection's handshake does not change it.
    if (leading && (!this.#dual || primary || !this.main)) this.main = leading.era;
    const legacyHandshake = legacy ?? (leading?.era === 'legacy' ? leading : undefined);
    if (legacyHandshake) this.sessionless = legacyHandshake.sessionless;
    this.#wasApart = this.apart;
    if (wasApart) return !this.apart;
    return this.apart ? this.#dual === true : formerMain !== undefined && formerMain !== this.main;
  }
}
