import { hash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { glob } from '../../base/glob.js';
import { getOrAdd } from '../../base/maps.js';
import { templateGlob } from '../../base/uri-template.js';
import { keyOf, significantMeta } from '../../cache/entries/keys.js';
import { carriesInput, isFinalAnswer, upstreamTtl } from '../../cache/policy.js';
import { asObject, Bulk, encode, type JsonObject, stringify } from '../../protocol/json/json.js';
import { byteLength, piecesOf } from '../../protocol/json/payload.js';
import { methodOf } from '../../protocol/methods.js';
import { decodeResult } from '../../protocol/results.js';
import type { Topic } from '../../protocol/vocabulary.js';
import type { Observation } from '../advice/history.js';
import { asksForRoots, givenInArguments, givenInUri, isGivenFolder } from '../advice/outside.js';
import { DEFAULT_OVER, mostBytesOf } from '../results/size.js';
import type { Upstream } from '../servers/upstream.js';
import { namedFiles } from './cached.js';
import type { RoutedCall, Step } from './routed-call.js';

const [MAX_NAME_LENGTH, MAX_META_KEYS, MAX_TEMPLATES, HASH_LENGTH] = [300, 8, 500, 12];

/** Notes the calls that reach a server, for the advice on caching. Under load it samples them. */
export const observed: Step = (next) => (routed) => {
  const { call, connection, target, writes, prefetch } = routed;
  const { kind } = methodOf(call.method);
  if (!kind || target === undefined || prefetch) return next(routed);
  const { observations, name } = connection.upstream;
  const sampled = observations.takeSample();
  if (!sampled && !writes) return next(routed);
  const start = observations.now();
  const describe = (): Observation => observationOf(routed, kind, target, start);
  const note = (result?: JsonObject): void => {
    if (!sampled) return observations.addUnsampledWrite(name, target, start, describe);
    const bytes = result && kind === 'tools' ? mostBytesOf(result) : 0;
    const observation = { ...describe(), largeBytes: bytes > DEFAULT_OVER ? bytes : undefined };
    if (result && isCacheable(routed, result)) addSample(routed, observation, result);
    else if (result && asksForRoots(result)) observations.add({ ...observation, hasFolder: true });
    else if (kind === 'tools') observations.add(observation);
  };
  return Promise.resolve(next(routed)).then(
    (fetched) => {
      note(sampled ? decodeResult(fetched.result) : undefined);
      return fetched;
    },
    (error: unknown) => {
      note();
      throw error;
    },
  );
};

/** Whether a rule could make a difference. Large arguments would cost more to hash than their rare repeats are worth. */
function isCacheable({ call: { method, params } }: RoutedCall, result: JsonObject): boolean {
  if (params.task !== undefined || params.arguments instanceof Bulk || carriesInput(params)) return false;
  return isFinalAnswer(result) && !(methodOf(method).cacheHints && upstreamTtl(result));
}

const givenFolders = new WeakMap<Upstream, boolean>();

function observationOf(
  { call, connection, item }: RoutedCall,
  kind: Topic,
  target: string,
  start: number,
): Observation {
  const { upstream, catalog } = connection;
  const end = upstream.observations.now();
  const folder = upstream.surroundings?.path;
  const givenFolder =
    folder !== undefined && getOrAdd(givenFolders, upstream, () => isGivenFolder(upstream.server.endpoint, folder));
  const common = {
    server: upstream.name,
    kind,
    start,
    end,
    hasFolder: givenFolder || connection.askedForRoots || undefined,
  };
  if (kind !== 'resources') {
    const hint = asObject(item?.source.annotations)?.readOnlyHint;
    const names = { target: storable(upstream, target), exposed: storable(upstream, item?.exposed ?? target) };
    const args = call.params.arguments;
    const given = args instanceof Bulk ? undefined : givenInArguments(asObject(args) ?? {}, item?.source, folder);
    return { ...common, ...names, given, hint: typeof hint === 'boolean' ? hint : undefined };
  }
  const templates = catalog.list('resourceTemplates').items.slice(0, MAX_TEMPLATES);
  const template = templates.map(({ own }) => templateGlob(own)).find((pattern) => glob(pattern)(target));
  // A URI's query and user hold arguments and credentials.
  const uri = target.replace(/\?.+/s, '?*').replace(/^([^/]*\/\/)[^/]*@/, '$1*@');
  const given = givenInUri(target, folder);
  return { ...common, given, target: storable(upstream, uri), template: template && storable(upstream, template) };
}

function addSample(routed: RoutedCall, observation: Observation, result: JsonObject): void {
  const { call, connection, target = '' } = routed;
  const { method, params, client } = call;
  const { upstream } = connection;
  // An edit to a named file would have ended the entry, so it does not count as a change by itself.
  const asked = keyOf(method, target, { ...params, _meta: undefined }) + (namedFiles(routed)?.stamp ?? '');
  const digest = hash(
    'sha256',
    [upstream.identity, client.caller.partition, client.roots?.key, asked].join(),
    'buffer',
  );
  // The part of the digest that is not stored keeps a short answer or value from being guessed by its checksum.
  const seed = digest.readUInt32LE(HASH_LENGTH);
  const payload = encode({ ...result, _meta: undefined, ttlMs: undefined });
  const meta = Object.entries(significantMeta(params, []) ?? {})
    .toSorted(([a], [b]) => (a < b ? -1 : 1))
    .slice(0, MAX_META_KEYS)
    .map(([key, value]) => [storable(upstream, key), crc32(stringify(value ?? null), seed)] as const);
  observation.request = digest.toString('base64url', 0, HASH_LENGTH);
  observation.answer = piecesOf(payload).reduce((sum: number, piece) => crc32(piece, sum), seed);
  if (meta.length > 0) observation.meta = Object.fromEntries(meta);
  upstream.observations.add(observation, byteLength(payload));
}

/** A glob that matches `name`, without its secrets and of bounded length. */
function storable({ redact }: Upstream, name: string): string {
  const shown = redact(name);
  return shown.length > MAX_NAME_LENGTH ? `${shown.slice(0, MAX_NAME_LENGTH)}*` : shown;
}
