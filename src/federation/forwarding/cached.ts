import { digest } from '../../base/digest.js';
import { keyOf, privateKey, publicKey } from '../../cache/entries/keys.js';
import { filesNamedIn, type NamedFiles } from '../../cache/named-files.js';
import type { Fetched, KeyPair } from '../../cache/request.js';
import type { Call } from '../../protocol/call.js';
import type { JsonObject } from '../../protocol/json/json.js';
import { methodOf } from '../../protocol/methods.js';
import type { UpstreamConnection } from '../servers/connection.js';
import { entryKey, storedEntryKey } from '../sharing.js';
import type { RoutedCall, Step } from './routed-call.js';

const NO_URIS: readonly string[] = [];

/** Describes a request to its upstream's cache, which calls `next` only on a miss. */
export const cached: Step = (next) =>
  function serve(routed: RoutedCall): ReturnType<typeof next> {
    const { call, connection, target, item, writes, prefetch } = routed;
    const { method, params } = call;
    const { kind, cacheHints } = methodOf(method);
    if (!kind || target === undefined || writes || params.task !== undefined) return next(routed);
    const { cache } = connection.upstream;
    const exposed = kind === 'resources' ? undefined : (item?.exposed ?? target);
    const rule = cache.ruleFor({ kind, target, exposed });
    // Read-only does not mean repeatable, and a server can promise a lifetime only where there are caching hints.
    if (!rule && !cacheHints) return next(routed);
    // The keys depend on the server's era.
    const starting = !connection.handshake && connection.wake();
    if (starting) return call.cancellation.race(starting).then(() => serve(routed));
    if (rule?.warm && !prefetch && kind === 'resources') {
      connection.warmReads.add(target, call.client, entryKey(connection, call).client);
    }
    const asked = keyOf(method, target, params, rule?.ignoreMeta);
    const keys = memoryKeys(connection, call, asked);
    const files = namedFiles(routed);
    return cache.serve({
      kind,
      target,
      exposed,
      uris: kind === 'resources' ? [target] : NO_URIS,
      privateKey: keys.private,
      publicKey: keys.public,
      // A copy for files that have changed since is never asked for again, and expires.
      storedKeys: () => storedKeys(connection, call, files ? `${asked}\0${files.stamp}` : asked),
      files,
      rule,
      keepOnWrite: rule?.keepOnWrite ?? false,
      call,
      prefetch,
      origin: connection,
      fetch: (proxied) => next({ ...routed, call: proxied }) as Promise<Fetched<JsonObject>>,
    });
  };

/** Only a server on this machine can read its files. */
export function namedFiles({ call: { method, params }, connection, target }: RoutedCall): NamedFiles | undefined {
  return connection.upstream.surroundings && filesNamedIn(method === 'resources/read' ? target : params.arguments);
}

/** The keys of an answer in this process's memory. Both end in `asked`. */
export function memoryKeys(
  connection: UpstreamConnection,
  call: Pick<Call, 'method' | 'client'>,
  asked: string,
): KeyPair {
  const { client, caller } = entryKey(connection, call);
  const common = `${connection.serial}\n${client}${asked}`;
  return { private: privateKey(caller, common), public: publicKey(common) };
}

async function storedKeys(connection: UpstreamConnection, call: Call, asked: string): Promise<KeyPair | undefined> {
  const key = storedEntryKey(connection, call, await connection.rootsKey());
  if (!key) return undefined;
  const forCaller = (caller: string | null): string => digest(JSON.stringify({ ...key, caller }) + asked);
  return { private: forCaller(key.caller), public: forCaller(null) };
}
