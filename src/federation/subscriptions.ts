import type { Listener } from '../protocol/call.js';
import { invalidParams, RpcError } from '../protocol/errors.js';
import type { JsonObject } from '../protocol/json.js';
import { Shares } from '../protocol/shares.js';
import { uriPath, UriTree } from '../protocol/uri-tree.js';
import { ignore, within } from '../protocol/waiting.js';
import { UpstreamFailure } from '../upstream/failure.js';
import type { Watch } from '../upstream/watches.js';
import type { Branch } from './branch.js';
import { presentError } from './links.js';
import type { Member } from './member.js';
import type { Roster } from './roster.js';
import { routeUri, type UriRoute } from './uri-routing.js';

const UPDATED = 'notifications/resources/updated';
/** All clients together may hold this many times what one may. */
const TOTAL_FACTOR = 10;

interface Subscription {
  listener: Listener;
  /** As the client spelt it. */
  requested: string;
  established: Promise<void>;
  /** Unset until it is routed, and while its server is not configured. */
  seat: (UriRoute & { watch: Watch }) | undefined;
}

/** Which client wants to hear of which resource. */
export class Subscriptions {
  readonly #byListener = new Map<Listener, Map<string, Subscription>>();
  readonly #byBranch = new WeakMap<Branch, UriTree<Subscription>>();
  readonly #shares = new Shares();

  constructor(private readonly roster: Roster) {}

  /** Resolves once updates will arrive. A server that cannot send any is no error: some clients would retry for ever. */
  add(listener: Listener, requested: string): Promise<void> {
    let own = this.#byListener.get(listener);
    if (!own) this.#byListener.set(listener, (own = new Map()));
    const existing = own.get(requested);
    if (existing) return existing.established;
    const limit = this.roster.commons.limits.subscriptions;
    if (own.size >= limit || !this.#shares.hasRoom(listener.client.caller, limit * TOTAL_FACTOR)) {
      return Promise.reject(invalidParams(`Too many subscriptions (limits.subscriptions is ${limit})`));
    }
    const subscription: Subscription = { listener, requested, established: Promise.resolve(), seat: undefined };
    own.set(requested, subscription);
    this.#shares.count(listener.client.caller, 1);
    return (subscription.established = this.#seat(subscription).catch((error: unknown) => {
      if (this.#wanted(subscription)) this.remove(listener, requested);
      throw error;
    }));
  }

  remove(listener: Listener, requested: string): void {
    const own = this.#byListener.get(listener);
    const subscription = own?.get(requested);
    if (!own || !subscription) return;
    own.delete(requested);
    this.#shares.count(listener.client.caller, -1);
    this.#unseat(subscription);
  }

  removeAll(listener: Listener): void {
    for (const requested of this.#byListener.get(listener)?.keys() ?? []) this.remove(listener, requested);
    this.#byListener.delete(listener);
  }

  /** Tells those who asked for `uri` or a parent of it, once each. */
  updated(branch: Branch, uri: string, params: JsonObject): void {
    const { access, names } = branch.member;
    const found = this.#byBranch.get(branch)?.covering(uriPath(uri)) ?? [];
    const update = { ...params, uri: names.qualifyUri(uri) };
    for (const listener of new Set(Array.from(found, (subscription) => subscription.listener))) {
      if (access.resource(listener.client.caller, uri)) listener.notify(UPDATED, update);
    }
  }

  /** After a gap, every subscriber must read again. */
  resumed(branch: Branch): void {
    for (const subscription of this.#byBranch.get(branch)?.relatedTo([]) ?? []) tell(subscription);
  }

  /** Moves the subscriptions of members that `left` to their successors. */
  rehome(left: readonly Member[]): void {
    for (const own of this.#byListener.values()) {
      for (const subscription of own.values()) {
        if (subscription.seat && !left.includes(subscription.seat.branch.member)) continue;
        this.#unseat(subscription);
        this.#seat(subscription).then(() => tell(subscription), ignore);
      }
    }
  }

  async #seat(subscription: Subscription): Promise<void> {
    const { branch, uri } = await routeUri(this.roster, subscription.listener.client, subscription.requested);
    const { upstream } = branch;
    const { startupWait } = this.roster.commons.limits;
    const starting = upstream.wake();
    if (starting) await within(startupWait, starting);
    if (!this.#wanted(subscription) || subscription.seat) return;
    // A reload may have replaced the member meanwhile. The old one stays up while it drains.
    const replaced = !this.roster.members.includes(branch.member);
    const regrouped = !branch.serves(subscription.listener.client);
    if (replaced || regrouped || upstream.supervisor.state === 'closed') return this.#seat(subscription);
    const watch = upstream.watches.hold(uri);
    subscription.seat = { branch, uri, watch };
    upstream.enter();
    let tree = this.#byBranch.get(branch);
    if (!tree) this.#byBranch.set(branch, (tree = new UriTree()));
    tree.add(uriPath(uri), subscription);
    await watch.accepted.catch((error: unknown) => {
      // A lost connection is no refusal: the subscription is renewed with the next.
      const refused =
        error instanceof RpcError && !(error instanceof UpstreamFailure && !upstream.supervisor.connection);
      if (refused) throw presentError(error, branch);
    });
  }

  #unseat(subscription: Subscription): void {
    if (!subscription.seat) return;
    const { branch, uri, watch } = subscription.seat;
    subscription.seat = undefined;
    this.#byBranch.get(branch)?.delete(uriPath(uri), subscription);
    branch.upstream.watches.release(watch);
    branch.upstream.leave();
  }

  #wanted(subscription: Subscription): boolean {
    return this.#byListener.get(subscription.listener)?.get(subscription.requested) === subscription;
  }
}

function tell({ listener, seat }: Subscription): void {
  if (seat) listener.notify(UPDATED, { uri: seat.branch.member.names.qualifyUri(seat.uri) });
}
