import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { apply, planUndo, prepare, type Step, undo } from '../../../src/setup/changes/changes.js';
import { tempDir } from '../../support/cleanup.js';

/** A user's home with these files. The proxy's home is `proxy/` in it. */
export function homeWith(files: Record<string, string>, root = tempDir()) {
  process.env.MCP_FEDERATE_HOME = join(root, 'proxy');
  const path = (name: string) => join(root, name);
  const write = (name: string, text: string | Buffer) => {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), text);
  };
  mkdirSync(path('proxy'), { recursive: true });
  for (const [name, text] of Object.entries(files)) write(name, text);

  const prepared = (steps: Step[]) => {
    const absolute = steps.map((step) => ({ ...step, file: path(step.file) }));
    return prepare(
      absolute,
      new Map(absolute.map(({ file }) => [file, existsSync(file) ? readFileSync(file) : undefined])),
    );
  };
  const read = (name: string) => readFileSync(path(name), 'utf8');
  return {
    path,
    write,
    read,
    prepared,
    setUp: (...steps: Step[]) => apply(prepared(steps)),
    change: (name: string, from: string | RegExp, to: string) => write(name, read(name).replace(from, to)),
    async undo(...clients: string[]) {
      const plan = planUndo(clients);
      if (plan.files.length > 0) await undo(plan);
      return plan;
    },
    /** Every file's text, and null for a folder. */
    tree: () =>
      Object.fromEntries(
        readdirSync(root, { recursive: true, encoding: 'utf8' }).map((name) => [
          name.replaceAll(sep, '/'),
          statSync(path(name)).isFile() ? read(name) : null,
        ]),
      ),
  };
}
