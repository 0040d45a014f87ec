import { type Client, hasExtension } from '../protocol/call.js';
import { Code, RpcError } from '../protocol/errors.js';
import { asObject, type JsonObject } from '../protocol/json.js';
import { Extension } from '../protocol/vocabulary.js';
import { within } from '../protocol/waiting.js';
import type { Branch } from './branch.js';
import type { Roster } from './roster.js';

/** What `initialize` and `server/discover` have in common. It waits for starting upstreams: some clients never ask twice. */
export async function greet(roster: Roster, client: Client): Promise<JsonObject> {
  if (client.info?.instance === roster.commons.identity.instance) {
    throw new RpcError(
      Code.invalidRequest,
      'This entry is the proxy itself, which makes a loop. Remove it from the config',
    );
  }
  const branches = roster.branchesFor(client);
  const starts = branches.flatMap(({ upstream: { supervisor, greeting }, startupDeadline }) =>
    supervisor.starting && !greeting ? within(startupDeadline - Date.now(), supervisor.starting) : [],
  );
  await Promise.all(starts);
  return { capabilities: capabilities(branches, client), instructions: instructions(branches) };
}

function capabilities(branches: Branch[], client: Client): JsonObject {
  const greetings = branches.flatMap(({ upstream }) => upstream.greeting ?? []);
  const sameEra = greetings.filter(({ era }) => era === client.era).map((greeting) => greeting.capabilities);
  const extensions: JsonObject = {};
  const apps = greetings.find((greeting) => hasExtension(greeting.capabilities, Extension.apps));
  if (apps) extensions[Extension.apps] = asObject(apps.capabilities.extensions)?.[Extension.apps];
  if (client.era === 'modern' && sameEra.some((own) => hasExtension(own, Extension.tasks))) {
    extensions[Extension.tasks] = {};
  }
  const tasks = client.era === 'legacy' ? sameEra.flatMap((own) => asObject(own.tasks) ?? []) : [];
  return {
    // Always advertised, since an upstream that has them may arrive later.
    tools: { listChanged: true },
    prompts: { listChanged: true },
    resources: { subscribe: true, listChanged: true },
    completions: {},
    logging: {},
    tasks: tasks.length > 0 ? (Object.assign({}, ...tasks) as JsonObject) : undefined,
    extensions: Object.keys(extensions).length > 0 ? extensions : undefined,
  };
}

function instructions(branches: Branch[]): string | undefined {
  const sections = branches.flatMap(({ member: { server, names }, upstream }) => {
    const text = upstream.greeting?.instructions;
    if (!text?.trim()) return [];
    if (!names.prefix) return branches.length === 1 ? text : `# ${server.name}\n\n${text}`;
    return `# ${server.name} (its names begin with ${names.lead}, its URIs with ${names.qualifyUri('')})\n\n${text}`;
  });
  return sections.join('\n\n') || undefined;
}
