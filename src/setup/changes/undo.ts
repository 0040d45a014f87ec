import { rmdirSync, unlinkSync } from 'node:fs';
import { attempt } from '../../base/system-errors.js';
import { ConfigError } from '../../config/errors.js';
import { invert } from './invert.js';
import { digestOf, exclusively, hasRecords, type RecordedStep, Run } from './record.js';
import { assertUnchanged, assertWritable, isSameBytes, readBytes, targetOf, writeAtomically } from './write.js';

export interface UndoPlan {
  /** `exact` is false if the file has changed since `setup`, and keeps those changes. */
  files: { client: string; file: string; exact: boolean }[];
  notes: string[];
  /** All, if undefined. */
  clients?: string[];
}

/** What undoing one step does to its file, where undefined stands for no file. */
interface Reversal {
  run: Run;
  step: RecordedStep;
  from: Buffer | undefined;
  to: Buffer | undefined;
  exact: boolean;
  notes: string[];
  keepBackup: boolean;
  state: 'shared' | 'undone';
}

/** Writes nothing. Throws if a file cannot be put back, such as one that no longer parses. */
export function planUndo(clients?: string[]): UndoPlan {
  const named = clients?.length ? clients : undefined;
  return { ...summarise(reversalsOf(Run.all(), named)), clients: named };
}

/** A running client may rewrite its file after the plan, so the edits are worked out again. They must come to the same. */
export async function undo(plan: UndoPlan): Promise<void> {
  if (!hasRecords()) return;
  exclusively(() => {
    const runs = Run.all();
    const reversals = reversalsOf(runs, plan.clients);
    const { files } = summarise(reversals);
    const isPlanned = ({ client, file }: UndoPlan['files'][number]): boolean =>
      plan.files.some((planned) => planned.client === client && planned.file === file);
    const changed =
      files.find((file) => !isPlanned(file))?.file ??
      reversals.find((reversal) => reversal.notes.some((note) => !plan.notes.includes(note)))?.step.file;
    if (changed) throw new ConfigError(`${changed} has changed since it was read. Run the command again.`);
    for (const reversal of reversals) {
      write(reversal);
      reversal.run.save();
    }
    for (const run of runs) run.removeIfUndone();
  });
}

/** Undoes a run that failed, and returns the notes. The files come before the record, for which a full disk may have no room. */
export function takeBack(run: Run): string[] {
  const reversals = reversalsOf([run], undefined);
  try {
    for (const step of run.steps) if (step.state === 'planned') removeFolders(step);
    for (const reversal of reversals) {
      write(reversal);
      attempt(() => run.save());
    }
  } finally {
    run.removeIfUndone();
  }
  return summarise(reversals).notes;
}

function reversalsOf(runs: Run[], clients: string[] | undefined): Reversal[] {
  const contents = new Map<string, Buffer | undefined>();
  /** The files that have a later step which stays. */
  const inUse = new Set<string>();
  const reversals: Reversal[] = [];
  for (const { run, step } of runs.flatMap((run) => run.steps.map((step) => ({ run, step }))).reverse()) {
    const { file, state, client } = step;
    const isNamed = clients?.includes(client) ?? true;
    if (state === 'begun' && !isNamed) inUse.add(file);
    const isDue = state === 'begun' ? isNamed : state === 'shared' && (contents.has(file) || !inUse.has(file));
    if (!isDue) continue;

    const from = contents.has(file) ? contents.get(file) : readBytes(file);
    const before = run.bytesBefore(step);
    const isAsWritten = state === 'begun' && !inUse.has(file) && from !== undefined && digestOf(from) === step.written;
    const exact = isAsWritten || isSameBytes(from, before);
    const {
      bytes: to,
      notes,
      keepBackup,
    } = exact
      ? { bytes: before, notes: [], keepBackup: false }
      : invert(step, { before, now: from, backup: run.backupOf(step), inUse: inUse.has(file) });
    if (!isSameBytes(from, to)) assertWritable(file);
    contents.set(file, to);
    reversals.push({ run, step, from, to, exact, notes, keepBackup, state: inUse.has(file) ? 'shared' : 'undone' });
  }
  return reversals;
}

function summarise(reversals: Reversal[]): UndoPlan {
  const files = new Map<string, UndoPlan['files'][number]>();
  for (const { step, exact, state } of reversals) {
    const { client, file } = step;
    // A step that an earlier undo left shared is no news, unless a kill has left nothing else to do.
    if (step.state === 'shared' && (state === 'shared' || [...files.values()].some((other) => other.file === file))) {
      continue;
    }
    const key = `${client}\n${file}`;
    files.set(key, { client, file, exact: exact && (files.get(key)?.exact ?? true) });
  }
  return { files: [...files.values()], notes: [...new Set(reversals.flatMap(({ notes }) => notes))] };
}

function write({ step, from, to, keepBackup, state }: Reversal): void {
  if (to && !isSameBytes(from, to)) writeAtomically(step.file, to, from);
  if (!to && from) {
    assertUnchanged(step.file, from);
    unlinkSync(targetOf(step.file));
    // The user may have moved the file to their dotfiles, and linked it.
    attempt(() => unlinkSync(step.file));
  }
  if (!to) removeFolders(step);
  step.state = state;
  if (keepBackup) step.keepBackup = true;
}

/** Only empty ones go. */
function removeFolders({ folders }: RecordedStep): void {
  for (const folder of folders) attempt(() => rmdirSync(folder));
}
