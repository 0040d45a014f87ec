// What clients' writes may have left in a server, and whether it is still there.
import { LRUCache } from 'lru-cache';
import type { Client } from '../../protocol/call.js';
import { clientId } from '../sharing.js';
import type { SavedWriters } from './saved-writers.js';

const MAX_WRITERS = 100_000;
/** Enough to tell whether a connection is worth keeping. */
const MAX_HOLDERS = 1000;

/** Stands for whatever writes have left in one process or session. */
export class ServerState {
  /** The clients that have written to it, by their ids. */
  readonly holders = new Map<string, Client>();
  /** Why the process or session has ended, once it has. */
  lostBecause: string | undefined;

  lose(because: string): void {
    this.lostBecause = because;
    this.holders.clear();
  }
}

/** The state that each client of a server has last written to. It outlives connections and reloads. */
export class StateLedger {
  #states: LRUCache<string, ServerState> | undefined;

  constructor(private readonly saved: SavedWriters | undefined) {
    const former = new ServerState();
    former.lose('the proxy has restarted');
    for (const id of saved?.ids ?? []) this.#set(id, former);
  }

  stateOf(client: Client): ServerState | undefined {
    return this.#states?.get(clientId(client));
  }

  wrote(client: Client, state: ServerState): void {
    const id = clientId(client);
    if (this.#states?.get(id) === state) return;
    this.#set(id, state);
    if (!client.session) this.saved?.add(id);
    if (state.holders.size < MAX_HOLDERS) state.holders.set(id, client);
  }

  /** `client` has left, or has been told that `state` is lost. */
  forget(client: Client, state = this.stateOf(client)): void {
    const id = clientId(client);
    state?.holders.delete(id);
    if (this.#states?.get(id) !== state) return;
    this.#states?.delete(id);
    this.saved?.delete(id);
  }

  #set(id: string, state: ServerState): void {
    (this.#states ??= new LRUCache({ maxSize: MAX_WRITERS, sizeCalculation: () => 1 })).set(id, state);
  }
}
