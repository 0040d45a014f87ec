// For `import`, which edits no client's file: the guards that stop matching once a server is behind the proxy.
import { PROXY_NAME } from '../../config/clients/entries.js';
import { guardsOf } from '../../config/clients/guards/guards.js';
import type { ImportSource } from '../../config/import/gather.js';
import { defaultPrefix } from '../../config/sections/servers.js';
import { Namespace } from '../../federation/names/namespace.js';
import { ClientGuards } from './carry-over.js';

/** One note for each. No server is started, so only guards that name theirs are found. */
export function unmatchedGuards({ client, names, project, reading }: ImportSource): string[] {
  if (!client) return [];
  const guards = new ClientGuards(guardsOf(client));
  const files = reading.parsed.map(({ file, document }) => ({ file, document, fixed: undefined }));
  return names.flatMap((name) => {
    const namespace = new Namespace(defaultPrefix(name), Infinity);
    const server = { name, lead: namespace.acceptedName(namespace.lead) ?? namespace.lead, tools: [] };
    const { rules, obstacles } = guards.carry(server, files, [project ?? process.cwd()]);
    // What is denied is in the imported entry.
    const lost = rules
      .filter(({ rule }) => rule.effect !== 'deny')
      .map(({ file, rule }) => ({ file, guard: `the ${rule.effect} rule "${rule.text}"` }));
    const renamed = guardsOf(client).toolPrefix(PROXY_NAME) + server.lead;
    return [...lost, ...obstacles].map(
      ({ file, guard }) =>
        `${file}: ${guard} will stop matching "${name}". Write it again for names that begin with ${renamed}`,
    );
  });
}
