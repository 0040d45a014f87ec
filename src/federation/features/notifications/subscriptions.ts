import type { Client, Listener } from '../../../protocol/call.js';
import { invalidParams } from '../../../protocol/errors.js';
import type { JsonObject } from '../../../protocol/json/json.js';
import { Quota } from '../../../base/quota.js';
import { uriPath, UriTree } from '../../../base/uri-tree.js';
import { within } from '../../../base/waiting.js';
import { UpstreamFailure } from '../../../protocol/failure.js';
import { isRefusal, MAX_ATTEMPTS, pauseAfter, waitAskedBy } from '../../../upstream/retrying.js';
import type { Watch } from '../../../upstream/subscriptions/watches.js';
import type { UpstreamConnection } from '../../servers/connection.js';
import { prefixError } from '../../forwarding/prefix-uris.js';
import type { Upstream } from '../../servers/upstream.js';
import { clientId } from '../../sharing.js';
import type { Registry } from '../../servers/registry.js';
import { routeUri, type UriRoute } from '../../routing/by-uri.js';

const UPDATED = 'notifications/resources/updated';
/** All clients together may hold this many times what one may. */
const TOTAL_FACTOR = 10;

type Binding = UriRoute & { watch: Watch };

interface ClientSubscription {
  listener: Listener;
  /** As the client spelt it. */
  requested: string;
  established: Promise<void>;
  /** Unset until it is routed, and while its server is not configured. */
  binding: Binding | undefined;
}

/** Which client wants to hear of which resource. */
export class Subscriptions {
  readonly #byListener = new Map<Listener, Map<string, ClientSubscription>>();
  readonly #byConnection = new WeakMap<UpstreamConnection, UriTree<ClientSubscription>>();
  readonly #quota = new Quota();
  /** Those about to be told to read again. One gap can be reported both for a connection and for a watch. */
  readonly #missedUpdates = new Set<ClientSubscription>();

  constructor(private readonly registry: Registry) {}

