import { configDefaults, defineConfig } from 'vitest/config';

/** Installs, and the long runs of models and properties. `npm run test:long` has these. */
export const LONG = [
  'test/package/{install,last-release}.test.ts',
  'test/{cache,federation/catalog}/model/*.test.ts',
  'test/setup/changes/killed.test.ts',
];

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: [...configDefaults.exclude, ...LONG],
    setupFiles: ['test/support/setup.ts'],
    // Tests start real processes; these bounds only catch hangs.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 20 } },
    // Most tests wait for other processes, so two workers would leave two cores half idle.
    maxWorkers: 4,
  },
});
