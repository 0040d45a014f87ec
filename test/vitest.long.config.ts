import { defineConfig } from 'vitest/config';
import suite, { LONG } from '../vitest.config.js';

export default defineConfig({ test: { ...suite.test, include: LONG, exclude: [], maxWorkers: 2 } });
