import { stillUnchanged } from '../named-files.js';
import { age } from '../policy.js';
import type { KeyPair } from '../request.js';
import type { Entry } from './entry.js';
import { keyOf } from './keys.js';

/** What the key of a read without further parameters has before its URI. */
export const PLAIN_READ = keyOf('resources/read', '', {});

/** The entries that a plain read would be served. Its keys have `leads` before the URI. */
export function freshReads(entries: Entry[], leads: KeyPair): Entry[] {
  const now = Date.now();
  const [own, shared]: [Entry[], Entry[]] = [[], []];
  for (const entry of entries) {
    if (age(entry.lifetime, now) !== 'fresh') continue;
    const found = isUnder(leads.private, entry) ? own : isUnder(leads.public, entry) ? shared : undefined;
    if (found && stillUnchanged(entry.files)) found.push(entry);
  }
  if (own.length === 0 || shared.length === 0) return own.length > 0 ? own : shared;
  const shadowed = new Set(own.map(({ target }) => target));
  return [...own, ...shared.filter(({ target }) => !shadowed.has(target))];
}

/** A key ends in its target. */
function isUnder(lead: string, { key, target, kind }: Entry): boolean {
  return kind === 'resources' && key.length === lead.length + target.length && key.startsWith(lead);
}
