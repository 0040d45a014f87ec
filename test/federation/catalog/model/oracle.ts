// What the design promises about lists, judged only by what servers have said and what clients were shown.
import type { ModelClock } from '../../../model/clock.js';
import { ODD, type Place, type Schedule } from './schedules.js';
import type { Run } from './server.js';

/** A shorter list counts once it has held for 5 s. The rest is for fetching and saving it. */
const HELD_MS = 5750;
const SAVING_MS = 50;

export interface Tool {
  name: string;
  release: number;
}

/** A list that a run gave before its first write. */
interface Sighting {
  run: Run;
  names: string[];
  at: number;
  isShorter: boolean;
  /** From when the promise holds for it. */
  countsFrom?: number;
}

export const samePlace = (a: Partial<Place>, b: Partial<Place>) =>
  a.folder === b.folder && a.client === b.client && a.roots === b.roots;

export class Oracle {
  readonly #sightings: Sighting[] = [];
  readonly #latest = new Map<Run, Sighting>();

  constructor(
    private readonly schedule: Schedule,
    private readonly clock: ModelClock,
  ) {}

  listed(run: Run, names: string[]) {
    if (this.#latest.get(run)?.names.join() === names.join()) return;
    if (run.written) return void this.#latest.delete(run);
    const at = this.clock.now;
    const isShorter = this.#sightings.some((each) => each.names.length > names.length);
    const sighting = { run, names, at, isShorter, countsFrom: isShorter ? undefined : at + SAVING_MS };
    this.#sightings.push(sighting);
    this.#latest.set(run, sighting);
  }

  /** Time has passed. */
  tick() {
    const { now, evenSince } = this.clock;
    for (const [run, sighting] of this.#latest) {
      if (run.running && now >= Math.max(run.readyAt!, evenSince) + HELD_MS) sighting.countsFrom ??= now;
    }
  }

  /** The latest release that had been seen for `place` by the time `at`. */
  newest(place: Place, at: number) {
    return Math.max(0, ...this.#known(place, at).map(({ run }) => run.release.number));
  }

  wasShorter(release: number) {
    return this.#sightings.some(({ run, isShorter }) => isShorter && run.release.number === release);
  }

  knowsLate(place: Place, release: number, at: number) {
    return this.#known(place, at).some(({ run, names }) => run.release.number === release && names.includes('late'));
  }

  hasListedFor(place: Place) {
    return this.#sightings.some(({ run }) => samePlace(run.place, place));
  }

  /** Why a list of `release` may not be lent to `place`, if there is a reason. */
  whyNotLent(place: Place, release: number, at: number) {
    const runs = this.#sightings.filter(({ run }) => run.release.number === release).map(({ run }) => run);
    if (this.schedule.dependsOn === 'roots') return 'it asks for roots';
    if (this.hasDiffered(at)) return 'its lists have differed';
    for (const field of ['folder', 'client'] as const) {
      const values = new Set(runs.map((run) => run.place[field]));
      if (!values.has(place[field]) && values.size < 2) return `only one ${field} has had it`;
    }
    return undefined;
  }

  /** Two lists prove to differ, and not to follow an upgrade, once the first is seen again after the second. */
  hasDiffered(at: number) {
    const { dependsOn, late } = this.schedule;
    const whole = this.#sightings.filter(({ names }) => !late || names.includes('late'));
    const isOdd = ({ run }: Sighting) => !!dependsOn && run.place[dependsOn] === ODD;
    return whole.slice(2).some((third, index) => {
      const [first, second] = [whole[index]!, whole[index + 1]!];
      const follows = (a: Sighting, b: Sighting) =>
        a.countsFrom! <= b.run.startedAt && a.run.release === b.run.release && a.names.length > 0;
      const isBack = samePlace(first.run.place, third.run.place) && isOdd(first) !== isOdd(second);
      return isBack && follows(first, second) && follows(second, third) && third.countsFrom! <= at;
    });
  }

  /** Where lists go by place, what is seen in one place proves nothing about another. */
  #known(place: Place, at: number) {
    const tells = (run: Run) => !this.schedule.dependsOn || samePlace(run.place, place);
    return this.#sightings.filter(({ run, countsFrom = Infinity }) => countsFrom <= at && tells(run));
  }
}
