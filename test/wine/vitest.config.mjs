import { existsSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The bundler's WebAssembly build does not know drive letters, so Node finds the modules. */
const resolveWithNode = {
  name: 'resolve-with-node',
  enforce: 'pre',
  resolveId(id, importer) {
    if (!importer || isBuiltin(id) || id.startsWith('\0') || /^(\/|\w:|file:)/.test(id)) return undefined;
    const named = id.startsWith('.') ? resolve(dirname(importer), id) : fileURLToPath(import.meta.resolve(id));
    return (existsSync(named) ? named : named.replace(/\.js$/, '.ts')).replaceAll('\\', '/');
  },
};

export default {
  plugins: [resolveWithNode],
  test: {
    include: [
      'test/wine/*.scenario.ts',
      'test/cache/stores/local/*.test.ts',
      'test/config/*.test.ts',
      'test/upstream/transports/{environment,stdio}.test.ts',
    ],
    // Under Wine, looking at a file's times changes its access time, so the order of use is lost.
    testNamePattern: /^(?!.*go oldest first)/,
    reporters: 'verbose',
    setupFiles: ['test/support/setup.ts'],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 20 } },
    maxWorkers: 2,
  },
};
