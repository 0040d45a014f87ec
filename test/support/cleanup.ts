import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const steps: (() => unknown)[] = [];

/** Runs `step` when the current test ends or, from a `beforeAll`, when the file does. Not for concurrent tests. */
export function onCleanup(step: () => unknown): void {
  steps.push(step);
}

/** Returns a function that runs, newest first, every step added from now on. */
export function openCleanupScope(): () => Promise<void> {
  const depth = steps.length;
  return async () => {
    const failures: unknown[] = [];
    for (const step of steps.splice(depth).reverse()) {
      try {
        await step();
      } catch (error) {
        failures.push(error);
      }
    }
    if (failures.length > 0) throw new AggregateError(failures, 'Clean-up failed');
  };
}

export function tempDir(): string {
  const dir = realpathSync.native(mkdtempSync(join(tmpdir(), 'mcp-federate-')));
  onCleanup(() => rmSync(dir, { recursive: true, force: true, maxRetries: 3 }));
  return dir;
}
