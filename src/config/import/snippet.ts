import { stringify as toToml } from 'smol-toml';
import { stringify as toYaml } from 'yaml';
import type { Launch, Variables } from '../clients/client.js';
import { plainEntry, PROXY_NAME } from '../clients/entries.js';
import type { Keys } from '../dialects/dialect.js';
import { formatOf } from '../files/json.js';
import type { ServerInput } from '../schema.js';
import type { ImportSource } from './gather.js';
import { fileAgainst } from './reading.js';

/** What to paste into a client's file, and what else the user must see to because `import` cannot. */
export function snippetFor(
  { client, section = [], reading }: ImportSource,
  launch: Launch,
  variables: Variables,
  servers: ServerInput[],
): { snippet: string; caution?: string } {
  const { path, value } = (client?.entry ?? plainEntry())(launch, variables, servers);
  const document = [...section, ...path].reduceRight<object>(
    (inner, key) => ({ [key]: inner }),
    client?.appendsEntry ? [value] : value,
  );
  const against = client && fileAgainst(PROXY_NAME, value as Keys, client, reading.files);
  const cautions = [
    against && `${against.file} shuts this entry out. First add "${PROXY_NAME}" to the servers that are allowed there.`,
    client?.caution,
    client?.switchesUnread,
  ];
  return {
    snippet: WRITERS[client ? formatOf(client.userFile()) : 'JSON'](document).trim(),
    caution: cautions.filter(Boolean).join(' ') || undefined,
  };
}

const WRITERS: Record<ReturnType<typeof formatOf>, (document: object) => string> = {
  JSON: (document) => JSON.stringify(document, null, 2),
  TOML: toToml,
  YAML: (document) => toYaml(document, { lineWidth: 0 }),
};
