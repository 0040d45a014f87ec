import type { Client } from '../../protocol/call.js';
import { clientId } from '../sharing.js';

const MAX_CLIENTS = 8;

interface Visit {
  client: Client;
  /** When it last asked. */
  at: number;
  left: boolean;
}

/** How clients have used one connection. */
export class ClientUsage {
  /** When a client last asked for anything, cache hits included. */
  #lastAsked: number | undefined;
  readonly #openedAt = Date.now();
  /** The latest few clients that asked for more than lists, by their ids. */
  readonly #clients = new Map<string, Visit>();
  #latest: Visit | undefined;

  get everAsked(): boolean {
    return this.#lastAsked !== undefined;
  }

  get lastAsked(): number {
    return this.#lastAsked ?? this.#openedAt;
  }

  /** Whether it has had clients, and each has ended its session or closed its stream. */
  get deserted(): boolean {
    return this.#clients.size > 0 && [...this.#clients.values()].every(hasLeft);
  }

  noteList(): void {
    this.#lastAsked = Date.now();
  }

  noteRequest(client: Client): void {
    const at = (this.#lastAsked = Date.now());
    if (client === this.#latest?.client) {
      this.#latest.at = at;
      this.#latest.left = false;
      return;
    }
    const id = clientId(client);
    if (!this.#clients.has(id) && this.#clients.size === MAX_CLIENTS) {
      this.#clients.delete(this.#clients.keys().next().value as string);
    }
    this.#clients.set(id, (this.#latest = { client, at, left: false }));
  }

  noteLeft(client: Client): void {
    const known = this.#clients.get(clientId(client));
    if (known) known.left = true;
  }

  /** Whether a client other than `client` has asked since `time`, and is still there. */
  hasOthers(client: Client, time: number): boolean {
    const own = clientId(client);
    return [...this.#clients].some(([id, known]) => id !== own && known.at >= time && !hasLeft(known));
  }
}

const hasLeft = ({ client, left }: Visit): boolean => left || client.session?.stream === 'closed';
