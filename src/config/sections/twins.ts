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
type NamedEntry = Pick<ServerEntry, 'name' | 'keys' | 'project'>;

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
export function twinsAmong(all: () => NamedEntry[], context: Context): (entry: NamedEntry) => HttpEndpoint['entry'] {
  let known: { id: string; key: string | undefined }[] | undefined;
  return (entry) => {
    const [id, key] = [idOf(entry), keyOf(entry, context)];
    if (key === undefined) return undefined;
    known ??= all().map((other) => ({ id: idOf(other), key: keyOf(other, context) }));
    return { id, hasTwin: known.some((other) => other.key === key && other.id !== id) };
  };
}

function idOf({ name, project }: NamedEntry): string {
  return JSON.stringify(project === undefined ? [name] : [name, canonicalPath(expandHome(project))]);
}

/** Unset for an entry that uses no login. Its flaws are for the windows that use it to report. */
function keyOf({ name, keys }: NamedEntry, context: Context): string | undefined {
  const { url, oauth, envFile, headers } = keys;
  // An empty header is left out, so one that may be empty does not rule a login out.
  const isSet = ([header, value]: [string, unknown]): boolean =>
    header.toLowerCase() === 'authorization' && !/^(\$\{.*\})?$/.test(String(value));
  if (url === undefined || membersAt(headers, []).some(isSet)) return undefined;
  const { data } = serverSchema.safeParse({ url, oauth, envFile });
  const reader = new ValueReader({ ...context, secrets: new Secrets() }, new Diagnostics({ value: {} }), ignore);
  const endpoint = data && resolveEndpoint({ name, keys, written: {}, locate: (path) => path }, data, reader);
  const usesLogin = endpoint && 'url' in endpoint && !endpoint.headers.authorization;
  return usesLogin ? JSON.stringify(loginKey(endpoint)) : undefined;
}
