import { fold, likelyMeant } from '../../../config/checks/spelling.js';
import type { Client } from '../../../protocol/call.js';
import { listAll } from '../../routing/by-name.js';
import type { Registry } from '../../servers/registry.js';

const MAX_NAMED = 5;
const MAX_NAME_LENGTH = 200;

/** Names the tools that a name which is not listed may stand for: one without its prefix, with a client's, or misspelt. */
export async function nearNames(registry: Registry, client: Client, name: string): Promise<string | undefined> {
  const tools = await listAll(registry, client, 'tools');
  if (name.length > MAX_NAME_LENGTH || tools.some((tool) => tool.name === name)) return undefined;
  const wanted = fold(name.replace(/[.:/]/g, '_'));
  const tests = [
    (full: string) => wanted.endsWith(fold(full)),
    (_: string, own: string) => wanted === fold(own) || name.endsWith(`__${own}`),
    (full: string, own: string) => likelyMeant(name, [full, own]) !== undefined,
  ];
  const near = tests.map((test) => tools.filter((tool) => test(tool.name, tool.own))).find((found) => found.length > 0);
  if (!near) return undefined;
  return `Did you mean ${near
    .slice(0, MAX_NAMED)
    .map((tool) => tool.name)
    .join(' or ')}? Call again with that exact name.`;
}
