import { WINDOWS } from './platform.js';

/** By these a user or a closing terminal ends a command. SIGBREAK is Ctrl-Break. */
export const END_SIGNALS: NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGHUP', ...(WINDOWS ? ['SIGBREAK' as const] : [])];

/** On Windows nobody can send SIGHUP. It means that the console was closed. */
export const RELOAD_SIGNAL: NodeJS.Signals | undefined = WINDOWS ? undefined : 'SIGHUP';
