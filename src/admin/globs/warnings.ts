// The globs of the config that have no effect on what the servers list. A server that is down is given the benefit of the doubt.
import { glob } from '../../base/glob.js';
import { templateGlob } from '../../base/uri-template.js';
import { mapTouched } from '../../cache/invalidation/invalidation.js';
import { ruleStores } from '../../cache/policy.js';
import type { Item } from '../../federation/catalog/items.js';
import { builtInTools } from '../../federation/features/built-in/built-in.js';
import { PLACEHOLDER, touchedIn } from '../../federation/names/declared-writes.js';
import type { Dispatcher } from '../../federation/pipeline/dispatcher.js';
import type { ConnectionPool } from '../../federation/servers/pool.js';
import { OPERATOR, type Patterns, type Reach } from '../../protocol/caller.js';
import { asObject } from '../../protocol/json/json.js';
import { type Topic, TOPICS } from '../../protocol/vocabulary.js';
import { schemaWarnings } from '../schema-warnings.js';
import { likelyGlob, matchesAny } from './listed.js';

type Spelling = 'own' | 'exposed';

export function globWarnings({ registry: { pools }, config, log }: Dispatcher): string[] {
  const grants = [
    ...(config.auth?.clients ?? []).map((client) => [`clients.${client.name}`, client] as const),
    ...Object.entries(config.auth?.jwt?.scopes ?? {}).map(([scope, grant]) => [`jwt.scopes.${scope}`, grant] as const),
    ...Array.from(config.profiles, ([name, rules]) => [`profiles.${name}`, rules] as const),
  ];
  const builtIn = builtInTools(config, OPERATOR).map(({ name }) => name);
  const warnings = [
    ...pools.filter(hasListed).flatMap((pool) => within(pool.upstream.name, serverWarnings(pool, pools))),
    ...grants.flatMap(([place, grant]) => within(place, grantWarnings(grant, pools, builtIn))),
  ];
  return [...new Set(warnings)].map((warning) => log.redact(warning));
}

const within = (place: string, warnings: string[]): string[] => warnings.map((warning) => `${place}: ${warning}`);

function hasListed({ representative }: ConnectionPool): boolean {
  return representative.running || representative.asleep;
}

function namesIn({ representative: { catalog } }: ConnectionPool, kind: Topic, spelling: Spelling): string[] {
  const templates = kind === 'resources' ? catalog.list('resourceTemplates').items : [];
  return [
    ...catalog.list(kind).items.map((item) => item[spelling]),
    ...templates.map((item) => templateGlob(item[spelling])),
  ];
}

/** The names that a glob in a server's own entry sees. */
function namesFor(pool: ConnectionPool, kind: Topic, pattern: string): string[] {
  const prefixed = pool.upstream.names.isPrefixed(kind, pattern.toLowerCase());
  return [...namesIn(pool, kind, 'own'), ...(prefixed ? namesIn(pool, kind, 'exposed') : [])];
}

function toolsFor(pool: ConnectionPool, pattern: string): Item[] {
  const [matches, prefixed] = [glob(pattern), pool.upstream.names.isPrefixed('tools', pattern)];
  const { items } = pool.representative.catalog.list('tools');
  return items.filter(({ own, exposed }) => matches(own) || (prefixed && matches(exposed)));
}

function matchesNothing(key: string, kind: Topic, pattern: string, meant: string | undefined): string {
  const listed = kind === 'resources' ? 'resource or template' : kind.slice(0, -1);
  const remedy = meant === undefined ? 'Correct or remove it.' : `Did you mean "${meant}"?`;
  return `"${pattern}" in "${key}" matches no ${listed} that is listed. ${remedy}`;
}

/** `*` cannot be misspelt, and also speaks for what a server may list later. */
function unmatched(key: string, kind: Topic, pattern: string, names: string[]): string[] {
  const denies = key === 'deny';
  // A `deny` of `x/*` covers `x` too.
  const forms = denies && kind === 'resources' ? [pattern, pattern.replace(/\/\*$/, '')] : [pattern];
  if (pattern === '*' || forms.some((form) => matchesAny(kind, form, names, denies))) return [];
  return [matchesNothing(key, kind, pattern, likelyGlob(pattern, names))];
}

function eachGlob(patterns: Patterns, warn: (kind: Topic, pattern: string) => string[]): string[] {
  return TOPICS.flatMap((kind) => patterns[kind]?.flatMap((pattern) => warn(kind, pattern)) ?? []);
}

