import { configDefaults, defineConfig, type TestUserConfig } from 'vitest/config';

/** Installs, and the long runs of models and properties. `npm run test:long` has these. */
export const LONG = [
  'test/package/{install,last-release}.test.ts',
  'test/{cache,federation/catalog}/model/*.test.ts',
  'test/setup/changes/killed.test.ts',
];

/** These replace modules, so each needs a worker of its own. The rest share workers, and load the SDKs once. */
const MOCKING = ['test/upstream/oauth/{faults,rotation}.test.ts', 'test/setup/changes/interrupted.test.ts'];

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

const exclude = [...configDefaults.exclude, ...LONG, ...MOCKING];

export default defineConfig({
  test: {
    projects: [
      { test: { ...SETTINGS, name: 'mocking', include: MOCKING } },
      { test: { ...SETTINGS, name: 'main', include: ['test/**/*.test.ts'], exclude, isolate: false } },
    ],
  },
});
