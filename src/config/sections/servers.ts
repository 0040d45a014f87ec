import { printable } from '../../base/printable.js';
import { BuiltIn, TOPICS } from '../../protocol/vocabulary.js';
import type { ServerEntry } from '../dialects/entry.js';
import { checkEndpoint, resolveEndpoint } from './endpoint.js';
import { inheritance, variablesGivenTo, variablesUsedBy } from './inheritance.js';
import type { Diagnostics, KeyPath } from '../checks/diagnostics.js';
import {
  cacheRuleSchema,
  ENDPOINT_KEYS,
  type EndpointKey,
  type ParsedRule,
  type ParsedServer,
  serverSchema,
} from '../schema.js';
import type { CacheRule, Endpoint, ServerConfig } from '../types.js';
import { suggest, validate } from '../checks/validate.js';
import type { ValueReader } from '../values/reader.js';

const REPLACED = new Set<string>(ENDPOINT_KEYS);

export function defaultPrefix(name: string): string {
  return name.toLowerCase().replace(/[^a-z0-9_-]+/g, '-');
}

export function isUsablePrefix(prefix: string): boolean {
  return /[a-z0-9]/.test(prefix);
}

/** The entry that `path` refers to by `name`; `undefined` once the error is recorded. */
export function findServer(
  name: string,
  entries: ServerEntry[],
  path: KeyPath,
  diagnostics: Diagnostics,
): ServerEntry | undefined {
  const names = entries.map((entry) => entry.name);
  if (!names.includes(name)) diagnostics.error(path, `there is no server "${name}". ${suggest(name, names)}`);
  return entries[names.indexOf(name)];
}

/** The entry's keys; `undefined` if it is switched off, or once its errors are recorded. */
export function parseServer(entry: ServerEntry, diagnostics: Diagnostics): ParsedServer | undefined {
  if (entry.keys.disabled === true) return undefined;
  // An unsupported entry may name a transport that the validator does not know, or no program at all.
  const keys = entry.unsupported ? { ...entry.keys, type: undefined } : entry.keys;
  const server = validate(serverSchema, keys, diagnostics, entry.locate);
  if (server && !entry.unsupported) checkEndpoint(entry, server, diagnostics);
  return server;
}

/** `ttl` is the top-level `cache.ttl`, and `settings` all beside the servers, as written. */
export function resolveServers(
  entries: ServerEntry[],
  ttl: number | undefined,
  settings: unknown,
  reader: ValueReader,
): ServerConfig[] {
  const { diagnostics } = reader;
  const owners = new Map<string, string>();
  const toolNames = new Map<string, string>(
    Object.values(BuiltIn).map((name) => [name, "one of the proxy's own tools"]),
  );
  const resolved = entries.map((entry) => {
    const server = parseServer(entry, diagnostics);
    if (!server) return { entry };
    const prefix = claimPrefix(entry, server, owners, diagnostics);
    checkGlobs(entry, server, prefix, diagnostics);
    claimToolNames(entry, server, toolNames, diagnostics);
    const endpoint = entry.unsupported ? unusable(entry, diagnostics) : resolveEndpoint(entry, server, reader);
    return { entry, server, prefix, endpoint };
  });
  let given: string[] | undefined;
  const all = (): string[] =>
    (given ??= [
      ...variablesUsedBy(settings),
      ...resolved.flatMap(({ entry, endpoint }) => variablesGivenTo(entry.keys, endpoint)),
    ]);
  return resolved.flatMap(({ entry, server, prefix, endpoint }) => {
    if (!server) return [];
    const inherit =
      endpoint.type === 'stdio' &&
      inheritance(server, () => ({ own: variablesGivenTo(entry.keys, endpoint), all: all() }), reader.context);
    return toConfig(server, { name: entry.name, prefix, endpoint: { ...endpoint, ...(inherit && { inherit }) } }, ttl);
  });
}

/** A server with the defaults, which only ever fails. */
export function unusableServer(name: string, prefix: string, endpoint: Endpoint): ServerConfig {
  return toConfig(serverSchema.parse({}), { name, prefix, endpoint }, undefined);
}

