import { afterAll, beforeEach } from 'vitest';
import { openCleanupScope } from './cleanup.js';

afterAll(openCleanupScope());
beforeEach(({ onTestFinished }) => onTestFinished(openCleanupScope()));
