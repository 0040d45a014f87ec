import { configDefaults, defineConfig } from 'vitest/config';
import suite, { LONG } from '../vitest.config.js';

export default defineConfig({ test: { ...suite.test, include: LONG, exclude: configDefaults.exclude, maxWorkers: 2 } });
