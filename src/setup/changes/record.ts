// Each run of `setup` has a folder MCP_FEDERATE_HOME/setup/NUMBER/, which only the user can read. It holds
//   N-NAME       a plain copy of a file as it was before step N
//   record.json  { "version": 1, "steps": [RecordedStep, …] }, in the order of applying
// The record holds no removed value: replaying a step's edits on its copy gives those, with their comments.
// A folder without a record holds copies that an undo kept. One named *.tmp is being made or deleted.
import { existsSync, mkdirSync, readdirSync, rmdirSync, rmSync, statSync, unlinkSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import * as z from 'zod';
import { digest } from '../../base/digest.js';
import { homeFolder } from '../../base/home.js';
import { isRunning } from '../../base/processes.js';
import { attempt, codeOf } from '../../base/system-errors.js';
import { moveFolder } from '../../base/system/files.js';
import { makePrivateFolder } from '../../base/system/private-files.js';
import { ConfigError } from '../../config/errors.js';
import type { PreparedStep } from './prepare.js';
import {
  causeOf,
  missingFolders,
  readBytes,
  removeTemporaries,
  syncFolder,
  writeAtomically,
  writeNew,
} from './write.js';

const VERSION = 1;
const RECORD = 'record.json';
/** A lock is held for moments, so an older one is of a killed process whose id has been given to another. */
const LOCK_LIFE_MS = 10 * 60_000;

const path = z.array(z.union([z.string(), z.number()])).readonly();
const recordedStep = z.object({
  client: z.string(),
  file: z.string(),
  edits: z.array(
    z.union([
      z.object({ op: z.literal('insert'), path, value: z.unknown(), after: z.string().optional() }),
      z.object({ op: z.literal('append'), path, value: z.unknown(), after: z.unknown().optional() }),
      z.object({ op: z.literal('remove'), path }),
    ]),
  ),
  /** The name of the copy. Absent if the step creates the file. */
  backup: z.string().optional(),
  /** The folders that it creates, innermost first. */
  folders: z.array(z.string()),
  /** The SHA-256 of the bytes that it writes, in base64url. */
  written: z.string(),
  /**
   * `begun` is set before the write, so the file may or may not have it.
   * `shared` is undone, but for what later steps of other clients still use: an entry, a parent or the file.
   */
  state: z.enum(['planned', 'begun', 'shared', 'undone']),
  /** Something could not be put back, so the copies outlast the record. */
  keepBackup: z.boolean().optional(),
});
const record = z.object({ version: z.literal(VERSION), steps: z.array(recordedStep) });

export type RecordedStep = z.infer<typeof recordedStep>;

export const digestOf = (bytes: Buffer): string => digest(bytes.toString());

const setupFolder = (): string => resolve(homeFolder(), 'setup');

/** Also true for what a killed `setup` has left of one. */
export const hasRecords = (): boolean => existsSync(setupFolder());

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return [];
    throw new ConfigError(`${folder} cannot be read: ${causeOf(error)}.`);
  }
}

const runNumbers = (): number[] =>
  namesIn(setupFolder())
    .filter((name) => /^\d+$/.test(name))
    .map(Number)
    .sort((a, b) => a - b);

const encode = (steps: RecordedStep[]): Buffer =>
  Buffer.from(`${JSON.stringify({ version: VERSION, steps }, null, 2)}\n`);

/** One run of `setup`, as it is recorded. */
export class Run {
  readonly folder: string;
  readonly steps: RecordedStep[];

  private constructor(folder: string, steps: RecordedStep[]) {
    this.folder = folder;
    this.steps = steps;
  }

  /** Oldest first. */
  static all(): Run[] {
    return runNumbers().flatMap((number) => {
      const folder = join(setupFolder(), String(number));
      const bytes = readBytes(join(folder, RECORD));
      return bytes ? [new Run(folder, decode(join(folder, RECORD), bytes))] : [];
    });
  }

