import { canonicalPath } from '../../base/paths.js';
import { type DocumentStore, serverLabel } from '../../cache/stores/shared-store.js';
import type { Config } from '../../config/types.js';
import { emptyHistory, type History, HISTORY_VERSION, type Observation, type ServerSubject } from './history.js';
import { replay } from './replay.js';
import { serverRules } from './server-rules.js';

const [MAX_OBSERVATIONS, KEPT_OBSERVATIONS, MAX_CHANGING, MAX_UNSAMPLED_TOOLS] = [4000, 3000, 1000, 200];
/** Hashing is paid for in samples. An agent never runs out of them, and under load they are a small part of the calls. */
const [MAX_SAMPLES, SAMPLES_PER_MS, BYTES_PER_SAMPLE] = [1000, 0.05, 32 * 1024];
const [SAVE_MS, SAVE_UNDER_LOAD_MS] = [2000, 20_000];
const MAX_DRIFT_MS = 20;

/** The history of one config file, which all its proxies add to. Without a store it lasts as long as the process. */
export class Observations {
  readonly #store: DocumentStore | undefined;
  #key: string | undefined;
  #inMemory = emptyHistory();
  #unsaved: Observation[] = [];
  /** By server and tool: the unsaved observation that counts its writes while there are no samples left. */
  readonly #unsampled = new Map<string, Map<string, Observation>>();
  #samples = MAX_SAMPLES;
  #refilledAt = 0;
  #origin = performance.timeOrigin;
  #timer: NodeJS.Timeout | undefined;
  #saving: Promise<void> = Promise.resolve();

  constructor(
    store: DocumentStore | undefined,
    private readonly config: () => Config,
  ) {
    this.#store = config().file === undefined ? undefined : store;
  }

  /** The wall clock, which processes share, but fine enough to order the calls within a millisecond. */
  now(): number {
    return this.#origin + performance.now();
  }

  /** Whether the call that is about to be sent may be hashed. */
  takeSample(): boolean {
    const now = performance.now();
    this.#samples = Math.min(MAX_SAMPLES, this.#samples + (now - this.#refilledAt) * SAMPLES_PER_MS);
    this.#refilledAt = now;
    if (this.#samples < 1) return false;
    this.#samples--;
    // `performance.now` stands still while the machine sleeps.
    const origin = Date.now() - now;
    if (Math.abs(origin - this.#origin) > MAX_DRIFT_MS) this.#origin = origin;
    return true;
  }

  add(observation: Observation, hashedBytes = 0): void {
    this.#samples -= Math.min(MAX_SAMPLES, hashedBytes / BYTES_PER_SAMPLE);
    this.#unsaved.push(observation);
    this.#timer ??= setTimeout(() => void this.save(), this.#samples < 1 ? SAVE_UNDER_LOAD_MS : SAVE_MS).unref();
  }

  /** No write may go unnoticed, or what it changed would seem to have changed by itself. */
  addUnsampledWrite(server: string, tool: string, start: number, describe: () => Observation): void {
    let tools = this.#unsampled.get(server);
    if (!tools) this.#unsampled.set(server, (tools = new Map<string, Observation>()));
    const known = tools.get(tool);
    if (known) {
      known.start = Math.min(known.start, start);
      known.end = this.now();
      known.calls = (known.calls ?? 1) + 1;
    } else if (tools.size < MAX_UNSAMPLED_TOOLS) {
      const observation = describe();
      tools.set(tool, observation);
      this.add(observation);
    }
  }

  history(): History {
    const { observations, changing } = this.#store ? decode(this.#store.readDocument(this.#name)) : this.#inMemory;
    return { observations: [...observations, ...this.#unsaved], changing };
  }

  /** Drops what this process holds. The store's part goes with the other documents. */
  forget(): void {
    this.#takeUnsaved();
    this.#inMemory = emptyHistory();
  }

  save(): Promise<void> {
    return (this.#saving = this.#saving.then(async () => {
      if (this.#unsaved.length === 0) return;
      const store = this.#store;
      if (!store) return void (this.#inMemory = this.#merged());
      await store.withDocumentLock(this.#name, () => {
        const history = this.#merged();
        const servers = new Set([...history.observations, ...history.changing].map(({ server }) => server));
        store.writeDocument(this.#name, Buffer.from(JSON.stringify(history)), [...servers].map(serverLabel));
      });
    }));
  }

  /** It names neither a folder nor a credential, which `tune` in a shell would not share with a client's proxy. */
  get #name(): string {
    const { file = '' } = this.config();
    return (this.#key ??= JSON.stringify(['observations', HISTORY_VERSION, file && canonicalPath(file)]));
  }

  #merged(): History {
    const history = this.history();
    this.#takeUnsaved();
    if (history.observations.length <= MAX_OBSERVATIONS) return history;
    const found = replay(history, serverRules(this.config())).subjects.filter(({ changesByItself }) => changesByItself);
    return {
      observations: history.observations.toSorted((a, b) => a.end - b.end).slice(-KEPT_OBSERVATIONS),
      changing: found.map(({ subject }): ServerSubject => subject).slice(-MAX_CHANGING),
    };
  }

  #takeUnsaved(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#unsaved = [];
    this.#unsampled.clear();
  }
}

/** The store has authenticated the bytes, and their version is in their key. */
const decode = (bytes: Buffer | undefined): History =>
  bytes ? (JSON.parse(bytes.toString()) as History) : emptyHistory();
