// The names of environment variables, in which Windows ignores case.
import { anyGlob } from '../glob.js';
import { WINDOWS } from './platform.js';

/** Equal for all names of one variable. */
export const variableKey = (name: string): string => (WINDOWS ? name.toUpperCase() : name);

export function namesVariable(names: readonly string[], name: string): boolean {
  return WINDOWS ? names.some((each) => variableKey(each) === variableKey(name)) : names.includes(name);
}

export function variableIn(env: NodeJS.ProcessEnv, name: string): string | undefined {
  if (Object.hasOwn(env, name)) return env[name];
  return WINDOWS ? Object.entries(env).find(([each]) => variableKey(each) === variableKey(name))?.[1] : undefined;
}

export function anyVariableGlob(globs: string[]): (name: string) => boolean {
  const matches = anyGlob(globs.map(variableKey));
  return (name) => matches(variableKey(name));
}

/** Of two entries for one variable the later counts, and `null` removes it. */
export function toEnvironment(entries: (readonly [string, string | null])[]): Record<string, string> {
  const latest = new Map(entries.map((entry) => [variableKey(entry[0]), entry]));
  return Object.fromEntries([...latest.values()].filter((entry): entry is [string, string] => entry[1] !== null));
}
