import { defineConfig } from 'vitest/config';
import { SETTINGS } from '../../vitest.config.js';

export default defineConfig({
  test: {
    ...SETTINGS,
    include: ['test/clients/*.scenario.ts'],
    // The manual's HTTP entries name one port.
    maxWorkers: 1,
    testTimeout: 120_000,
    reporters: 'verbose',
  },
});
