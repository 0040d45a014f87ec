import { type Client, type ClientSession, type Listener, logThreshold } from '../../../protocol/call.js';
import type { Caller } from '../../../protocol/caller.js';
import type { Cancellation } from '../../../protocol/cancellation.js';
import { Code, excerpt, RpcError } from '../../../protocol/errors.js';
import type { JsonObject } from '../../../protocol/json/json.js';
import { relatedTask, withOwnId } from '../../../protocol/meta.js';
import { reaches, type Topic, TOPICS } from '../../../protocol/vocabulary.js';
import type { UpstreamConnection } from '../../servers/connection.js';
import type { Registry } from '../../servers/registry.js';
import type { Upstream } from '../../servers/upstream.js';
import { callersShare } from '../../sharing.js';
import type { Tasks } from '../tasks/tasks.js';
import { ListChanges } from './list-changes.js';
import type { Subscriptions } from './subscriptions.js';

/** The clients that are listening, and which of an upstream's messages outside any call each of them gets. */
export class Notifier {
  readonly #listeners = new Set<Listener>();
  readonly #listChanges = new ListChanges(() => this.registry.pools.some(({ primary }) => primary.catalog.arriving));

  constructor(
    private readonly registry: Registry,
    private readonly subscriptions: Subscriptions,
    private readonly tasks: Tasks,
    /** Whether there is more than one caller. */
    private readonly authenticated: () => boolean,
  ) {}

  get size(): number {
    return this.#listeners.size;
  }

  attach(listener: Listener): void {
    this.#listeners.add(listener);
  }

  detach(listener: Listener): void {
    const { client } = listener;
    this.#listeners.delete(listener);
    this.#listChanges.drop(listener);
    this.subscriptions.removeAll(listener);
    for (const pool of this.registry.pools) pool.clientLeft(client);
  }

  /** After a reload or a change of era: which connection serves a client, or what it may see, may be different. */
  upstreamsChanged(changed: readonly Upstream[]): void {
    this.subscriptions.move(changed);
    this.listsChangedFor((caller) => changed.some(({ access }) => access.visibleTo(caller)));
  }

  listsChangedFor(concerned: (caller: Caller) => boolean, topics: readonly Topic[] = TOPICS): void {
    for (const listener of this.#listeners) {
      if (concerned(listener.client.caller)) for (const topic of topics) this.#listChanges.add(listener, topic);
    }
  }

  listChanged(connection: UpstreamConnection, topic: Topic): void {
    const pool = this.registry.poolOf(connection);
    const standsIn = (client: Client): boolean => connection === pool?.primary && pool.primaryStandsIn(client);
    for (const listener of this.#servedBy(connection, standsIn)) this.#listChanges.add(listener, topic);
  }

  listeningClients(): Client[] {
    return [...this.#listeners]
      .map(({ client }) => client)
      .filter(({ session }) => !session || session.stream === 'open');
  }

  notified(connection: UpstreamConnection, method: string, params: JsonObject): void {
    const { upstream, audience } = connection;
    if (method === 'notifications/tasks/status' || relatedTask(params)) {
      return this.tasks.notified(connection, params, (to) => deliver(to.session, method, to.params));
    }
    if (this.authenticated() && callersShare(upstream, audience)) return;
    // Any other notification may be meant for one client only.
    const forAll = method === 'notifications/message' || method === 'notifications/elicitation/complete';
    if (forAll || audience.owner) for (const session of this.#sessionsOf(connection)) deliver(session, method, params);
  }

  async asked(
    connection: UpstreamConnection,
    method: string,
    params: JsonObject,
    ended: Cancellation,
  ): Promise<JsonObject> {
    const to = relatedTask(params) && this.tasks.addressee(connection, params);
    if (to) return withOwnId(await to.session.ask(method, to.params, ended), to.own);
    const [session] = connection.audience.owner ? this.#sessionsOf(connection) : [];
    if (session) return session.ask(method, params, ended);
    throw new RpcError(Code.methodNotFound, `mcp-federate has no client to pass ${excerpt(method)} to outside a call`);
  }

  #sessionsOf(connection: UpstreamConnection): ClientSession[] {
    return this.#servedBy(connection).flatMap(({ client }) => client.session ?? []);
  }

  #servedBy(connection: UpstreamConnection, also?: (client: Client) => boolean): Listener[] {
    const { access } = connection.upstream;
    return [...this.#listeners].filter(
      ({ client }) => access.visibleTo(client.caller) && (connection.serves(client) || also?.(client)),
    );
  }
}

function deliver(session: ClientSession, method: string, params: JsonObject): void {
  const wanted =
    method !== 'notifications/message' || reaches(params.level, logThreshold(session.client, session.logLevel));
  if (wanted) session.notify(method, params);
}
