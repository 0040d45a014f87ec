// Ends process trees on Windows, which has neither groups nor signals.
import { type ChildProcess, execFile, spawnSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { attempt } from '../system-errors.js';
import { SYSTEM_PROGRAM_OPTIONS, systemProgram } from './programs.js';

/** Children that are due within this time share one run of taskkill, which is slow to start. */
const GATHER_MS = 20;
const OPTIONS = { ...SYSTEM_PROGRAM_OPTIONS, timeout: 800 };

let gathering: { children: ChildProcess[]; killed: Promise<void> } | undefined;

export const isAlive = (child: ChildProcess): boolean => child.exitCode === null && child.signalCode === null;

/** Only living children are named: the id of one that has ended may be another program's by now. */
function argumentsFor(children: ChildProcess[]): string[] | undefined {
  const pids = children.filter(isAlive).flatMap(({ pid }) => ['/PID', String(pid)]);
  return pids.length > 0 ? ['/T', '/F', ...pids] : undefined;
}

/** If taskkill fails or takes too long, the child itself is still ended. */
export async function killTree(child: ChildProcess): Promise<void> {
  if (!isAlive(child)) return;
  gathering ??= { children: [], killed: sleep(GATHER_MS).then(killGathered) };
  gathering.children.push(child);
  await gathering.killed;
  child.kill();
}

function killGathered(): Promise<void> {
  const args = argumentsFor(gathering?.children ?? []);
  gathering = undefined;
  return new Promise((done) => {
    if (!args || !attempt(() => execFile(systemProgram('taskkill'), args, OPTIONS, () => done()))) done();
  });
}

/** For a process that is exiting. */
export function killTreesNow(children: ChildProcess[]): void {
  const args = argumentsFor(children);
  if (args) spawnSync(systemProgram('taskkill'), args, { ...OPTIONS, stdio: 'ignore' });
  for (const child of children) child.kill();
}
