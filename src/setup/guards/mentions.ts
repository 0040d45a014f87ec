// Finds what names a server and cannot be rewritten: hooks, the scripts that they run, agents and plugins.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { glob } from '../../base/glob.js';
import { attempt } from '../../base/system-errors.js';
import { type Guards, type Hook, hooksByEvent } from '../../config/clients/guards/guards.js';
import { clientNames, type Renaming } from './rules.js';

const [MAX_FILES, MAX_FILE_BYTES] = [20_000, 2 * 1024 * 1024];
const SKIPPED = /^(node_modules|\.git)$/;

/** The part of a file that can guard a call. */
export interface Definition {
  file: string;
  text: string;
  hooks: Hook[];
}

/** The files at or below `places`, whose parts may be globs. */
export function readDefinitions(places: string[]): Definition[] {
  const paths = places.flatMap(pathsMatching);
  const definitions: Definition[] = [];
  for (let at = 0; at < Math.min(paths.length, MAX_FILES); at++) {
    const file = paths[at] as string;
    const text = textOf(file);
    if (text === undefined) paths.push(...namesIn(file));
    else {
      definitions.push({ file, text: file.endsWith('.md') ? frontMatterOf(text) : text, hooks: hooksIn(file, text) });
    }
  }
  return definitions;
}

function pathsMatching(place: string): string[] {
  if (!place.includes('*')) return [place];
  const matches = glob(basename(place));
  return pathsMatching(dirname(place)).flatMap((folder) => namesIn(folder).filter((path) => matches(basename(path))));
}

function namesIn(folder: string): string[] {
  let names: string[] = [];
  attempt(() => (names = readdirSync(folder)));
  return names.filter((name) => !SKIPPED.test(name)).map((name) => join(folder, name));
}

function textOf(file: string): string | undefined {
  let text: string | undefined;
  attempt(() => {
    const stats = statSync(file);
    if (stats.isFile() && stats.size <= MAX_FILE_BYTES) text = readFileSync(file, 'utf8');
  });
  return text;
}

/** The rest of an agent's or a skill's file is prose for the model. */
const frontMatterOf = (text: string): string => /^\uFEFF?---\r?\n(.*?)\r?\n---/s.exec(text)?.[1] ?? '';

function hooksIn(file: string, text: string): Hook[] {
  let hooks: Hook[] = [];
  if (basename(file) === 'hooks.json') attempt(() => (hooks = hooksByEvent(JSON.parse(text))));
  return hooks;
}

const escaped = (text: string): string => text.replace(/[^\w]/g, '\\$&');

/** Whether `text` names the server as the client's files do. */
export function mentions(text: string, guards: Guards, server: string): boolean {
  const marks = [guards.toolPrefix(server), ...(guards.marks?.(server) ?? [])];
  // `mcp__db` is no mention of "d", and `mcp__db2` none of "db".
  const bounded = marks.map((mark) => escaped(mark) + (/[a-z\d]$/i.test(mark) ? '(?![a-z\\d-]|_[a-z\\d])' : ''));
  const inList = `mcp_?servers:[^]*?[\\s[,"']${escaped(server)}(?![\\w-])`;
  return new RegExp(`(?<![\\w-])(?:${[...bounded, inList].join('|')})`, 'i').test(text);
}

/** Whether a hook would treat the server's calls differently under their new names. `folders` are where its scripts may be. */
export function isAffected(hook: Hook, guards: Guards, server: Renaming, folders: string[]): boolean {
  const definition = JSON.stringify(hook.definition);
  const text = [definition, ...scriptsOf(definition, folders)].join('\n');
  if (mentions(text, guards, server.name)) return true;
  const readings = readingsOf(hook.matcher);
  const names = clientNames(guards, server);
  if (readings.some((fires) => names.some(({ before, after }) => fires(before) !== fires(after)))) return true;
  // A script may take the name apart, and compare the pieces.
  const words = [server.name, ...server.tools.map(({ own }) => own)].map(escaped).join('|');
  const beyondMatcher = text.replace(JSON.stringify(hook.matcher), '');
  return (
    readings.some((fires) => names.some(({ before }) => fires(before))) &&
    new RegExp(`(?<![a-z\\d])(?:${words})(?![a-z\\d])`).test(
      beyondMatcher.replace(/"(type|command|hooks|matcher|timeout)"/g, ''),
    )
  );
}

/** Clients differ on whether a matcher of plain names is a list of whole names, or a regular expression like any other. */
export function readingsOf(matcher: string): ((name: string) => boolean)[] {
  // "*" is no regular expression, and matches all.
  let pattern = /^/;
  attempt(() => (pattern = new RegExp(matcher)));
  return [(name) => pattern.test(name), (name) => matcher.split(/\s*[|,]\s*/).includes(name)];
}

/** The text of the files that a hook's command names. */
export function scriptsOf(definition: string, folders: string[]): string[] {
  const words = definition
    .replaceAll('\\"', '')
    .split(/[\s"';|&<>]+/)
    .filter((word) => /[./]/.test(word));
  return words.flatMap((word) => {
    const path = word.replace(/^(~|\$\{?HOME\}?)(?=\/)/, homedir()).replace(/^\$\{?\w+\}?\//, '');
    return folders.flatMap((folder) => textOf(resolve(folder, path)) ?? []);
  });
}
