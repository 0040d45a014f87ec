import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeEach, inject } from 'vitest';
import { onCleanup, openCleanupScope, tempDir } from './cleanup.js';

/** Proxies share catalogs and entries through their home, so no test may see another's, or the user's own. */
function useNewHome(): void {
  const outer = process.env.MCP_FEDERATE_HOME;
  const home = (process.env.MCP_FEDERATE_HOME = tempDir());
  const codeCache = inject('codeCache');
  if (codeCache) symlinkSync(codeCache, join(home, 'code'), 'junction');
  if (outer) onCleanup(() => (process.env.MCP_FEDERATE_HOME = outer));
}

afterAll(openCleanupScope());
useNewHome();
beforeEach(({ onTestFinished }) => {
  onTestFinished(openCleanupScope());
  useNewHome();
});
