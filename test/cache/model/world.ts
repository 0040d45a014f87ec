import { tempDir, textResource, textResult } from '../../support/index.js';
import { ModelClient, type Reply } from '../../model/client.js';
import type { ModelClock } from '../../model/clock.js';
import { LostState } from './lost-state.js';
import { type Answer, faultsOfAudience, faultsOfFreshness, faultsOfState, mayUse, type Read } from './oracle.js';
import { ModelProcess, type Received } from './process.js';
import { ModelProxy } from '../../model/proxy.js';
import type { Reached } from './reached.js';
import type { Schedule } from './schedules.js';
import { type CALLS, PUBLIC_TTL, reach, RULES, type Subject, subjectOf, WRITES } from './subjects.js';

/** For how long a write with an unknown outcome may still land. */
export const AFTERMATH = 60_000;
export const IDLE_TIMEOUT = 30_000;
/** For how long a read may wait for anything but its own proxy's servers. */
const PATIENCE = 10_000;
const METHODS = { resources: 'resources/read', tools: 'tools/call', prompts: 'prompts/get' };

export interface Write extends Received {
  client: ModelClient;
  abort: AbortController;
  /** Set once it has been cancelled or cut off. */
  mayLandUntil?: number;
}

/** No answer about `subject` that was requested before `step` may be served to a read that is sent after `from`. */
interface Fence {
  subject: Subject;
  step: number;
  from: number;
  /** Unset, it holds for every caller. */
  writer?: ModelClient;
}

