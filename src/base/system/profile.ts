import { homedir } from 'node:os';
import { canonicalPath, isWithin } from '../paths.js';
import { WINDOWS } from './platform.js';

/** Whether other users may reach a file whatever its mode. Windows has no modes, and shields only the user's profile. */
export const isExposed = (path: string): boolean => WINDOWS && !isWithin(canonicalPath(path), canonicalPath(homedir()));
