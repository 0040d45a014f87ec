// Files that only their user can read.
import { spawnSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { resolve } from 'node:path';
import { isExposed } from './profile.js';
import { SYSTEM_PROGRAM_OPTIONS, systemProgram } from './programs.js';

const ICACLS_MS = 20_000;

/** Makes the missing folders on the way too. One that exists keeps its permissions. */
export function makePrivateFolder(path: string): void {
  const first = mkdirSync(path, { recursive: true, mode: 0o700 });
  // Node reports the folder in Windows' long form.
  if (first) shield(first.replace(/^\\\\\?\\(?=[a-z]:)/i, ''), '(OI)(CI)F');
}

/** Makes an empty file, and fails if there is one. */
export function makePrivateFile(path: string): void {
  writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
  shield(path, 'F');
}

/** `path` is new. If it cannot be made private it is deleted, or the next attempt would take it as it is. */
function shield(path: string, rights: string): void {
  if (!isExposed(path)) return;
  const user = [process.env.USERDOMAIN, userInfo().username].filter(Boolean).join('\\');
  const args = [resolve(path), '/inheritance:r', '/grant:r', `${user}:${rights}`];
  const { status, error } = spawnSync(systemProgram('icacls'), args, {
    ...SYSTEM_PROGRAM_OPTIONS,
    stdio: 'ignore',
    timeout: ICACLS_MS,
  });
  if (status === 0) return;
  rmSync(path, { recursive: true, force: true });
  const cause = error?.message ?? `icacls exited with code ${status}`;
  throw new Error(`${path} could not be made private (${cause}). Choose a place in your profile`);
}
