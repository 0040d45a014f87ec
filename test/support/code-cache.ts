// Each test has a home of its own. Without one folder of compiled code for all, every proxy would compile the command anew.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';

declare module 'vitest' {
  export interface ProvidedContext {
    codeCache?: string;
  }
}

export default function setup(project: TestProject) {
  const folder = mkdtempSync(join(tmpdir(), 'mcp-federate-code-'));
  project.provide('codeCache', folder);
  return () => rmSync(folder, { recursive: true, force: true });
}