function serverWarnings(pool: ConnectionPool, pools: readonly ConnectionPool[]): string[] {
  const { upstream } = pool;
  const { cache, allow, deny, readOnlyTools, writes, override } = upstream.server;
  const inEntry = (key: string, patterns: Patterns): string[] =>
    eachGlob(patterns, (kind, pattern) => unmatched(key, kind, pattern, namesFor(pool, kind, pattern)));
  const coversNoReader = (pattern: string): boolean => {
    const tools = toolsFor(pool, pattern);
    return tools.length > 0 && !tools.some((item) => upstream.isReadOnly(item.own, item));
  };
  return [
    ...cache.flatMap((rule) => inEntry('cache', rule)),
    ...cache
      .flatMap((rule) => (ruleStores(rule) ? rule.tools.filter(coversNoReader) : []))
      .map(
        (pattern) =>
          `"${pattern}" in "cache" matches no read-only tool, so nothing is cached. If it only reads, add it to "readOnlyTools".`,
      ),
    ...readOnlyTools.flatMap((pattern) => unmatched('readOnlyTools', 'tools', pattern, namesIn(pool, 'tools', 'own'))),
    ...Object.keys(override)
      .filter((tool) => !namesIn(pool, 'tools', 'own').includes(tool))
      .map((tool) => matchesNothing('override', 'tools', tool, likelyGlob(tool, namesIn(pool, 'tools', 'own')))),
    ...inEntry('writes', { tools: Object.keys(writes) }),
    ...Object.entries(writes).flatMap(([tool, touched]) =>
      eachGlob(touched, (kind, pattern) => [
        ...unknownArguments(tool, pattern, toolsFor(pool, tool)),
        ...untouched(`writes.${tool}`, kind, pattern, pool, pools),
      ]),
    ),
    ...inEntry('allow', allow),
    ...inEntry('deny', deny),
    ...schemaWarnings(
      toolsFor(pool, '*').filter(({ own, exposed }) => upstream.access.named(OPERATOR, 'tools', own, exposed)),
    ),
  ];
}

function unknownArguments(key: string, pattern: string, tools: Item[]): string[] {
  if (tools.length === 0) return [];
  const known = tools.flatMap(({ source }) => Object.keys(asObject(asObject(source.inputSchema)?.properties) ?? {}));
  return Array.from(pattern.matchAll(PLACEHOLDER), ([, name = '']) => name)
    .filter((name) => !known.includes(name))
    .map((name) => {
      const meant = likelyGlob(name, known);
      const remedy = meant === undefined ? 'Correct it, or write *.' : `Did you mean {${meant}}?`;
      return `{${name}} in "writes.${key}" is not in the tool's input schema, so it may always stand for *. ${remedy}`;
    });
}

function untouched(
  key: string,
  kind: Topic,
  pattern: string,
  writer: ConnectionPool,
  pools: readonly ConnectionPool[],
): string[] {
  const wide = pattern.replace(PLACEHOLDER, '*');
  const touched = mapTouched({ [kind]: [wide] }, (each) => [each]);
  const reaches = (pool: ConnectionPool): boolean => {
    const names = [...namesIn(pool, kind, 'own'), ...(kind === 'resources' ? [] : namesIn(pool, kind, 'exposed'))];
    const globs = touchedIn(pool.upstream.names, touched, pool === writer)[kind];
    return globs.some((each) => !hasListed(pool) || matchesAny(kind, each, names, kind === 'resources'));
  };
  if (wide === '*' || pools.some(reaches)) return [];
  const names = [...namesIn(writer, kind, 'own'), ...pools.flatMap((pool) => namesIn(pool, kind, 'exposed'))];
  return [matchesNothing(key, kind, pattern, likelyGlob(wide, names))];
}

/** A caller's `allow` sees only the names that clients see. */
function grantWarnings(grant: Reach, pools: readonly ConnectionPool[], builtIn: string[]): string[] {
  const granted = pools.filter(({ upstream }) => upstream.access.covers(grant));
  const inGrant = (key: 'allow' | 'deny', spellings: Spelling[]): string[] =>
    eachGlob(grant[key], (kind, pattern) => {
      const prefixed = granted.filter(({ upstream }) => upstream.names.isPrefixed(kind, pattern));
      if (!(prefixed.length > 0 ? prefixed : granted).every(hasListed)) return [];
      const names = granted.flatMap((pool) => spellings.flatMap((spelling) => namesIn(pool, kind, spelling)));
      return unmatched(key, kind, pattern, kind === 'tools' ? [...names, ...builtIn] : names);
    });
  return [...inGrant('allow', ['exposed']), ...inGrant('deny', ['exposed', 'own'])];
}
