import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { ModelClock } from '../../../model/clock.js';
import { ModelProxy } from '../../../model/proxy.js';
import { tempDir } from '../../../support/index.js';
import { Oracle } from './oracle.js';
import type { Health, Place, Schedule, Step } from './schedules.js';
import { FIRST, Run, upgraded } from './server.js';
import { type Around, Window } from './window.js';

const TICK_MS = 250;
const DAY_MS = 25 * 3600_000;

/** The server, the windows and the commands of one schedule, on one local store. */
export class World implements Around {
  readonly oracle: Oracle;
  /** Counts the lists that the server has given. */
  lists = 0;
  wasAlwaysWell = true;
  readonly #faults: string[] = [];
  readonly #root = tempDir();
  readonly #seats: (Window | undefined)[] = [];
  /** The commands under way, and whether each has its answer. */
  readonly #checks = new Map<ModelProxy, boolean>();
  /** The folders where the server has failed since it last listed. */
  readonly #stalled = new Set<number | 'everywhere'>();
  #release = FIRST;
  #health: Health = 'well';
  #step = 0;

  constructor(
    readonly schedule: Schedule,
    readonly clock: ModelClock,
    readonly reach: (situation: string) => void,
  ) {
    process.env.MCP_FEDERATE_HOME = join(this.#root, 'home');
    this.oracle = new Oracle(schedule, clock);
  }

  /** Returns the faults. */
  async play() {
    for (const step of this.schedule.steps) {
      await this.#take(step);
      await this.clock.settle();
      await this.#tick();
      if (this.#faults.length > 0) break;
      this.#step++;
    }
    const faults = [...this.#faults];
    await Promise.all([...this.#seats, ...this.#checks.keys()].map(async (each) => each?.close()));
    return faults;
  }

  fault(what: string) {
    this.#faults.push(`step ${this.#step}: ${what}`);
  }

  stall(where: number | 'everywhere') {
    this.#stalled.add(where);
  }

  isStalled({ folder }: Place) {
    return this.#stalled.has('everywhere') || this.#stalled.has(folder);
  }

  startProxy(place: Partial<Place>, started?: (run: Run) => void, limits = {}) {
    const { schedule, clock } = this;
    const folder = join(this.#root, String(place.folder));
    mkdirSync(folder, { recursive: true });
    const idle = schedule.idleStop && { idleTimeout: '10s' };
    const s = { command: join(this.#root, 'server'), protocol: schedule.era, pingInterval: '24d', ...idle };
    const listed = (run: Run, names: string[]) => {
      this.lists++;
      this.#stalled.clear();
      this.oracle.listed(run, names);
    };
    const spawn = (proxy: ModelProxy) => {
      const run = new Run(proxy, { schedule, clock, place, listed, release: this.#release, health: this.#health });
      if (run.health === 'failing') this.stall(place.folder!);
      started?.(run);
      return run.child;
    };
    return new ModelProxy(clock, { mcpServers: { s }, limits: { drain: '0s', ...limits } }, spawn, folder);
  }

  async #take(step: Step) {
    const window = 'seat' in step ? this.#seats[step.seat] : undefined;
    switch (step.do) {
      case 'open': {
        await window?.close();
        const place = { ...step.place, ...(this.schedule.dependsOn !== 'roots' && { roots: 0 }) };
        return void (this.#seats[step.seat] = new Window(this, place, step.follows)).open();
      }
      case 'close':
        this.#seats[step.seat] = undefined;
        return window?.close();
      case 'list':
        return void window?.list();
      case 'read':
        return void window?.call();
      case 'write':
        return void window?.call('write');
      case 'call late':
        return void window?.call('late');
      case 'check': {
        const proxy = this.startProxy({ folder: step.folder }, undefined, { startupWait: '67s' });
        this.#checks.set(proxy, false);
        return void proxy.check().then(() => this.#checks.set(proxy, true));
      }
      case 'upgrade':
        return void (this.#release = upgraded(this.#release, step.change));
      case 'become':
        this.wasAlwaysWell &&= step.health === 'well' || step.health === 'slow';
        return void (this.#health = step.health);
      case 'wait':
        return this.#pass(step.ms);
      case 'next day':
        await this.#pass(7000);
        return this.clock.leap(DAY_MS);
    }
  }

  async #pass(ms: number) {
    for (const end = this.clock.now + ms; this.clock.now < end; await this.#tick()) await this.clock.pass(TICK_MS);
  }

  async #tick() {
    this.oracle.tick();
    for (const window of this.#seats) window?.tick();
    for (const [proxy, isDone] of this.#checks) {
      if (!isDone) continue;
      this.#checks.delete(proxy);
      this.reach('check');
      await proxy.close();
    }
  }
}
