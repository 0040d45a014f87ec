import type { Call, Client } from '../protocol/call.js';
import type { JsonObject } from '../protocol/json.js';
import { relatedTask } from '../protocol/meta.js';
import { AFTERMATH_MS } from './failure.js';
import type { Pending } from './peer.js';

export type Suspect = Pending & { call: Call };

/** Works out which client's call made an upstream ask or log something, where the message does not say. */
export class Attribution {
  readonly #departed = new Map<object | string, number>();

  /** A cancelled call can still ask for input, and that question must not go to whoever calls next. */
  abandoned({ call }: Pending): void {
    if (!call) return;
    const now = Date.now();
    this.#departed.delete(who(call.client));
    this.#departed.set(who(call.client), now + AFTERMATH_MS);
    this.#forget(now);
  }

  /** The calls that may have caused a message, oldest first, and whether they are known to be one client's. */
  suspects(
    pending: Iterable<Pending>,
    cause: Pending | undefined,
    params: JsonObject,
  ): { calls: Suspect[]; certain: boolean } {
    if (cause) return { calls: cause.call ? [cause as Suspect] : [], certain: true };
    // The proxy itself polls tasks on their clients' behalf, and a poll causes nothing.
    const running = [...pending].filter(
      (request): request is Suspect => !!request.call && request.method !== 'tasks/get',
    );
    const task = relatedTask(params);
    if (task) {
      const calls = running.filter((request) => request.method === 'tasks/result');
      return { calls: calls.filter((request) => request.params.taskId === task.taskId), certain: true };
    }
    const client = running[0]?.call.client;
    if (!client) return { calls: [], certain: true };
    this.#forget(Date.now());
    const alone =
      running.length === 1 ||
      (client.connection !== undefined && running.every(({ call }) => call.client.connection === client.connection));
    return { calls: running, certain: alone && [...this.#departed.keys()].every((other) => other === who(client)) };
  }

  #forget(now: number): void {
    for (const [client, until] of this.#departed) {
      if (until > now) return;
      this.#departed.delete(client);
    }
  }
}

function who(client: Client): object | string {
  return client.connection ?? client.caller.partition;
}
