import { defineConfig } from 'vitest/config';
import { LONG, SETTINGS } from '../vitest.config.js';

export default defineConfig({ test: { ...SETTINGS, include: LONG, maxWorkers: 2 } });
