// Signs that an answer depends on what an agent changes without the proxy: its files, its repository or a page.
// They are guesses, and a wrong one only withholds a proposal.
import { type Stats, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, resolve } from 'node:path';
import { attempt } from '../../base/system-errors.js';
import type { Endpoint } from '../../config/types.js';
import { asArray, asObject, asString, type Json, type JsonObject } from '../../protocol/json/json.js';
import type { Given, Observation } from './history.js';
import type { ServerRules } from './server-rules.js';

const MAX_STRINGS = 100;
const PATH_PARAMETER =
  /(?:^|[^a-z])(?:(?:file|dir)?paths?|file(?:s|_?names?)?|dirs?|director(?:y|ies)|folders?|cwd|workdir)$/;
/** From the root, the home or the present folder, or with a folder and an extension. */
const PATH = /^(?:file:|[a-z]:[\\/]|(?:~|\.\.?)(?:[\\/]|$)|[\\/](?!\*\s))|^[^\s:\\/]+[\\/][^\s:]*\.\w+$/i;
const LOOPBACK_URL = /^(?:\w+:\/\/)?(?:(?:[\w.-]+\.)?localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\])(?:[:/]|$)/i;
const WEB_URL = /^https?:\/\//i;

/** Whether the config of a program that runs in `folder` names a folder, also inside an option such as `-v FROM:TO`. */
export function isGivenFolder(endpoint: Endpoint, folder: string): boolean {
  if (endpoint.type !== 'stdio') return false;
  const parts = endpoint.args.flatMap((argument) => argument.split(/[=,]|(?<!\b[a-z]):/i).filter(isOwnPath));
  const variables = Object.values(endpoint.env).filter((value) => PATH.test(value));
  const names = [...endpoint.args.map((argument) => argument.replace(/^-[\w-]+=/, '')), ...parts, ...variables];
  return endpoint.cwd !== undefined || names.some((name) => statIn(folder, name)?.isDirectory());
}

/** What follows a URL's scheme is no path. */
const isOwnPath = (part: string): boolean => isAbsolute(part) && !part.startsWith('//');

/** Whether a modern server's result asks its client for roots. */
export function asksForRoots({ inputRequests }: JsonObject): boolean {
  return Object.values(asObject(inputRequests) ?? {}).some((request) => asObject(request)?.method === 'roots/list');
}

/** `folder` is where a local server runs. A server elsewhere sees nothing of this machine. */
export function givenInUri(uri: string, folder: string | undefined): Given | undefined {
  return folder !== undefined && (PATH.test(uri) || LOOPBACK_URL.test(uri)) ? 'local' : undefined;
}

/** `listed` is the tool or prompt as its server lists it. */
export function givenInArguments(
  args: JsonObject,
  listed: JsonObject | undefined,
  folder: string | undefined,
): Given | undefined {
  const otherwise = Object.keys(args).length === 0 ? 'nothing' : undefined;
  if (folder === undefined) return otherwise;
  // A path that is left out defaults to the server's working folder.
  const keys = [
    ...Object.keys(asObject(asObject(listed?.inputSchema)?.properties) ?? {}),
    ...asArray(listed?.arguments).map((parameter) => asString(asObject(parameter)?.name) ?? ''),
  ];
  const strings: string[] = [];
  collect(args, keys, strings);
  if (keys.some(isPathParameter) || strings.length > MAX_STRINGS) return 'local';
  if (strings.some((text) => PATH.test(text) || LOOPBACK_URL.test(text) || existsIn(folder, text))) return 'local';
  return strings.some((text) => WEB_URL.test(text)) ? 'url' : otherwise;
}

/**
 * Whether all of a server's answers may depend on the outside, given one of its calls. A write that takes a path or a URL
 * may point the server at it, as `git_set_working_dir` and `browser_navigate` do.
 */
export function bindsServer(call: Observation, rules: ServerRules): boolean {
  return call.hasFolder === true || ((call.given === 'local' || call.given === 'url') && rules.writes(call));
}

function collect(value: Json | undefined, keys: string[], strings: string[]): void {
  if (typeof value === 'string') strings.push(value);
  for (const item of asArray(value)) collect(item, keys, strings);
  for (const [key, member] of Object.entries(asObject(value) ?? {})) {
    keys.push(key);
    collect(member, keys, strings);
  }
}

const isPathParameter = (key: string): boolean =>
  PATH.test(key) || PATH_PARAMETER.test(key.replace(/(?<=[a-z])(?=[A-Z])/g, '_').toLowerCase());

/** A folder counts only with a slash: a plain word such as `public` is as often a schema's name. */
function existsIn(folder: string, text: string): boolean {
  const stats = statIn(folder, text);
  return !!stats && (!stats.isDirectory() || /[\\/]/.test(text));
}

function statIn(folder: string, name: string): Stats | undefined {
  let stats: Stats | undefined;
  const path = name.replace(/^~(?=[\\/]|$)/, homedir);
  if (name) attempt(() => (stats = statSync(resolve(folder, path), { throwIfNoEntry: false })));
  return stats;
}
