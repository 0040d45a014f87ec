import { dirname, isAbsolute, relative, resolve } from 'node:path';
import type { Client, Variables } from '../clients/client.js';
import { PROXY_NAME } from '../clients/entries.js';
import type { Dialect } from '../dialects/dialect.js';
import type { ServerEntry } from '../dialects/entry.js';
import { escapeVariables, mapStrings } from '../dialects/references.js';
import type { ServerInput } from '../schema.js';
import { variablesGivenTo } from '../sections/inheritance.js';
import { variablesIn } from '../values/variables.js';
import { isObject } from '../../protocol/json/json.js';

export function isTheProxy({ name, keys: { command, args, url } }: ServerEntry): boolean {
  if (typeof url === 'string') {
    const loopback = ['127.0.0.1', 'localhost', '[::1]'].includes(URL.parse(url)?.hostname ?? '');
    return loopback && [PROXY_NAME, 'mcp-federate'].includes(name);
  }
  const line = [command, args].flat().join(' ').replaceAll('\\', '/');
  if (name === PROXY_NAME && line.includes('mcp-federate')) return true;
  return /(^|[ /])(mcp-federate(@\S+|\.cmd)?|dist\/cli\/main\.js) serve\b/.test(line);
}

interface Origin {
  file: string;
  dialect: Dialect;
}

const isRelative = (path: string): boolean => !isAbsolute(path) && !/^(~|\$\{|[a-z]:[\\/])/i.test(path);
const anchor = (path: string, folder: string): string =>
  isRelative(path) ? resolve(escapeVariables(folder), path) : path;

/** The entry's keys as they must read in a file that lives elsewhere. A project's paths start from the project. */
export function relocatableKeys(
  entry: ServerEntry,
  { file, dialect }: Origin,
  client: Client | undefined,
): ServerInput {
  const { workspace } = entry;
  const beside = dirname(file);
  const rewritten = withFiles(entry.keys, (path) =>
    workspace && isRelative(path) ? relative(workspace, resolve(beside, path)) : anchor(path, beside),
  );
  const keys = Object.fromEntries(Object.entries(rewritten).filter(([key, value]) => !isDefault(key, value)));
  if (keys.command && dialect.inheritEnv) keys.inheritEnv ??= dialect.inheritEnv;
  if (workspace) return keys;
  if (client?.startsInProject && typeof keys.cwd === 'string' && isRelative(keys.cwd)) {
    keys.cwd = `\${workspaceFolder}/${keys.cwd}`;
  }
  return anchored(keys, beside);
}

/** `relocatableKeys`, for a config that is started from anywhere. Records in `inputs` what replaces VS Code's. */
export function portableKeys(
  entry: ServerEntry,
  origin: Origin,
  client: Client | undefined,
  inputs: Variables,
): ServerInput {
  const keys = mapStrings(relocatableKeys(entry, origin, client), (text) =>
    text.replace(/(?<!\$)\$\{input:([^{}]+)\}/g, (_, id: string) => {
      inputs.set(variableFor(id), id);
      return `\${${variableFor(id)}}`;
    }),
  ) as Record<string, unknown>;
  const { workspace } = entry;
  if (!workspace) return keys;
  // A project's client starts its servers in the project, which their relative arguments rely on.
  if (keys.command) keys.cwd ??= '.';
  return anchored(
    withFiles(keys, (path) => anchor(path, workspace)),
    workspace,
  );
}

function withFiles(keys: Record<string, unknown>, change: (path: string) => string): Record<string, unknown> {
  return mapStrings(keys, (text) =>
    text.replace(/(?<!\$)\$\{file:([^{}]+)\}/g, (_, path: string) => `\${file:${change(path)}}`),
  ) as Record<string, unknown>;
}

function anchored(keys: Record<string, unknown>, folder: string): Record<string, unknown> {
  for (const key of ['cwd', 'envFile']) if (typeof keys[key] === 'string') keys[key] = anchor(keys[key], folder);
  return keys;
}

/** The variables that the enabled `servers` read. */
export function variablesOf(servers: ServerInput[], inputs: Variables = new Map()): Variables {
  const text = JSON.stringify(servers.filter(({ disabled }) => !disabled));
  // The "word" of an unset "pa$word" is part of a password, and must not be printed.
  const isText = (name: string): boolean =>
    text.includes(`\${${name}:-$${name}}`) && /[a-z]/.test(name) && !(name in process.env);
  return new Map(variablesIn(text).flatMap((name) => (isText(name) ? [] : [[name, inputs.get(name)] as const])));
}

/** `inheritEnv` withholds what another entry uses, so a server that names such a variable (`docker run -e NAME`) is given it. */
export function passNamedVariables(servers: ServerInput[]): void {
  const given = new Set(servers.flatMap((keys) => variablesGivenTo(keys, undefined)));
  for (const keys of servers.filter(({ inheritEnv, args }) => inheritEnv === true && Array.isArray(args))) {
    for (const name of (keys.args ?? []).map(String)) {
      if (given.has(name)) keys.env = { [name]: `\${${name}:-}`, ...keys.env };
    }
  }
}

function variableFor(input: string): string {
  const words = input.replace(/([a-z])([A-Z])/g, '$1_$2').replace(/\W+/g, '_');
  return words.replace(/^\d/, '_$&').toUpperCase();
}

function isDefault(key: string, value: unknown): boolean {
  if (['args', 'env', 'headers'].includes(key) && (Array.isArray(value) || isObject(value))) {
    return Object.keys(value).length === 0;
  }
  return value === undefined || (key === 'type' && value === 'stdio') || (key === 'disabled' && value === false);
}
