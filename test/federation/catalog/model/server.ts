import type { ModelClock } from '../../../model/clock.js';
import { ModelProgram } from '../../../model/program.js';
import type { ModelProxy } from '../../../model/proxy.js';
import { textResult, tool } from '../../../support/index.js';
import { type Change, type Health, ODD, type Place, type Schedule } from './schedules.js';

const [SLOW_MS, LATE_MS] = [4000, 2000];

/** What is installed behind the server's command. Every tool's description is its release's number. */
export interface Release {
  number: number;
  names: string[];
}

export const FIRST: Release = { number: 0, names: ['a', 'b', 'c', 'write'] };

export function upgraded({ number, names }: Release, change: Change): Release {
  if (names.length === 0) return { number: number + 1, names: FIRST.names };
  const kept = change === 'add' ? names : change === 'remove all' ? [] : names.slice(1);
  return { number: number + 1, names: change === 'add' || change === 'rename' ? [...kept, `new${number}`] : kept };
}

interface Options {
  schedule: Schedule;
  clock: ModelClock;
  release: Release;
  health: Health;
  /** The `check` command has no client and no roots. */
  place: Partial<Place>;
  listed(run: Run, names: string[]): void;
}

/** One run of the server. It keeps the release and the health that it started with. */
export class Run extends ModelProgram {
  readonly release: Release;
  readonly health: Health;
  readonly place: Partial<Place>;
  readonly startedAt: number;
  /** When it answered its first message. */
  readyAt: number | undefined;
  written = false;
  #hasLate = false;
  #root: string | undefined;
  readonly #unread: unknown[] = [];

  constructor(
    proxy: ModelProxy,
    private readonly options: Options,
  ) {
    super(proxy, options.schedule.era, { tools: { listChanged: true } });
    ({ release: this.release, health: this.health, place: this.place } = options);
    this.startedAt = options.clock.now;
    if (this.health === 'slow') this.#after(SLOW_MS, () => this.#getReady());
    else if (this.health !== 'hanging') this.#getReady();
  }

  get names() {
    const { dependsOn } = this.options.schedule;
    const isOdd = dependsOn === 'roots' ? this.#root === rootOf(ODD) : dependsOn && this.place[dependsOn] === ODD;
    const { names } = this.release;
    return names.length === 0 ? [] : [...names, ...(isOdd ? ['odd'] : []), ...(this.#hasLate ? ['late'] : [])];
  }

  protected override receive(message: any) {
    const { id, method, params, result } = message;
    if (this.health === 'failing') return this.crash();
    if (this.readyAt === undefined) return this.#unread.push(message);
    if (result?.roots) return void (this.#root = result.roots[0].uri);
    if (method === 'notifications/initialized' && this.options.schedule.dependsOn === 'roots') {
      return this.place.roots !== undefined && this.send({ id: 'roots', method: 'roots/list' });
    }
    if (method === 'tools/list') return this.health !== 'hanging on lists' && this.#list(id);
    if (method !== 'tools/call') return super.receive(message);
    // The proxy takes a call to a tool that is not listed for a write.
    this.written ||= params.name === 'write' || !this.names.includes(params.name);
    return this.answer(id, textResult(this.names.includes(params.name) ? 'done' : 'unknown'));
  }

  #list(id: number) {
    const description = String(this.release.number);
    const tools = this.names.map((name) =>
      tool(name, { description, annotations: { readOnlyHint: name !== 'write' } }),
    );
    this.options.listed(this, this.names);
    this.answer(id, { tools });
  }

  #getReady() {
    this.readyAt = this.options.clock.now;
    for (const message of this.#unread.splice(0)) this.receive(message);
    if (!this.options.schedule.late) return;
    this.#after(LATE_MS, () => {
      this.#hasLate = true;
      this.listChanged('tools');
    });
  }

  #after(ms: number, work: () => void) {
    this.options.clock.timersFor(this.proxy).setTimeout(() => this.running && work(), ms);
  }
}

export const rootOf = (roots: number) => `file:///project-${roots}`;
