// The files in which a window's project may guard a call: its client's settings, and its agents and skills.
import { dirname } from 'node:path';
import { checkoutOf } from '../../base/checkout.js';
import { attempt } from '../../base/system-errors.js';
import type { Client } from '../../config/clients/client.js';
import type { Guards, Hook } from '../../config/clients/guards/guards.js';
import type { ClientFile } from '../../config/import/client-file.js';
import { existing, readClient } from '../../config/import/reading.js';
import { valueAt } from '../../config/dialects/dialect.js';
import { readDefinitions, scriptsOf } from './mentions.js';

/** Files whose guards are in force together. */
export interface GuardSet {
  documents: { file: string; document: unknown }[];
  files: ClientFile[];
  hooks: (Hook & { file: string; commands: unknown; scripts: () => string })[];
}

const projectsOf = (folder: string): string[] => [...new Set([folder, checkoutOf(folder)?.root ?? folder])];

export async function readSettings(
  client: Client,
  guards: Guards,
  folder: string,
  which: 'project' | 'all',
): Promise<GuardSet> {
  const all = client.locations(folder);
  // A project's file that comes before the user's yields to it.
  const prevailing = all.slice(all.findIndex(({ project }) => !project));
  const locations = existing(prevailing).filter(({ project }) => which === 'all' || project);
  const { parsed, files } = await readClient(locations, { client, folder });
  const places = [...projectsOf(folder), ...(which === 'all' ? [undefined] : [])]
    .flatMap((at) => guards.definitions?.(at) ?? [])
    .filter((place) => place.endsWith('hooks.json'));
  const hooked = [...parsed.map(withHooks(guards)), ...readDefinitions(places)];
  return { documents: parsed, files, hooks: hooksOf(hooked, folder) };
}

/** One set for each agent, command or skill, since its guards hold only while it is at work. */
export async function readAgents(client: Client, guards: Guards, folder: string): Promise<GuardSet[]> {
  const { places, keys = [] } = guards.agents ?? {};
  const sets: GuardSet[] = [];
  for (const { file, text } of readDefinitions(projectsOf(folder).flatMap((at) => places?.(at) ?? []))) {
    if (!/\.(md|toml)$/.test(file)) continue;
    const { parsed, files } = file.endsWith('.md')
      ? { parsed: [{ file, document: await valuesOf(keys, text) }], files: [] }
      : await readClient([{ file, holds: 'servers', project: folder }], { client, folder });
    sets.push({ documents: parsed, files, hooks: hooksOf(parsed.map(withHooks(guards)), folder) });
  }
  return sets;
}

/** Each key is parsed by itself, since clients accept front matter whose `description` is no valid YAML. */
async function valuesOf(keys: string[], frontMatter: string): Promise<object> {
  const values = {};
  for (const block of frontMatter.split(/^(?=[\w-]+\s*:)/m)) {
    if (!keys.some((key) => block.startsWith(key))) continue;
    const { parse } = await import('yaml');
    attempt(() => Object.assign(values, parse(block, { logLevel: 'silent' })));
  }
  return values;
}

const withHooks =
  (guards: Guards) =>
  ({ file, document }: GuardSet['documents'][number]): { file: string; hooks: Hook[] } => ({
    file,
    hooks: guards.hooks?.(document) ?? [],
  });

function hooksOf(hooked: { file: string; hooks: Hook[] }[], folder: string): GuardSet['hooks'] {
  return hooked.flatMap(({ file, hooks }) =>
    hooks.map((hook) => {
      const commands = valueAt(hook.definition, ['hooks']);
      const text = JSON.stringify(commands ?? []);
      const scripts = (): string => [text, ...scriptsOf(text, [dirname(file), ...projectsOf(folder)])].join('\n');
      return { ...hook, file, commands, scripts };
    }),
  );
}