function toConfig(
  server: ParsedServer,
  resolved: Pick<ServerConfig, 'name' | 'prefix' | 'endpoint'>,
  ttl: number | undefined,
): ServerConfig {
  const options = Object.fromEntries(Object.entries(server).filter(([key]) => !REPLACED.has(key)));
  return { ...(options as Omit<ParsedServer, EndpointKey>), ...resolved, cache: cacheRules(server, ttl) };
}

function cacheRules({ cache }: ParsedServer, ttl: number | undefined): CacheRule[] {
  const forAll = (ms: number): CacheRule => ({ ...toRule(cacheRuleSchema.parse({ ttl: '0s' })), ttl: ms });
  if (cache === false) return [forAll(0)];
  return [...[cache].flat().map(toRule), ...(ttl === undefined ? [] : [{ ...forAll(ttl), fallback: true as const }])];
}

function toRule({ match, tools, prompts, ...rule }: ParsedRule): CacheRule {
  const resources = match === undefined && (tools ?? prompts) ? [] : [match ?? '*'];
  return { ...rule, resources, tools: tools ?? [], prompts: prompts ?? [] };
}

function unusable({ unsupported, locate }: ServerEntry, diagnostics: Diagnostics): Endpoint {
  const reason = `${unsupported} (${diagnostics.place(locate([]))}). Connect your client to this server directly.`;
  return { type: 'unusable', reason: printable(reason) };
}

function claimPrefix(
  entry: ServerEntry,
  server: ParsedServer,
  owners: Map<string, string>,
  diagnostics: Diagnostics,
): string {
  const prefix = server.prefix === false ? '' : defaultPrefix(server.prefix ?? entry.name);
  const at = entry.locate(server.prefix === undefined ? [] : ['prefix']);
  if (server.prefix !== false && !isUsablePrefix(prefix)) {
    diagnostics.error(at, 'has no ASCII letter or digit to make a prefix from. Add one, as in "prefix": "docs".');
    return prefix;
  }
  const owner = owners.get(prefix);
  if (owner === undefined) owners.set(prefix, entry.name);
  else {
    const clash = prefix === '' ? '"prefix": false' : `the prefix "${prefix}"`;
    diagnostics.error(at, `"${owner}" and "${entry.name}" both have ${clash}. Give one of them another "prefix".`);
  }
  return prefix;
}

function claimToolNames(
  entry: ServerEntry,
  { override }: ParsedServer,
  owners: Map<string, string>,
  diagnostics: Diagnostics,
): void {
  for (const [tool, { name }] of Object.entries(override)) {
    if (name === undefined) continue;
    const owner = owners.get(name);
    const at = entry.locate(['override', tool, 'name']);
    if (owner) diagnostics.error(at, `is also the name of ${owner}. Choose another.`);
    else owners.set(name, `"${tool}" of "${entry.name}"`);
  }
}

/** These are only warnings: an upstream that is a proxy itself may well use such names. */
function checkGlobs({ locate }: ServerEntry, server: ParsedServer, prefix: string, diagnostics: Diagnostics): void {
  const warn = (path: KeyPath, message: string): void => diagnostics.warn(locate(path), message);
  const prefixed = prefix && server.readOnlyTools.find((glob) => glob.startsWith(`${prefix}__`));
  if (prefixed) {
    warn(['readOnlyTools'], `"${prefixed}" may match nothing: globs here see the server's own, unprefixed names.`);
  }
  const foreignSyntax = Object.values(server.deny)
    .flat()
    .find((glob) => /\{.*,.*\}|\||^[\s^]|\s$/.test(glob ?? ''));
  if (foreignSyntax) warn(['deny'], `"${foreignSyntax}" may match nothing: all but * is literal, spaces included.`);
  const rules = [server.cache || []].flat().map(toRule);
  const shadowed = rules.findIndex(
    (rule, at) =>
      at > 0 &&
      TOPICS.every(
        (kind) => rule[kind].length === 0 || rules.slice(0, at).some((earlier) => earlier[kind].includes('*')),
      ),
  );
  if (shadowed !== -1) {
    warn(['cache', shadowed], 'is never used: the rule before it matches everything. Move that last.');
  }
  if (rules.some(({ warm, resources }) => warm && resources.length === 0)) {
    diagnostics.error(locate(['cache']), '"warm" is for resources. Remove it from the rule for tools or prompts.');
  }
}
