import { defineConfig } from 'vitest/config';
import { SETTINGS } from '../../../vitest.config.js';

export default defineConfig({
  test: { ...SETTINGS, include: ['test/differential/published/*.differential.ts'], hookTimeout: 300_000 },
});
