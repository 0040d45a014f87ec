// What a writing tool call invalidates: what the server's `writes` declares for it, or else whatever it could reach.
import type { Write } from '../../cache/cache.js';
import { mapTouched } from '../../cache/invalidation/invalidation.js';
import type { Call } from '../../protocol/call.js';
import { asObject, ExactNumber, type JsonObject } from '../../protocol/json/json.js';
import { lookalikeOf } from '../../protocol/lookalikes.js';
import { TOPICS } from '../../protocol/vocabulary.js';
import type { Item } from '../catalog/items.js';
import { PLACEHOLDER, touchedIn } from '../names/declared-writes.js';
import type { Registry } from '../servers/registry.js';
import type { Upstream } from '../servers/upstream.js';

const MAX_ARGUMENT_LENGTH = 1000;

export function beginWrites(
  registry: Registry,
  upstream: Upstream,
  own: string,
  item: Item | undefined,
  call: Call,
): Write[] {
  const declared = upstream.declaredWrites(own, item);
  if (!declared) return beginUndeclaredWrites(registry, upstream, call);
  const args = asObject(call.params.arguments);
  const touched = mapTouched(declared, (pattern) => [
    pattern.replace(PLACEHOLDER, (_, name: string) => globFor(args, name)),
  ]);
  const others = registry.pools.map((pool) => pool.upstream).filter(({ name }) => name !== upstream.name);
  return [upstream, ...others].flatMap((each) => {
    const there = touchedIn(each.names, touched, each === upstream);
    return TOPICS.some((kind) => there[kind].length > 0) ? each.cache.beginWrite(there) : [];
  });
}

export function beginUndeclaredWrites(registry: Registry, { cache }: Upstream, { client }: Call): Write[] {
  registry.written();
  return [cache.beginWrite(), cache.beginCallerWrite(client.caller)];
}

/** `*` wherever the server could read the argument as something else than its text. */
function globFor(args: JsonObject | undefined, name: string): string {
  const value = args && Object.hasOwn(args, name) && !lookalikeOf(args, name) ? args[name] : undefined;
  if (value instanceof ExactNumber) return /^\d+$/.test(value.source) ? value.source : '*';
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  const plain =
    typeof value === 'string' && value.length <= MAX_ARGUMENT_LENGTH && !/\0|(?:^|\/)\.\.?(?:\/|$)/.test(value);
  return plain ? value : '*';
}
