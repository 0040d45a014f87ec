import { anyVariableGlob, namesVariable } from '../../base/system/variables.js';
import type { ParsedServer } from '../schema.js';
import type { Endpoint, Inheritance } from '../types.js';
import { isCredential } from '../values/secrets.js';
import { type VariableContext, variablesIn } from '../values/variables.js';

/** The variables that a part of the config refers to. */
export const variablesUsedBy = (part: unknown): string[] => variablesIn(JSON.stringify(part, withoutInProcess));

const withoutInProcess = (key: string, value: unknown): unknown => (key === 'server' ? undefined : value);

/** The variables that a server's entry, as written, refers to or sets. */
export function variablesGivenTo(keys: Record<string, unknown>, endpoint: Endpoint | undefined): string[] {
  const set = endpoint?.type === 'stdio' ? endpoint.env : keys.env;
  return [...variablesUsedBy(keys), ...Object.keys(set ?? {})];
}

/** `own` and `all` are the variables that the config gives to this server, and to anyone. */
export function inheritance(
  { inheritEnv, env }: ParsedServer,
  given: () => Record<'own' | 'all', string[]>,
  { environments, secrets }: VariableContext,
): Inheritance | undefined {
  const globs = inheritEnv === true || inheritEnv === 'no-secrets' ? ['*'] : inheritEnv || [];
  const removed = Object.keys(env).filter((name) => env[name] === null);
  if (globs.length === 0) return removed.length > 0 ? { globs, withheld: [], removed } : undefined;
  const { own, all } = given();
  const wanted = anyVariableGlob(globs);
  const available = Object.entries(environments.at(-1) ?? {}).filter(([name]) => wanted(name));
  for (const [name, value] of available) secrets.addNamed(name, value ?? '');
  // Only names that are set count, so that editing another entry seldom restarts this server.
  const withheld = available
    .filter(
      ([name, value = '']) =>
        namesVariable(all, name) || (inheritEnv === 'no-secrets' && isCredential(name.toUpperCase(), value)),
    )
    .map(([name]) => name)
    .filter((name) => !namesVariable(own, name));
  return { globs, withheld, removed };
}
