// Claude Code's `allowedMcpServers` and `deniedMcpServers`.
import * as z from 'zod';
import { glob } from '../../base/glob.js';
import { Secrets } from '../values/secrets.js';
import { expandVariables } from '../values/variables.js';
import type { ServerEntry } from './entry.js';

const matcherSchema = z.union(
  [
    z.string().transform((serverName) => ({ serverName })),
    z.object({ serverName: z.string() }),
    z.object({ serverCommand: z.array(z.string()) }),
    z.object({ serverUrl: z.string() }),
  ],
  'must have "serverName", "serverCommand" or "serverUrl".',
);
export const policySchema = z.array(matcherSchema).nullish();
type PolicyPattern = z.output<typeof matcherSchema>;

export function isBlocked(
  entry: ServerEntry,
  allowed?: PolicyPattern[] | null,
  denied?: PolicyPattern[] | null,
): boolean {
  if (denied?.some((matcher) => matches(matcher, entry))) return true;
  if (!allowed) return false;
  // Anyone can choose a name, so it admits a server only if the list says nothing of commands, or of addresses.
  const exact = allowed.filter((matcher) => (entry.keys.url ? 'serverUrl' : 'serverCommand') in matcher);
  return !(exact.length > 0 ? exact : allowed).some((matcher) => matches(matcher, entry));
}

function matches(matcher: PolicyPattern, { name, keys: { command, args = [], url } }: ServerEntry): boolean {
  if ('serverName' in matcher) return matcher.serverName === name;
  if ('serverCommand' in matcher) {
    const line = (words: unknown[]): string => words.map((word) => expand(String(word))).join(' ');
    return command !== undefined && line(matcher.serverCommand) === line([command, args].flat());
  }
  if (typeof url !== 'string') return false;
  const address = expand(url).toLowerCase();
  const { href = address, origin = address } = URL.parse(address) ?? {};
  return [address, href, origin].some(glob(expand(matcher.serverUrl).toLowerCase()));
}

function expand(text: string): string {
  return expandVariables(text, { environments: [process.env], folder: '.', secrets: new Secrets() }, () => {});
}