/** The proxies, clients and servers of one schedule, with all that they have seen. */
export class World {
  readonly faults: string[] = [];
  step = 0;
  action = '';
  /** The present clients. One that leaves gives its seat to a new one. */
  readonly seats: ModelClient[] = [];
  readonly processes: ModelProcess[] = [];
  /** Reads that servers have yet to answer. */
  reads: (Received & { step: number })[] = [];
  /** Writes that servers have yet to answer. */
  writes: Write[] = [];
  readonly answers: Answer[] = [];
  /** By tool: the step of its latest call. */
  readonly calledAt: Record<string, number> = {};
  /** By proxy and server: the value of a variable in its entry. */
  readonly #envs = new Map<ModelProxy, Record<string, string>>();
  readonly #clients: ModelClient[] = [];
  readonly #calls: { abort: AbortController; refused: boolean }[] = [];
  readonly #fences: Fence[] = [];
  readonly #waiting = new Set<Read>();
  readonly #lostState = new LostState({
    fault: (what) => this.#fault(what),
    told: (cause, inFlight) => this.reached.count(inFlight ? 'told in flight' : `told after ${cause}`),
  });

  constructor(
    readonly schedule: Schedule,
    readonly clock: ModelClock,
    readonly reached: Reached,
  ) {
    process.env.MCP_FEDERATE_HOME = tempDir();
  }

  /** Seats a new client. A window brings its own proxy, and callers share the first one's. */
  async open(seat: number, root: string) {
    const traits = this.schedule.clients[seat]!;
    const proxy = (traits.caller && this.seats[0]?.proxy) || this.#startProxy();
    if (traits.caller && !proxy.httpServer) await proxy.host.listen(0);
    const client = new ModelClient(`client ${this.#clients.length}`, proxy, traits, traits.root && root);
    this.#clients.push((this.seats[seat] = client));
    await this.clock.settle();
    void client.request('tools/list', {});
  }

  /** Proxies that were killed are closed as well, for their file descriptors. */
  async close() {
    for (const client of this.seats) client.leave();
    await Promise.all([...this.#envs.keys()].map((proxy) => proxy.close()));
  }

  /** `variables` gives servers another value, and so another process. */
  reload(proxy: ModelProxy, variables: Record<string, string> = {}) {
    proxy.reload(this.#config(Object.assign(this.#envs.get(proxy)!, variables)));
  }

  processesOf(proxy: ModelProxy, server: string) {
    return this.processes.filter((each) => each.running && each.proxy === proxy && each.server === server);
  }

  fence(ends: (subject: Subject) => unknown, { step = this.step, from = this.clock.now, writer }: Partial<Fence> = {}) {
    for (const subject of this.schedule.subjects.filter(ends)) this.#fences.push({ subject, step, from, writer });
  }

  /** The write changes the data now. */
  land(write: Write, step = this.step) {
    this.fence((subject) => reach(write, subject) === 'everyone', { step });
    this.fence((subject) => reach(write, subject) === 'its caller', { step, writer: write.client });
  }

  async read(client: ModelClient, subject: Subject) {
    const { server, kind, target, args } = subject;
    const at = this.clock.now;
    const fences = this.#fences.filter(
      (each) =>
        each.subject === subject && each.from <= at && (each.writer ?? client).traits.caller === client.traits.caller,
    );
    const read: Read = {
      client,
      subject,
      at,
      fence: Math.max(0, ...fences.map(({ step }) => step)),
      root: client.roots.length - 1,
      env: this.#envs.get(client.proxy)![server]!,
      running: this.processes.filter(({ running }) => running),
    };
    const params = args ? { name: `${server}__${target}`, arguments: args } : { uri: `mcp://${server}/${target}` };
    const follow = kind === 'tools' ? this.#lostState.follow(client, server) : undefined;
    this.#waiting.add(read);
    const reply = await client.request(METHODS[kind], params);
    this.#waiting.delete(read);
    follow?.(reply);
    this.#judge(read, reply);
  }

  async write(client: ModelClient, { server, tool, id }: (typeof CALLS)[0]) {
    const abort = new AbortController();
    const call = this.#calls.push({ abort, refused: this.#lostState.isUntold(client, server) }) - 1;
    const follow = this.#lostState.follow(client, server);
    follow(await client.request('tools/call', { name: `${server}__${tool}`, arguments: { id, call } }, abort.signal));
  }

  /** An answer counts as made when its proxy can read it, since that is when its lifetime begins. */
  answer(request: World['reads'][0]) {
    const { process, id, method, params, audience, step } = request;
    process.proxy.deliver(() => {
      const [subject, sender, hasState] = [subjectOf(request), this.#senderOf(request), process.writers.size > 0];
      const text = `${this.answers.push({ subject, process, sender, audience, step, at: this.clock.now, hasState }) - 1}`;
      const hint = subject.public && this.schedule.era === 'modern' && { cacheScope: 'public', ttlMs: PUBLIC_TTL };
      const link = params.name === 'open' ? [{ type: 'resource_link', uri: 'a://1', name: 'one' }] : [];
      const results: Record<string, object> = {
        'resources/read': textResource(params.uri, text, { ...hint }),
        'tools/call': { content: [...textResult(text).content, ...link] },
        'prompts/get': { messages: [{ role: 'user', content: { type: 'text', text } }] },
      };
      process.answer(id, results[method]!);
    });
  }

  endStep() {
    this.#lostState.endStep();
    this.#checkWaits();
  }

  /** A read may wait long only for a server of its own proxy. */
  #checkWaits() {
    for (const { client, subject, at } of this.#waiting) {
      const { gone, proxy } = client;
      const waited = this.clock.now - Math.max(at, this.clock.evenSince, proxy.awakeSince);
      if (gone || proxy.frozen || waited < PATIENCE) continue;
      const holders = this.reads.filter((held) => subjectOf(held) === subject).map(({ process }) => process.proxy);
      if (!holders.includes(proxy)) this.#fault(`${client.id} waits, and not for its server`);
      else if (holders.some((other) => other !== proxy)) this.reached.count('read beside a stuck one');
    }
  }

  #fault(what: string) {
    this.faults.push(`step ${this.step} (${this.action}): ${what}`);
  }

  #senderOf({ sender }: Received) {
    return this.#clients.find(({ id }) => id === sender)!;
  }

  #config(envs: Record<string, string>) {
    const { era, isolation, stateless, idleStop, clients } = this.schedule;
    const entry = (server: string) => ({
      command: `./${server}`,
      env: { VARIABLE: envs[server] },
      protocol: era,
      isolation,
      ...(stateless && { stateless }),
      ...(idleStop && { idleTimeout: `${IDLE_TIMEOUT}ms` }),
      cache: RULES,
      pingInterval: '24d',
    });
    const callers = clients.flatMap(({ caller }) => (caller ? [[caller, { token: `token-of-${caller}` }]] : []));
    // Each reload differs from the last in something that needs no new process.
    const readOnlyTools = this.action === 'reload' ? [`unlisted ${this.step}`] : [];
    return {
      mcpServers: { m: { ...entry('m'), readOnlyTools, writes: WRITES }, n: { ...entry('n'), readOnlyTools } },
      ...(callers.length > 0 && { clients: Object.fromEntries(callers) }),
      limits: { drain: '0s', sessionIdle: '24d' },
    };
  }

  #startProxy() {
    const envs = { m: 'first', n: 'first' };
    const proxy = new ModelProxy(this.clock, this.#config(envs), (parent, command, env) => {
      const process = new ModelProcess(parent, command.at(-1)!, env.VARIABLE, {
        era: this.schedule.era,
        resources: this.schedule.offers,
        received: (request) =>
          request.writes ? this.#receiveWrite(request) : this.reads.push({ ...request, step: this.step }),
        ended: () => this.#ended(process),
      });
      this.processes.push(process);
      return process.child;
    });
    this.#envs.set(proxy, envs);
    return proxy;
  }

  #receiveWrite(request: Received) {
    const { process, params } = request;
    const client = this.#senderOf(request);
    const { abort, refused } = this.#calls[params.arguments.call]!;
    if (refused) this.#fault(`a write of ${client.id} ran although its state was lost`);
    if (!mayUse(client, process, this.schedule)) this.#fault(`a write of ${client.id} met another's state`);
    if (!process.writers.has(client)) process.writers.set(client, this.step);
    this.calledAt[params.name] = this.step;
    this.writes.push({ ...request, client, abort });
    this.land(this.writes.at(-1)!);
  }

  #ended(process: ModelProcess) {
    const { proxy, server, writers } = process;
    this.reads = this.reads.filter((read) => read.process !== process);
    for (const write of this.writes) {
      if (write.process === process) write.mayLandUntil ??= (proxy.frozenAt ?? this.clock.now) + AFTERMATH;
    }
    if (writers.size === 0) return;
    if (this.schedule.stateless) return this.reached.count('stateless process ended');
    const cause = ['crash', 'reloadEnv', 'restart'].includes(this.action) ? this.action : 'idle';
    for (const client of writers.keys()) this.#lostState.lose(client, server, cause);
  }

  #judge(read: Read, { result }: Reply) {
    if (!result) return;
    const { client, subject } = read;
    const fault = (what: string) =>
      this.#fault(`the answer to ${client.id} for ${subject.server} ${subject.target} ${what}`);
    const hit = result._meta?.['mcp-federate/cache']?.status === 'hit';
    if (result.isError && hit) fault('was a stored error');
    if (result.isError) return;
    const { text } = (result.contents ?? result.content)?.[0] ?? result.messages[0].content;
    const answer = this.answers[text]!;
    for (const faultsOf of [faultsOfFreshness, faultsOfAudience, faultsOfState]) {
      faultsOf(read, answer, this.schedule).forEach(fault);
    }
    this.reached.countAnswer(this, read, answer, hit);
  }
}
