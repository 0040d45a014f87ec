import { stringify as toToml } from 'smol-toml';
import { stringify as toYaml } from 'yaml';
import type { KeyPath } from '../checks/diagnostics.js';
import type { Client, Launch, Variables } from '../clients/client.js';
import { plainEntry } from '../clients/entries.js';
import { formatOf } from '../files/json.js';
import type { ServerInput } from '../schema.js';

/** What to paste into a client's file, at its top or in its `section`. */
export function snippetFor(
  { client, section = [] }: { client?: Client; section?: KeyPath },
  launch: Launch,
  variables: Variables,
  servers: ServerInput[],
): string {
  const { path, value } = (client?.entry ?? plainEntry())(launch, variables, servers);
  const document = [...section, ...path].reduceRight<object>(
    (inner, key) => ({ [key]: inner }),
    client?.appendsEntry ? [value] : value,
  );
  const format = client ? formatOf(client.userFile()) : 'JSON';
  if (format === 'TOML') return toToml(document).trim();
  return format === 'YAML' ? toYaml(document, { lineWidth: 0 }).trim() : JSON.stringify(document, null, 2);
}
