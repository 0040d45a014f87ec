import type { ChildProcess } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { requireDescriptors } from '../descriptors.js';
import { sendSignal } from '../processes.js';
import { within } from '../waiting.js';
import { WINDOWS } from './platform.js';
import { isAlive, killTree, killTreesNow } from './taskkill.js';

// Clients give the proxy 2 s after closing its stdin, and both steps must fit in that.
const EXIT_GRACE_MS = 600;
const TERM_GRACE_MS = 900;
/** What a server gets before each of the two signals while nobody waits for it. It may be saving its work. */
const UNHURRIED_MS = 15_000;
// Both ends of three pipes and of the one that reports a failed start, and a few modules being read.
const DESCRIPTORS_FOR_PS = 16;

/** A child leads its own process group, except on Windows, which has none. */
export const OWN_GROUP = !WINDOWS;

const running = new Set<ProcessTree>();

/** A child and all that it starts, which may sit behind `sh` or `npx`, ignore signals or leave the group. */
export class ProcessTree {
  static readonly #killAll = (): void => {
    if (OWN_GROUP) for (const tree of running) tree.#signal('SIGKILL');
    else killTreesNow([...running].map((tree) => tree.child));
  };

  readonly #exited: Promise<unknown>;
  #descendants: number[] = [];

  constructor(
    private readonly child: ChildProcess,
    private readonly pid: number,
  ) {
    this.#exited = new Promise((resolve) => child.once('exit', resolve));
    if (running.size === 0) process.on('exit', ProcessTree.#killAll);
    running.add(this);
  }

  /** Closes stdin, then sends SIGTERM, then SIGKILL, each only if needed. Until `hurried`, the steps are far apart. */
  async end(hurried?: Promise<void>): Promise<void> {
    const patience = (): unknown => hurried && within(UNHURRIED_MS, Promise.race([this.#exited, hurried]));
    // Descendants are traced through their parents, so they must be found before any of those exits.
    if (OWN_GROUP && isAlive(this.child)) this.#descendants = await descendants(this.pid);
    this.child.stdin?.end();
    await patience();
    await within(EXIT_GRACE_MS, this.#exited);
    if (OWN_GROUP && this.#signal('SIGTERM')) {
      await patience();
      for (let waited = 0; waited < TERM_GRACE_MS && this.#signal(0); waited += 20) await sleep(20);
    }
    if (OWN_GROUP) this.#signal('SIGKILL');
    else await killTree(this.child);
    running.delete(this);
    if (running.size === 0) process.off('exit', ProcessTree.#killAll);
    await within(EXIT_GRACE_MS, this.#exited);
  }

  /** Returns whether any process was left to receive it. */
  #signal(signal: NodeJS.Signals | 0): boolean {
    return [-this.pid, ...this.#descendants].filter((pid) => sendSignal(pid, signal)).length > 0;
  }
}

async function descendants(pid: number): Promise<number[]> {
  try {
    // Node remembers an import that failed, and pidtree leaves the error of a `ps` without pipes uncaught.
    requireDescriptors(DESCRIPTORS_FOR_PS);
    const { default: pidtree } = await import('pidtree');
    requireDescriptors(DESCRIPTORS_FOR_PS);
    return await pidtree(pid);
  } catch {
    // Without a process list, the group still covers all but those that left it.
    return [];
  }
}
