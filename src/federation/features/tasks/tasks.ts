import { LRUCache } from 'lru-cache';
import type { Call, Client, ClientSession, Listener } from '../../../protocol/call.js';
import { holderOf } from '../../../protocol/caller.js';
import { excerpt, invalidParams, requireString } from '../../../protocol/errors.js';
import { asObject, asString, type JsonObject, stringify } from '../../../protocol/json/json.js';
import { relatedTask, withOwnId } from '../../../protocol/meta.js';
import { decodeResult } from '../../../protocol/results.js';
import { readPages, requireFirstPage } from '../../catalog/pages.js';
import { forward } from '../../forwarding/forward.js';
import type { UpstreamConnection } from '../../servers/connection.js';
import { idOf } from '../../sharing.js';
import type { Registry } from '../../servers/registry.js';
import type { TaskIds } from './task-ids.js';
import { isFinal, pollTask } from './task-polling.js';

const MAX_TASKS = 10_000;
const MAX_EARLY_MESSAGES = 100;

/** The session that started a task, and an upstream's message about it as that session should see it. */
interface Addressee {
  session: ClientSession;
  params: JsonObject;
  own: string;
}

interface Task {
  client: Client;
  /** Resolves at its end, to whether its outcome is unknown. */
  ended: Promise<boolean>;
  /** Unset once it has ended. */
  end: ((unknown: boolean) => void) | undefined;
}

