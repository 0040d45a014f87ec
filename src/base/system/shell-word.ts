import { WINDOWS } from './platform.js';

/** One argument of a command that the user is told to run. */
export function shellWord(text: string): string {
  if (WINDOWS) return /^[\w./:\\-]+$/.test(text) ? text : `"${text.replaceAll('"', '\\"')}"`;
  return /^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
