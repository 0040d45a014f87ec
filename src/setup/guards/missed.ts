// For a window's proxy: a guard of its project that goes by a tool's former name, and so misses a call.
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { checkoutOf } from '../../base/checkout.js';
import { anyGlob } from '../../base/glob.js';
import type { Client } from '../../config/clients/client.js';
import { PROXY_NAME } from '../../config/clients/entries.js';
import { type Guards, type Hook, type MovedTool, stringsAt } from '../../config/clients/guards/guards.js';
import { CLIENTS } from '../../config/clients/index.js';
import { valueAt } from '../../config/dialects/dialect.js';
import { existing, type Reading, readClient, restrict } from '../../config/import/reading.js';
import { mentions, readDefinitions, readingsOf, scriptsOf } from './mentions.js';
import { clientNames, matcherOf } from './rules.js';

export interface CalledTool extends MovedTool {
  /** The name that the client would have for its server. */
  server: string;
}

/** Some of a client's files, and the hooks in them. */
interface Found extends Reading {
  hooks: (Hook & { file: string; scripts: () => string })[];
}

/** Which guard misses the call and what to do about it, if one does. */
export async function whyUnguarded(clientId: string, folder: string, tool: CalledTool): Promise<string | undefined> {
  const client = CLIENTS.find(({ id }) => id === clientId);
  if (!client?.guards) return undefined;
  const { guards } = client;
  const own = await read(client, guards, folder, 'project');
  // The user's files are large, and matter only where they repeat a guard.
  return missedIn(own, own, guards, tool) && missedIn(own, await read(client, guards, folder, 'all'), guards, tool);
}

async function read(client: Client, guards: Guards, folder: string, which: 'project' | 'all'): Promise<Found> {
  const locations = existing(client.locations(folder)).filter(({ project }) => which === 'all' || project);
  const reading = await readClient(locations, { client, folder });
  const projects = [...new Set([folder, checkoutOf(folder)?.root ?? folder])];
  const places = [...projects, ...(which === 'all' ? [undefined] : [])].flatMap((at) => guards.definitions?.(at) ?? []);
  const hooked = [
    ...reading.parsed.map(({ file, document }) => ({ file, hooks: guards.hooks?.(document) ?? [] })),
    ...readDefinitions(places.filter((place) => place.endsWith('hooks.json'))),
  ];
  const hooks = hooked.flatMap(({ file, hooks }) =>
    hooks.map((hook) => {
      const commands = JSON.stringify(commandsOf(hook) ?? []);
      const scripts = (): string => [commands, ...scriptsOf(commands, [dirname(file), ...projects])].join('\n');
      return { ...hook, file, scripts };
    }),
  );
  return { ...reading, hooks };
}

const commandsOf = ({ definition }: Hook): unknown => valueAt(definition, ['hooks']);
const fires = ({ matcher }: Hook, name: string): boolean => readingsOf(matcher).some((matches) => matches(name));

/** The first guard in `own` that `all` does not repeat for the tool's new name. */
function missedIn(own: Found, all: Found, guards: Guards, tool: CalledTool): string | undefined {
  const { server } = tool;
  const [{ before, after } = { before: '', after: '' }] = clientNames(guards, {
    name: server,
    lead: '',
    tools: [tool],
  });
  const missed = (guard: string, file: string): string =>
    `${guard} in ${file} is for ${before}, and does not apply behind the proxy. Repeat it for ${after}`;

  // A wider rule is no repetition, since a later one may override it.
  const repeats = all.parsed
    .flatMap(({ document }) => guards.rules?.(document, server) ?? [])
    .filter(({ pattern }) => pattern.startsWith(guards.toolPrefix(PROXY_NAME)) && matcherOf(pattern)(after));
  for (const { file, document } of own.parsed) {
    for (const { effect, pattern, text } of guards.rules?.(document, server) ?? []) {
      const matches = matcherOf(pattern);
      if (effect === 'allow' || !matches(before) || matches(after)) continue;
      if (!repeats.some((rule) => rule.effect === effect || rule.effect === 'deny')) {
        return missed(`the ${effect} rule "${text}"`, file);
      }
    }
  }
  for (const file of guards.rulesDeny ? [] : own.files) {
    const { keys } = restrict({ name: server, keys: {}, written: {}, locate: () => [] }, [file]);
    if (anyGlob(stringsAt(keys, ['deny', 'tools']))(tool.own)) return `${file.file} denies ${before}`;
  }
  for (const hook of own.hooks.filter((each) => fires(each, before))) {
    const isRepeated = all.hooks.some(
      (other) => fires(other, after) && isDeepStrictEqual(commandsOf(other), commandsOf(hook)),
    );
    if (!isRepeated) return missed(`the hook for "${hook.matcher}"`, hook.file);
    const scripts = hook.scripts();
    if (mentions(scripts, guards, server) && !mentions(scripts, guards, PROXY_NAME)) {
      return missed("a check in a hook's script", hook.file);
    }
  }
  return undefined;
}
