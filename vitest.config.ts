import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { configDefaults, defineConfig, type TestUserConfig } from 'vitest/config';

/** Installs, and the long runs of models and properties. `npm run test:long` has these. */
export const LONG = [
  'test/package/{install,last-release}.test.ts',
  'test/{cache,federation/catalog}/model/*.test.ts',
  'test/setup/changes/killed.test.ts',
];

/** What the other suites take over. */
export const SETTINGS = {
  globalSetup: ['test/support/code-cache.ts'],
  setupFiles: ['test/support/setup.ts'],
  // Tests start real processes; these bounds only catch hangs.
  testTimeout: 60_000,
  hookTimeout: 60_000,
  expect: { poll: { timeout: 20_000, interval: 20 } },
  // Most tests wait for other processes, so two workers would leave two cores half idle.
  maxWorkers: 4,
} satisfies TestUserConfig;

const exclude = [...configDefaults.exclude, ...LONG];

/** A file that fakes a clock or a module needs a worker of its own. The others share workers, which load the SDKs once. */
const faking = readdirSync(join(import.meta.dirname, 'test'), { recursive: true, encoding: 'utf8' })
  .map((path) => `test/${path.replaceAll('\\', '/')}`)
  .filter((path) => path.endsWith('.test.ts') && !path.includes('/node_modules/'))
  .filter((path) => /\bvi\.|'nock'/.test(readFileSync(join(import.meta.dirname, path), 'utf8')));

export default defineConfig({
  test: {
    projects: [
      { test: { ...SETTINGS, name: 'faking', include: faking, exclude } },
      {
        test: {
          ...SETTINGS,
          name: 'plain',
          include: ['test/**/*.test.ts'],
          exclude: [...exclude, ...faking],
          isolate: false,
        },
      },
    ],
  },
});
