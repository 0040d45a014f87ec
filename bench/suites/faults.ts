import { setTimeout as sleep } from 'node:timers/promises';
import { elapsedMs } from '../client/load.js';
import type { Session } from '../client/session.js';
import { prefixedNames, upstreamStats } from '../client/work.js';
import { until } from '../waiting.js';

export interface Victim {
  name: string;
  /** For an HTTP upstream, which the proxy cannot start itself. */
  restart?: () => Promise<unknown>;
}

const FREEZE_MS = 3000;
const DOWN_MS = 500;

/** Harms upstreams, and keeps the time that each crashed stdio upstream took to serve again. */
export class Faults {
  readonly recoveries: number[] = [];
  /** Every upstream process that was seen. */
  readonly pids = new Set<number>();
  count = 0;

  constructor(
    private readonly client: Session,
    private readonly victims: Victim[],
  ) {}

  /** Kills and freezes in turn; with an odd number of victims, each gets both. */
  async next(): Promise<void> {
    const turn = this.count++;
    const victim = this.victims[turn % this.victims.length]!;
    const pid = await this.serving(victim.name);
    await (turn % 2 === 0 ? this.crash(victim, pid) : this.freeze(pid));
  }

  /** Waits until the upstream answers from a process other than `replaced`. */
  async serving(name: string, replaced?: number): Promise<number> {
    let pid: number | undefined;
    await until(`${name} to serve`, async () => {
      pid = (await upstreamStats(this.client, prefixedNames(name)).catch(() => undefined))?.pid;
      return pid !== undefined && pid !== replaced;
    });
    this.pids.add(pid!);
    return pid!;
  }

  private async crash(victim: Victim, pid: number): Promise<void> {
    process.kill(pid, 'SIGKILL');
    if (victim.restart) await sleep(DOWN_MS).then(victim.restart);
    else this.recoveries.push(await elapsedMs(() => this.serving(victim.name, pid)));
  }

  private async freeze(pid: number): Promise<void> {
    const thaw = (): void => {
      try {
        process.kill(pid, 'SIGCONT');
      } catch {
        // The proxy may have replaced the process meanwhile.
      }
    };
    process.kill(pid, 'SIGSTOP');
    process.once('exit', thaw);
    await sleep(FREEZE_MS);
    process.off('exit', thaw);
    thaw();
  }
}
