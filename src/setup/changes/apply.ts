import { ConfigError } from '../../config/errors.js';
import type { Prepared } from './prepare.js';
import { exclusively, type RecordedStep, Run } from './record.js';
import { takeBack } from './undo.js';
import { assertUnchanged, assertWritable, writeAtomically } from './write.js';

/** Records the steps, and writes them in order. If one fails, those before it are taken back. Returns the backups' folder. */
export async function apply({ steps }: Prepared): Promise<{ backups: string }> {
  return exclusively(() => {
    for (const step of steps) {
      if (steps.find(({ file }) => file === step.file) !== step) continue;
      assertUnchanged(step.file, step.before);
      assertWritable(step.file);
    }
    const run = Run.create(steps);
    steps.forEach(({ file, before, after }, index) => {
      const recorded = run.steps[index] as RecordedStep;
      try {
        if (recorded.state !== 'begun') {
          recorded.state = 'begun';
          run.save();
        }
        writeAtomically(file, after, before);
      } catch (error) {
        recorded.state = 'planned';
        throw new ConfigError([(error as Error).message, ...rolledBack(run)]);
      }
    });
    run.removeIfUndone();
    return { backups: run.folder };
  });
}

/** Returns what to tell the user. */
function rolledBack(run: Run): string[] {
  try {
    return ['The changes before it were taken back.', ...takeBack(run)];
  } catch (error) {
    return [
      (error as Error).message,
      'Some changes are still in place. Take them back with "mcp-federate setup --undo".',
    ];
  }
}
