import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { andThen, type Awaitable } from '../base/middleware.js';
import { folderId } from '../base/stats.js';
import { attempt } from '../base/system-errors.js';
import { ignore, within } from '../base/waiting.js';
import type { Client, ClientSession, Roots } from '../protocol/call.js';
import { Cancellation } from '../protocol/cancellation.js';
import type { Handshake } from '../protocol/handshake.js';
import { asArray, asObject, asString, type JsonObject } from '../protocol/json/json.js';
import { rootsOf } from '../protocol/roots.js';
import type { State } from './supervisor.js';

const PING_WAIT_MS = 1000;
const ANSWER_WAIT_MS = 2000;
/** Nothing tells when a server has applied its roots, which takes the filesystem server a few file operations. */
const APPLY_MS = 40;
const MAX_FOLDERS = 20;

/** What this needs of its `Channel`. */
interface ToServer {
  readonly state: State;
  readonly handshake: Handshake | undefined;
  notify(method: string, params: JsonObject): void;
  request(method: string, params: JsonObject): Promise<unknown>;
}

/** Gets the roots of a connection's one client to its legacy server before the first call that depends on them. */
export class RootsSync {
  /** Whether the server has ever asked. */
  asked = false;
  /** A modern client's, which can be asked only during a call. A legacy client answers the server itself. */
  #roots: Roots | undefined;
  #answered: Promise<number> | undefined;
  /** The key of the roots that the running server was last given. Null if its question had to be refused. */
  #given: string | null | undefined;
  #legacyRoots: Promise<Roots | undefined> | undefined;
  #due = false;
  #settling: Promise<void> | undefined;

  constructor(
    private readonly channel: ToServer,
    roots: Roots | undefined,
    /** Starts the server anew. Returns nothing if that would lose state. */
    private readonly restart: () => Promise<void> | undefined,
  ) {
    this.#roots = roots;
  }

  get pending(): boolean {
    return this.#due || this.#settling !== undefined;
  }

  /** The server has just started, or has been told of a change, and may be about to ask. */
  expectQuestion(): void {
    this.#due = true;
  }

  /** The server has ended. */
  reset(): void {
    this.#given = this.#answered = undefined;
  }

  /** Takes a modern client's roots. Returns whether a legacy server's answers so far were for others. */
  update(roots: Roots): boolean {
    if (roots.key === this.#roots?.key) return false;
    this.#roots = roots;
    if (this.channel.handshake?.era === 'modern') return false;
    if (this.channel.state === 'idle') return true;
    this.channel.notify('notifications/roots/list_changed', {});
    this.expectQuestion();
    return true;
  }

  /** A legacy client has announced other roots. */
  changed(): void {
    this.#legacyRoots = undefined;
    if (this.channel.state !== 'idle' && this.channel.handshake?.era === 'legacy') this.expectQuestion();
  }

  /** Equal for the same folders. Unset if the client has not named its roots, or the server goes by other ones. */
  key({ session }: Client): Awaitable<string | undefined> {
    return andThen(session ? (this.#legacyRoots ??= askForRoots(session)) : this.#roots, (roots) =>
      roots && (this.#given === undefined || this.#given === roots.key) ? roots.key + foldersOf(roots) : undefined,
    );
  }

  /** Like `key`, but empty while a modern client cannot be asked yet, so that the server goes without roots. */
  keyForLists(client: Client): Awaitable<string | undefined> {
    const key = (): Awaitable<string | undefined> =>
      !client.session && (!this.#roots || this.#given === null) ? '' : this.key(client);
    return this.#given === null && this.#answered ? within(ANSWER_WAIT_MS, this.#answered).then(key) : key();
  }

  answer(askClient: () => Promise<JsonObject>): Promise<JsonObject> {
    const answer = this.#roots ? Promise.resolve(this.#roots.result) : askClient();
    this.asked = true;
    this.#given = null;
    const answered: Promise<number> = (this.#answered = answer
      .then(({ roots }) => {
        if (this.#answered === answered) this.#given = rootsOf(roots).key;
      }, ignore)
      .then(() => performance.now()));
    return answer;
  }

  /** Something to wait for, if a call sent now could overtake the roots. */
  settled(): Promise<void> | undefined {
    if (this.#due && this.channel.state === 'up') {
      const settling = (this.#settling = this.#settle().finally(() => {
        if (this.#settling === settling) this.#settling = undefined;
      }));
    }
    return this.#settling;
  }

  async #settle(): Promise<void> {
    await this.#ping();
    // A modern client cannot be asked before its first call. A server that asks only once has then missed its chance.
    const restarted = this.#roots && this.#given === null && this.restart();
    if (restarted) await restarted.then(() => this.#ping());
    const answered = this.#answered;
    if (!answered || !(await within(ANSWER_WAIT_MS, answered))) return;
    const left = (await answered) + APPLY_MS - performance.now();
    if (left > 0) await sleep(left);
  }

  /** A server that asks at all has done so by the time it answers a later request. */
  #ping(): Promise<unknown> {
    this.#due = false;
    return within(PING_WAIT_MS, this.channel.request('ping', {}));
  }
}

/** Two containers may each have a project at the same path. */
function foldersOf({ result }: Roots): string {
  let ids = '';
  for (const root of asArray(result.roots).slice(0, MAX_FOLDERS)) {
    attempt(() => (ids += `\n${folderId(fileURLToPath(asString(asObject(root)?.uri) ?? '')) ?? ''}`));
  }
  return ids;
}

async function askForRoots(session: ClientSession): Promise<Roots | undefined> {
  const cancellation = new Cancellation();
  const asked = session.ask('roots/list', {}, cancellation).then(
    ({ roots }) => rootsOf(roots),
    () => undefined,
  );
  if (await within(ANSWER_WAIT_MS, asked)) return asked;
  cancellation.cancel();
  return undefined;
}
