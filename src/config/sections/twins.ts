// Twins are entries of one config that log in to the same server in the same way, as for two workspaces of one service.
import { ignore } from '../../base/waiting.js';
import { canonicalPath } from '../../base/paths.js';
import { isObject } from '../../protocol/json/json.js';
import { Diagnostics } from '../checks/diagnostics.js';
import { membersAt } from '../dialects/dialect.js';
import { type ServerEntry, translateEntry } from '../dialects/entry.js';
import { serverSchema } from '../schema.js';
import type { HttpEndpoint } from '../types.js';
import { ValueReader } from '../values/reader.js';
import { Secrets } from '../values/secrets.js';
import { expandHome } from '../values/variables.js';
import { resolveEndpoint } from './endpoint.js';

type Context = Omit<ValueReader['context'], 'secrets'>;
type NamedEntry = Pick<ServerEntry, 'name' | 'keys' | 'project'> & { written?: object };

export function loginKey({ url, oauth }: HttpEndpoint): unknown[] {
  return [url, oauth?.grant ?? 'authorization_code', oauth?.clientId, oauth?.scopes?.toSorted()];
}

/** The entries under `projects` that start no program, whichever project they are of. */
export function remoteProjectEntries(projects: unknown): NamedEntry[] {
  return membersAt(projects, []).flatMap(([project, section]) =>
    membersAt(section, ['mcpServers']).flatMap(([name, written]) =>
      isObject(written) && !written.command
        ? { ...translateEntry(name, [], written, { variables: 'braced' }, new Diagnostics({ value: {} })), project }
        : [],
    ),
  );
}

/** Tells each entry's id, and whether it has a twin among `all`. Those that are off in this window count too. */
export function twinsAmong(
  all: () => NamedEntry[],
  context: Context,
  unusable: NamedEntry[] = [],
): (entry: NamedEntry) => HttpEndpoint['entry'] {
  const isUnreadable = (entry: NamedEntry, key: string | undefined): boolean =>
    (key === undefined || unusable.some((other) => idOf(other) === idOf(entry))) && mayLogIn(entry);
  let known: { id: string; key: string | undefined; isUnreadable: boolean }[] | undefined;
  return (entry) => {
    const [id, key] = [idOf(entry), keyOf(entry, context)];
    if (key === undefined) return undefined;
    known ??= all().map((other) => {
      const its = keyOf(other, context);
      return { id: idOf(other), key: its, isUnreadable: isUnreadable(other, its) };
    });
    const others = known.filter((other) => other.id !== id);
    const unreadable = others.filter((other) => other.isUnreadable).map((other) => other.id);
    return { id, hasTwin: others.some((other) => other.key === key), ...(unreadable.length > 0 && { unreadable }) };
  };
}

function idOf({ name, project }: NamedEntry): string {
  return JSON.stringify(project === undefined ? [name] : [name, canonicalPath(expandHome(project))]);
}

/** By its look alone, since the key of its address may be mistyped. */
function mayLogIn({ keys, written }: NamedEntry): boolean {
  const hasAddress =
    keys.url !== undefined || Object.values(written ?? {}).some((value) => /^https?:/.test(String(value)));
  return hasAddress && !keys.command && !hasAuthorization(keys.headers);
}

/** An empty header is left out, so one that may be empty does not rule a login out. */
function hasAuthorization(headers: unknown): boolean {
  return membersAt(headers, []).some(
    ([header, value]) => header.toLowerCase() === 'authorization' && !/^(\$\{.*\})?$/.test(String(value)),
  );
}

/** Unset for an entry that uses no login. Its flaws are for the windows that use it to report. */
function keyOf({ name, keys }: NamedEntry, context: Context): string | undefined {
  const { url, oauth, envFile, headers } = keys;
  if (url === undefined || hasAuthorization(headers)) return undefined;
  const { data } = serverSchema.safeParse({ url, oauth, envFile });
  const reader = new ValueReader({ ...context, secrets: new Secrets() }, new Diagnostics({ value: {} }), ignore);
  const endpoint = data && resolveEndpoint({ name, keys, written: {}, locate: (path) => path }, data, reader);
  const usesLogin = endpoint && 'url' in endpoint && !endpoint.headers.authorization;
  return usesLogin ? JSON.stringify(loginKey(endpoint)) : undefined;
}