  /**
   * Resolves once updates will arrive, or after a passing failure, which the watch makes up for.
   * A server that cannot send any is no error: some clients would retry for ever.
   */
  add(listener: Listener, requested: string): Promise<void> {
    let own = this.#byListener.get(listener);
    if (!own) this.#byListener.set(listener, (own = new Map()));
    const existing = own.get(requested);
    if (existing) return existing.binding ? confirm(existing.binding) : existing.established;
    const limit = this.registry.limits.subscriptions;
    if (own.size >= limit || !this.#quota.hasRoom(listener.client.caller, limit * TOTAL_FACTOR)) {
      return Promise.reject(invalidParams(`Too many subscriptions (limits.subscriptions is ${limit})`));
    }
    const subscription: ClientSubscription = {
      listener,
      requested,
      established: Promise.resolve(),
      binding: undefined,
    };
    own.set(requested, subscription);
    this.#quota.count(listener.client.caller, 1);
    return (subscription.established = this.#bind(subscription).catch((error: unknown) => {
      if (this.#wanted(subscription)) this.remove(listener, requested);
      throw error;
    }));
  }

  remove(listener: Listener, requested: string): void {
    const own = this.#byListener.get(listener);
    const subscription = own?.get(requested);
    if (!own || !subscription) return;
    own.delete(requested);
    this.#quota.count(listener.client.caller, -1);
    this.#unbind(subscription);
  }

  removeAll(listener: Listener): void {
    for (const requested of this.#byListener.get(listener)?.keys() ?? []) this.remove(listener, requested);
    this.#byListener.delete(listener);
  }

  /** Tells those who asked for `uri` or a parent of it, once each. */
  updated(connection: UpstreamConnection, uri: string, params: JsonObject): void {
    const { access, names } = connection.upstream;
    const found = this.#byConnection.get(connection)?.covering(uriPath(uri)) ?? [];
    const update = { ...params, uri: names.qualifyUri(uri) };
    for (const listener of new Set(Array.from(found, (subscription) => subscription.listener))) {
      if (access.resource(listener.client.caller, uri)) listener.notify(UPDATED, update);
    }
  }

  /** After a gap, every subscriber must read again. */
  resumed(connection: UpstreamConnection): void {
    for (const subscription of this.#byConnection.get(connection)?.relatedTo([]) ?? []) this.#catchUp(subscription);
  }

  /** Routes anew the subscriptions to these upstreams, and those that have no server: of one caller, or of all. */
  move(changed: readonly Upstream[], only?: { id: string }): void {
    for (const [{ client }, own] of this.#byListener) {
      if (only && only.id !== client.caller.id) continue;
      for (const subscription of own.values()) {
        if (subscription.binding && !changed.includes(subscription.binding.connection.upstream)) continue;
        this.#unbind(subscription);
        this.#rebind(subscription, 0);
      }
    }
  }

  /** Moves the subscriptions of a client that has been given a connection of its own. */
  follow(client: Client): void {
    for (const [listener, own] of this.#byListener) {
      if (clientId(listener.client) !== clientId(client)) continue;
      for (const subscription of own.values()) {
        if (subscription.binding?.connection.serves(listener.client) !== false) continue;
        this.#unbind(subscription);
        this.#rebind(subscription, 0);
      }
    }
  }

  #rebind(subscription: ClientSubscription, failures: number): void {
    if (!this.#wanted(subscription) || subscription.binding) return;
    this.#bind(subscription).then(
      () => this.#catchUp(subscription),
      (error: unknown) => {
        // A URI without a prefix cannot be routed until the new server has listed it.
        if (!(error instanceof UpstreamFailure) && failures >= MAX_ATTEMPTS) return;
        setTimeout(() => this.#rebind(subscription, failures + 1), pauseAfter(failures, waitAskedBy(error))).unref();
      },
    );
  }

  #catchUp(subscription: ClientSubscription): void {
    if (this.#missedUpdates.size === 0) {
      setImmediate(() => {
        for (const each of this.#missedUpdates) sendUpdate(each);
        this.#missedUpdates.clear();
      });
    }
    this.#missedUpdates.add(subscription);
  }

  #gapEnded(connection: UpstreamConnection, watch: Watch): void {
    // Otherwise `resumed` is still to come, and tells every subscriber.
    if (!connection.listening) return;
    for (const subscription of this.#byConnection.get(connection)?.covering(uriPath(watch.uri)) ?? []) {
      if (subscription.binding?.watch === watch) this.#catchUp(subscription);
    }
  }

  async #bind(subscription: ClientSubscription): Promise<void> {
    const { connection, uri } = await routeUri(this.registry, subscription.listener.client, subscription.requested);
    const { startupWait } = this.registry.limits;
    const starting = connection.wake();
    if (starting) await within(startupWait, starting);
    if (!this.#wanted(subscription) || subscription.binding) return;
    // A reload may have replaced the upstream meanwhile. The old one stays up while it drains.
    const replaced = !this.registry.poolOf(connection);
    const moved = !connection.serves(subscription.listener.client);
    if (replaced || moved || connection.closed) return this.#bind(subscription);
    const watch = connection.watches.hold(uri);
    watch.onGapEnd ??= () => this.#gapEnded(connection, watch);
    subscription.binding = { connection, uri, watch };
    connection.retain();
    let tree = this.#byConnection.get(connection);
    if (!tree) this.#byConnection.set(connection, (tree = new UriTree()));
    tree.add(uriPath(uri), subscription);
    await confirm(subscription.binding);
  }

  #unbind(subscription: ClientSubscription): void {
    if (!subscription.binding) return;
    const { connection, uri, watch } = subscription.binding;
    subscription.binding = undefined;
    this.#byConnection.get(connection)?.delete(uriPath(uri), subscription);
    connection.watches.release(watch);
    connection.release();
  }

  #wanted(subscription: ClientSubscription): boolean {
    return this.#byListener.get(subscription.listener)?.get(subscription.requested) === subscription;
  }
}

/** Rejects with the upstream's refusal, but never with one that an earlier holder of the watch got. */
async function confirm({ connection, watch }: Binding): Promise<void> {
  connection.watches.retry(watch);
  await watch.accepted.catch((error: unknown) => {
    if (isRefusal(error)) throw prefixError(error, connection);
  });
}

function sendUpdate({ listener, binding }: ClientSubscription): void {
  if (!binding) return;
  const { access, names } = binding.connection.upstream;
  // A read made before the subscription is in place could miss the next change.
  if (binding.watch.state === 'pending') binding.watch.missed = true;
  else if (access.resource(listener.client.caller, binding.uri)) {
    listener.notify(UPDATED, { uri: names.qualifyUri(binding.uri) });
  }
}
