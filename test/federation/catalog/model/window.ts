import { ModelClient } from '../../../model/client.js';
import type { ModelClock } from '../../../model/clock.js';
import type { ModelProxy } from '../../../model/proxy.js';
import type { Oracle, Tool } from './oracle.js';
import type { Place, Schedule } from './schedules.js';
import { rootOf, type Run } from './server.js';

/** A start so soon after a request is that request's. */
const ASKED_MS = 300;
/** Without events of the file system, a proxy looks for other processes' changes every 5 s. */
const ANNOUNCED_MS = 7500;
const AT_ONCE_MS = 1000;
const FIRST_LIST_WAIT_MS = 25_000;
const TRIES = 4;

/** What a window needs of the world around it. */
export interface Around {
  readonly schedule: Schedule;
  readonly clock: ModelClock;
  readonly oracle: Oracle;
  readonly lists: number;
  readonly wasAlwaysWell: boolean;
  startProxy(place: Place, started: (run: Run) => void): ModelProxy;
  isStalled(place: Place): boolean;
  stall(where: 'everywhere'): void;
  reach(situation: string): void;
  fault(what: string): void;
}

/** A client with a proxy of its own. It checks all that it is shown. */
export class Window {
  readonly proxy: ModelProxy;
  readonly #client: ModelClient;
  readonly #runs: Run[] = [];
  #shown: Tool[] | undefined;
  #askedAt: number;
  #pending = 0;
  #unasked = 0;

  constructor(
    private readonly world: Around,
    private readonly place: Place,
    private readonly follows: boolean,
  ) {
    const { clientEra: era, dependsOn } = world.schedule;
    const traits = { era, name: `client ${place.client}`, flavour: 'plain' };
    this.#askedAt = world.clock.now;
    this.proxy = world.startProxy(place, (run) => this.#started(run));
    this.#client = new ModelClient('client', this.proxy, traits, dependsOn === 'roots' ? rootOf(place.roots) : '');
    this.#client.onNotification = (method) => {
      if (follows && method === 'notifications/tools/list_changed') void this.list();
    };
  }

  async open() {
    const { world, place } = this;
    const [openedAt, isStalled, lists] = [world.clock.now, world.isStalled(place), world.lists];
    await this.#client.ready;
    if (this.follows && world.schedule.clientEra === 'modern') {
      void this.#client.request('subscriptions/listen', { notifications: { toolsListChanged: true } });
    }
    await this.list();
    const waited = world.clock.now - openedAt;
    if (world.lists !== lists) return;
    if (isStalled && this.#runs[0]?.health.startsWith('hanging')) world.reach('no second wait');
    if (isStalled && waited > AT_ONCE_MS) world.fault(`a second window waited, for ${waited} ms`);
    if (waited >= FIRST_LIST_WAIT_MS) world.stall('everywhere');
  }

  async list() {
    const { world } = this;
    const [at, running] = [world.clock.now, this.#runs.filter((run) => run.running)];
    const before = this.#runs.length;
    const { result } = await this.#request('tools/list', {});
    const tools: Tool[] = result.tools
      .filter(({ name }: any) => name.startsWith('s__'))
      .map(({ name, description }: any) => ({ name: name.slice(3), release: Number(description) }));
    this.#judge(tools, at, [...running, ...this.#runs.slice(before)]);
    this.#shown = tools;
  }

  /** Calls a tool that it has been shown. Without a `name`, that is the last one that reads and does not come late. */
  async call(name = this.#shown?.findLast((tool) => !['write', 'late'].includes(tool.name))?.name) {
    const { world } = this;
    const tool = this.#shown?.find((each) => each.name === name);
    if (!tool) return;
    const wasAsleep = !this.#runs.at(-1)?.running;
    const reply = JSON.stringify(await this.#request('tools/call', { name: `s__${name}`, arguments: {} }));
    const run = this.#runs.at(-1);
    if (name !== 'late' || !wasAsleep || run?.release.number !== tool.release || !world.wasAlwaysWell) return;
    // A list that was borrowed from a place with fewer tools is not shorter without its late one.
    if (run.names.includes('odd') && !this.#shown!.some((each) => each.name === 'odd')) return;
    if (reply.includes('"done"')) world.reach('call waited for a late tool');
    else if (!reply.includes('earlier calls')) world.fault(`a call to a saved late tool got ${reply}`);
  }

  /** Time has passed. */
  tick() {
    const { oracle, clock } = this.world;
    if (!this.follows || this.#runs.length > 0 || this.#pending > 0) return;
    if (clock.now - clock.evenSince < ANNOUNCED_MS) return;
    const newest = oracle.newest(this.place, clock.now - ANNOUNCED_MS);
    if (this.#shown?.some(({ release }) => release < newest)) this.world.fault(`release ${newest} was not announced`);
  }

  close() {
    this.#client.leave();
    return this.proxy.close();
  }

  async #request(method: string, params: object) {
    this.#askedAt = this.world.clock.now;
    this.#pending++;
    const reply = await this.#client.request(method, params);
    this.#pending--;
    return reply;
  }

  #started(run: Run) {
    const { world } = this;
    const last = this.#runs.slice(-TRIES);
    this.#runs.push(run);
    if (this.#pending > 0 || world.clock.now - this.#askedAt <= ASKED_MS) return;
    const failed = ({ health }: Run) => health === 'failing' || health === 'hanging';
    if (last.length === TRIES && last.every(failed)) world.fault('a program that fails is started again and again');
    else if (last.length > 0 && failed(last.at(-1)!)) world.reach('tried again');
    else if (++this.#unasked > 1) world.fault('a second start that nobody asked for');
    else world.reach('unasked start');
  }

  /** `own` are the window's runs meanwhile. What they offer is true for it, whatever has been installed since. */
  #judge(tools: Tool[], at: number, own: Run[]) {
    const { world, place } = this;
    const { oracle } = world;
    const newest = oracle.newest(place, at);
    const isOwn = (release: number) => own.some((run) => run.release.number === release);
    const outdated = tools.find(({ release }) => release < newest && !isOwn(release));
    if (outdated) world.fault(`${JSON.stringify(outdated)} was shown after release ${newest} had been seen`);
    if (tools.length === 0) {
      if (own.some(({ names }) => names.length === 0)) world.reach('empty list');
      else if (world.wasAlwaysWell) world.fault('no tools were shown');
      return;
    }
    const { release } = tools[0]!;
    const hasLate = (list: Tool[] = []) => list.some((tool) => tool.name === 'late' && tool.release === release);
    if (tools.some((tool) => tool.release !== release)) return world.reach('saved tools beside a shorter list');
    if (!isOwn(release) && oracle.knowsLate(place, release, at)) {
      if (hasLate(tools)) world.reach('saved late tool');
      else world.fault('a saved list lacks its late tool');
    }
    if (this.#runs.length === 0) this.#judgeSaved(release, at);
    else if (!this.#shown && oracle.hasDiffered(at)) world.reach('started since lists have differed');
  }

  #judgeSaved(release: number, at: number) {
    const { world, place } = this;
    const { oracle, schedule } = world;
    if (release > 0) world.reach(oracle.wasShorter(release) ? 'saved shorter list' : 'saved upgrade');
    if (this.#shown?.some((tool) => tool.release < release)) world.reach('open window caught up');
    if (oracle.hasListedFor(place)) return world.reach(`saved by ${schedule.dependsOn ?? 'nothing'}`);
    const reason = oracle.whyNotLent(place, release, at);
    if (reason) world.fault(`a list was borrowed although ${reason}`);
    else world.reach('borrowed');
  }
}
