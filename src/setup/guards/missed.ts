// For a window's proxy: a guard of its project that goes by a tool's former name, and so misses a call.
import { isDeepStrictEqual } from 'node:util';
import { anyGlob } from '../../base/glob.js';
import { PROXY_NAME } from '../../config/clients/entries.js';
import { type Guards, guardsOf, type Hook, type MovedTool, stringsAt } from '../../config/clients/guards/guards.js';
import { CLIENTS } from '../../config/clients/index.js';
import { type Keys, valueAt } from '../../config/dialects/dialect.js';
import type { ClientFile } from '../../config/import/client-file.js';
import { restrict } from '../../config/import/reading.js';
import { mentions, readingsOf } from './mentions.js';
import { type GuardSet, readAgents, readSettings } from './project-files.js';
import { clientNames, matcherOf } from './rules.js';

export interface CalledTool extends MovedTool {
  /** The name that the client would have for its server. */
  server: string;
  /** The server's command or URL, by which a client's policy may know it. */
  address: Keys;
}

/** Which guard misses the call and what to do about it, if one does. */
export async function whyUnguarded(clientId: string, folder: string, tool: CalledTool): Promise<string | undefined> {
  const client = CLIENTS.find(({ id }) => id === clientId);
  if (!client?.startsInProject) return undefined;
  const guards = guardsOf(client);
  const project = await readSettings(client, guards, folder, 'project');
  const sets = [project, ...(await readAgents(client, guards, folder))];
  const missedDespite = (settings: GuardSet): string | undefined =>
    sets.map((own) => missedIn(own, [own, settings], guards, tool)).find(Boolean);
  // The user's files are large, and matter only where they repeat a guard.
  return missedDespite(project) && missedDespite(await readSettings(client, guards, folder, 'all'));
}

const fires = ({ matcher }: Hook, name: string): boolean => readingsOf(matcher).some((matches) => matches(name));

/** The first guard in `own` that nothing `inForce` repeats for the tool's new name. */
function missedIn(own: GuardSet, inForce: GuardSet[], guards: Guards, tool: CalledTool): string | undefined {
  const { server } = tool;
  const [{ before, after } = { before: '', after: '' }] = clientNames(guards, {
    name: server,
    lead: '',
    tools: [tool],
  });
  const missed = (guard: string, file: string): string =>
    `${guard} in ${file} is for ${before}, and does not apply behind the proxy. Repeat it for ${after}`;

  const isRepeated = (effect: string): boolean =>
    inForce
      .flatMap(({ documents }) => documents)
      .flatMap(({ document }) => guards.rules?.(document, server) ?? [])
      // A wider rule is no repetition, since a later one may override it.
      .filter(({ pattern }) => pattern.startsWith(guards.toolPrefix(PROXY_NAME)) && matcherOf(pattern)(after))
      .some((rule) => rule.effect === effect || rule.effect === 'deny');
  for (const { file, document } of own.documents) {
    for (const { effect, pattern, text } of guards.rules?.(document, server) ?? []) {
      const matches = matcherOf(pattern);
      if (effect === 'allow' || !matches(before) || matches(after)) continue;
      if (!isRepeated(effect)) return missed(`the ${effect} rule "${text}"`, file);
    }
  }
  for (const file of own.files) {
    if (switchesOff(file, tool)) return `${file.file} switches off the server "${server}"`;
    if (denies(file, guards, tool)) return `${file.file} denies ${before}`;
  }
  for (const hook of own.hooks.filter((each) => fires(each, before))) {
    const repeats = inForce.flatMap(({ hooks }) => hooks).filter((other) => fires(other, after));
    if (!repeats.some(({ commands }) => isDeepStrictEqual(commands, hook.commands))) {
      return missed(`the hook for "${hook.matcher}"`, hook.file);
    }
    const scripts = hook.scripts();
    if (mentions(scripts, guards, server) && !mentions(scripts, guards, PROXY_NAME)) {
      return missed("a check in a hook's script", hook.file);
    }
  }
  return undefined;
}

/** A server of the user's own, after the switches and filters of `file`. */
const restricted = (name: string, keys: Keys, file: ClientFile): Keys =>
  restrict({ name, keys, written: {}, locate: () => [], isPrivate: true }, [file]).keys;

/** The file's own entries of that name, which would have changed or replaced the user's. */
const entriesFor = (server: string, { entries }: ClientFile): Keys[] =>
  entries.filter(({ name }) => name === server).map(({ keys }) => keys);

function switchesOff(file: ClientFile, { server, address }: CalledTool): boolean {
  // A list of the only servers that may run has let the proxy in, and that is all it can say of those behind it.
  const listed = restricted('', {}, file).disabled ? [] : [restricted(server, address, file)];
  return [...listed, ...entriesFor(server, file)].some(({ disabled }) => disabled === true);
}

function denies(file: ClientFile, { rulesDeny }: Guards, { server, own }: CalledTool): boolean {
  const isIn = (keys: Keys, list: string): boolean => anyGlob(stringsAt(keys, [list, 'tools']))(own);
  const filtersOut = (keys: Keys): boolean =>
    isIn(keys, 'deny') || (valueAt(keys, ['allow', 'tools']) !== undefined && !isIn(keys, 'allow'));
  return (!rulesDeny && isIn(restricted(server, {}, file), 'deny')) || entriesFor(server, file).some(filtersOut);
}
