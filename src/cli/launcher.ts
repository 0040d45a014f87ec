// Runs the bundled command. `scripts/bundle.mjs` builds the bundles, and puts this file in the place of `main.js`.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { Script } from 'node:vm';
import { CodeCache } from './code-cache.js';
import { setStartFlags } from './start-flags.js';

type Bundle = (require: NodeJS.Require, entryUrl: string) => void;

/** By then a client has asked for its lists, so the functions that a start needs have been compiled. */
const STARTED_MS = 3000;

const [, , command, ...args] = process.argv;
const filename = fileURLToPath(new URL(command === 'serve' ? 'serve.js' : 'bundle.js', import.meta.url));
const load = createRequire(filename);
const source = readFileSync(filename);
// The options decide which code runs, so each set of them has its own cache.
const options = args.flatMap((arg) => /^--?[a-z]+/.exec(arg) ?? []);
const cache = command === 'serve' ? new CodeCache([process.execPath, filename, ...options], source) : undefined;
const cachedData = cache?.read();
const script = new Script(source.toString('latin1'), { filename, cachedData });
// Megabytes that are of no more use. An idle proxy would never collect them, unless they pass to young objects.
for (const { buffer } of cachedData ? [source, cachedData] : []) {
  structuredClone(buffer, { transfer: [buffer as ArrayBuffer] });
}

if (cache && (!cachedData || script.cachedDataRejected)) {
  const save = (exitCode = 0): void => {
    process.off('exit', save);
    if (exitCode === 0) cache.write(script.createCachedData());
  };
  process.on('exit', save);
  setTimeout(save, STARTED_MS).unref();
} else if (cache && !options.includes('--port') && !options.includes('-p')) {
  setStartFlags(load);
}

(script.runInThisContext() as Bundle)(load, import.meta.url);