  /** The record and its copies appear together or not at all. */
  static create(prepared: PreparedStep[]): Run {
    const folder = join(setupFolder(), String((runNumbers().at(-1) ?? 0) + 1));
    const temporary = `${folder}.tmp`;
    try {
      mkdirSync(temporary, { mode: 0o700 });
      const steps = prepared.map(({ client, file, edits, before, after }, index): RecordedStep => {
        const backup = before && `${index + 1}-${basename(file)}`;
        if (backup) writeNew(join(temporary, backup), before);
        const state = index === 0 ? 'begun' : 'planned';
        return {
          client,
          file: resolve(file),
          edits,
          backup,
          folders: missingFolders(resolve(file)),
          written: digestOf(after),
          state,
        };
      });
      writeNew(join(temporary, RECORD), encode(steps));
      syncFolder(temporary);
      moveFolder(temporary, folder);
      syncFolder(setupFolder());
      return new Run(folder, steps);
    } catch (error) {
      attempt(() => rmSync(temporary, { recursive: true, force: true }));
      throw new ConfigError(`No backup can be made in ${setupFolder()}: ${causeOf(error)}. Nothing was changed.`);
    }
  }

  backupOf({ backup }: RecordedStep): string | undefined {
    return backup && join(this.folder, backup);
  }

  /** The file as it was before the step. */
  bytesBefore(step: RecordedStep): Buffer | undefined {
    const backup = this.backupOf(step);
    const bytes = backup === undefined ? undefined : readBytes(backup);
    if (backup && !bytes) throw new ConfigError(`${step.file} cannot be put back: its backup ${backup} is missing.`);
    return bytes;
  }

  save(): void {
    const file = join(this.folder, RECORD);
    writeAtomically(file, encode(this.steps), readBytes(file));
  }

  /** Deletes the record once no file has anything of the run. */
  removeIfUndone(): void {
    if (this.steps.some(({ state }) => state === 'begun' || state === 'shared')) return;
    if (this.steps.some(({ keepBackup }) => keepBackup)) return unlinkSync(join(this.folder, RECORD));
    moveFolder(this.folder, `${this.folder}.tmp`);
    rmSync(`${this.folder}.tmp`, { recursive: true });
  }
}

function decode(file: string, bytes: Buffer): RecordedStep[] {
  let value: { version?: unknown } | undefined;
  attempt(() => (value = JSON.parse(bytes.toString()) as typeof value));
  const { data } = record.safeParse(value);
  if (data) return data.steps;
  if (Number(value?.version) > VERSION) {
    throw new ConfigError(`${file} was written by a newer mcp-federate. Upgrade it.`);
  }
  throw new ConfigError(`${file} is damaged. Put your files back from the copies beside it, and delete it.`);
}

/** Deletes the temporary files that a killed `setup` or undo left beside the files that it was writing. */
export function removeLeftovers(): void {
  for (const { folder, steps } of Run.all()) {
    for (const file of [join(folder, RECORD), ...steps.map((step) => step.file)]) removeTemporaries(file);
  }
}

/**
 * Runs `work` while no other process does, after deleting what killed ones left.
 * Each process has its own lock file, so that one of a killed process holds nobody up and needs no taking over.
 */
export function exclusively<T>(work: () => T): T {
  const folder = setupFolder();
  const own = join(folder, `${process.pid}.lock`);
  try {
    makePrivateFolder(folder);
    writeFileSync(own, '', { mode: 0o600 });
  } catch (error) {
    attempt(() => unlinkSync(own));
    throw new ConfigError(`${folder} cannot be written: ${causeOf(error)}. Nothing was changed.`);
  }
  try {
    const others = namesIn(folder)
      .map((name) => join(folder, name))
      .filter((file) => file !== own);
    const holder = others.find(isHeld);
    if (holder) {
      throw new ConfigError(
        `Another setup is changing files (process ${parseInt(basename(holder))}). Wait for it to end.`,
      );
    }
    for (const file of others) if (/\.(lock|tmp)$/.test(file)) rmSync(file, { recursive: true, force: true });
    removeLeftovers();
    for (const run of Run.all()) run.removeIfUndone();
    return work();
  } finally {
    attempt(() => unlinkSync(own));
    attempt(() => rmdirSync(folder));
  }
}

function isHeld(file: string): boolean {
  if (!file.endsWith('.lock') || !isRunning(parseInt(basename(file)))) return false;
  return Date.now() - (statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0) < LOCK_LIFE_MS;
}