/** Tasks of both eras: routes their ids, keeps them per caller, and follows each to its end. */
export class Tasks {
  readonly #tasks = new LRUCache<string, Task>({
    maxSize: MAX_TASKS,
    sizeCalculation: () => 1,
    dispose: (task) => task.end?.(true),
  });
  readonly #byResult = new WeakMap<JsonObject, Task>();
  /** A server may report on a task before it has answered the call that creates it. */
  #early: { key: string; deliver: () => void }[] = [];

  constructor(
    private readonly registry: Registry,
    private readonly ids: TaskIds,
  ) {}

  /** If a tool's result is a task, keeps its connection open and polls it. Resolves at its end, as `Task.ended` does. */
  follow(result: JsonObject, connection: UpstreamConnection, { client, params }: Call): Promise<boolean> | undefined {
    const state = result.resultType === 'task' ? result : params.task ? asObject(result.task) : undefined;
    const own = asString(state?.taskId);
    if (!state || own === undefined) return undefined;
    const known = this.#byResult.get(state);
    if (known) return known.ended;
    const task = { client } as Task;
    task.ended = new Promise((resolve) => {
      task.end = (unknown) => {
        task.end = undefined;
        connection.release();
        resolve(unknown);
      };
    });
    connection.retain();
    const key = keyOf(connection, own);
    this.#tasks.set(key, task);
    this.#byResult.set(state, task);
    for (const early of this.#early) if (early.key === key) early.deliver();
    this.#early = this.#early.filter((early) => early.key !== key);
    this.#observe(connection, own, state);
    void this.#poll(connection, own, task);
    return task.ended;
  }

  /** A tool's result for its client: if it is a task, that is followed and gets an id for this caller. */
  expose(result: JsonObject, connection: UpstreamConnection, call: Call): JsonObject {
    return this.follow(result, connection, call) ? this.#withIds(result, connection, call.client) : result;
  }

  /** `tasks/get`, `tasks/result`, `tasks/update` and `tasks/cancel`. */
  async forward(call: Call): Promise<JsonObject> {
    const { client, params, method } = call;
    const taskId = requireString(params, 'taskId');
    const route = this.#route(taskId, client);
    if (!route) throw invalidParams(`Unknown task "${excerpt(taskId)}"`);
    const { connection, own } = route;
    const withIds = (message: JsonObject): JsonObject => this.#withIds(message, connection, client);
    const translating: Call = {
      ...call,
      notify: (name, message) => call.notify(name, withIds(message)),
      ask: (name, message, ended) => call.ask(name, withIds(message), ended).then((answer) => withOwnId(answer, own)),
    };
    const result = decodeResult(await forward({ call: translating, connection, target: own }));
    // A result says that the task has ended, but not that its work has: it may have been cancelled.
    if (method === 'tasks/result') this.#tasks.get(keyOf(connection, own))?.end?.(result.isError === true);
    else this.#observe(connection, own, result);
    return withIds(result);
  }

  /** Legacy only. A connection may serve several callers, so each sees the tasks that it started. */
  async list({ client, params }: Call): Promise<JsonObject> {
    requireFirstPage(params);
    const able = this.registry
      .connectionsFor(client)
      .filter(({ handshake }) => asObject(handshake?.capabilities.tasks)?.list);
    const lists = able.map(async (connection) => {
      const request = (page: JsonObject): Promise<JsonObject> => connection.request('tasks/list', page);
      const listing = { request, field: 'tasks', id: 'taskId', flaw: () => undefined };
      const { entries } = await readPages(listing, this.registry.limits);
      const holder = (own: string): string | undefined => {
        const task = this.#tasks.peek(keyOf(connection, own));
        return task && holderOf(task.client.caller);
      };
      return [...entries]
        .filter(([own]) => holder(own) === holderOf(client.caller))
        .map(([, task]) => this.#withIds(task, connection, client));
    });
    const settled = await Promise.allSettled(lists);
    return { tasks: settled.flatMap((list) => (list.status === 'fulfilled' ? list.value : [])) };
  }

  /** Tells a modern listener of a task's changes for as long as it is `listening`. Returns whether the task is its own. */
  watch(listener: Listener, taskId: string, listening: () => boolean): boolean {
    const route = this.#route(taskId, listener.client);
    if (route) void this.#report(listener, route.connection, route.own, listening);
    return route !== undefined;
  }

  /** Passes on a legacy upstream's notification about a task, once it is known whose the task is. */
  notified(connection: UpstreamConnection, params: JsonObject, send: (to: Addressee) => void): void {
    const key = keyOf(connection, taskNamedIn(params) ?? '');
    const deliver = (): void => {
      const to = this.addressee(connection, params);
      if (to) send(to);
    };
    if (this.#tasks.has(key)) return deliver();
    if (this.#early.push({ key, deliver }) > MAX_EARLY_MESSAGES) this.#early.shift();
  }

  addressee(connection: UpstreamConnection, params: JsonObject): Addressee | undefined {
    const own = taskNamedIn(params);
    const client = own === undefined ? undefined : this.#tasks.get(keyOf(connection, own))?.client;
    if (own === undefined || !client?.session) return undefined;
    this.#observe(connection, own, params);
    return { session: client.session, params: this.#withIds(params, connection, client), own };
  }

  #route(taskId: string, client: Client): { connection: UpstreamConnection; own: string } | undefined {
    const opened = this.ids.open(taskId, client.caller);
    const connection = opened && this.registry.find(opened.prefix, client.caller)?.acquire(client);
    const otherEra = (connection?.handshake?.era ?? client.era) !== client.era;
    return opened && connection && !otherEra ? { connection, own: opened.own } : undefined;
  }

  /** A client may lose interest in a task, and the cache must still learn when it ends. */
  async #poll(connection: UpstreamConnection, own: string, task: Task): Promise<void> {
    for await (const state of pollTask(connection, task.client, own, () => task.end !== undefined)) {
      this.#observe(connection, own, state);
    }
    task.end?.(true);
  }

  async #report(listener: Listener, connection: UpstreamConnection, own: string, wanted: () => boolean): Promise<void> {
    let last = '';
    for await (const state of pollTask(connection, listener.client, own, wanted)) {
      this.#observe(connection, own, state);
      const text = stringify(state);
      if (text !== last) listener.notify('notifications/tasks', this.#withIds(state, connection, listener.client));
      last = text;
    }
  }

  #observe(connection: UpstreamConnection, own: string, state: JsonObject): void {
    if (isFinal(state)) this.#tasks.get(keyOf(connection, own))?.end?.(state.status === 'cancelled');
  }

  #withIds(message: JsonObject, { upstream }: UpstreamConnection, { caller }: Client): JsonObject {
    return this.ids.exposeIn(message, upstream.names.prefix, caller);
  }
}

function taskNamedIn(params: JsonObject): string | undefined {
  return asString(relatedTask(params)?.taskId ?? params.taskId);
}

function keyOf({ upstream, audience }: UpstreamConnection, own: string): string {
  return JSON.stringify([upstream.name, idOf(audience.key), own]);
}
