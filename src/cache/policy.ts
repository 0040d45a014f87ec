// Every decision about whether, and for how long, an answer may be served again.
import type { CacheRule } from '../config/types.js';
import { RpcError } from '../protocol/errors.js';
import { firstGlob } from '../base/glob.js';
import { asNumber, type JsonObject } from '../protocol/json/json.js';
import { UpstreamFailure } from '../protocol/failure.js';
import type { Topic } from '../protocol/vocabulary.js';
import type { Subject } from './invalidation/invalidation.js';
import type { Names } from './request.js';

const MAX_UPSTREAM_TTL_MS = 24 * 3600_000;

export const BYPASS_REASONS = [
  'no-promise', // neither a rule nor the upstream gave a lifetime
  'rule', // a rule says 0
  'upstream-ttl', // the upstream says 0
  'needed-input',
  'error',
  'too-large',
  'write-in-progress',
  'invalidated-in-flight',
  'subscription-pending',
  'file-just-changed', // so lately that another edit could leave the same times
  'files-unchecked', // the request names too many, or one that the proxy may not look at
  'redis-unreachable',
  'store-unusable', // the local store's journal cannot be read or written
] as const;
export type BypassReason = (typeof BYPASS_REASONS)[number];

/** Absolute times. Wall-clock ones, so that a machine's sleep counts. */
export interface Lifetime {
  receivedAt: number;
  freshUntil: number;
  revalidateUntil: number;
  onErrorUntil: number;
  /** How long clients may keep it. Only the upstream can grant that: the proxy could not take it back. */
  sharedUntil: number;
}

type Freshness = { store: true; lifetime: Lifetime } | { store: false; reason: BypassReason };

export type RuleFinder = (subject: Subject) => CacheRule | undefined;

/** A rule may spell a name as the server does, or with the prefix that clients see. */
export function ruleFinder(rules: readonly CacheRule[], names: Names): RuleFinder {
  const finderOf = (kind: Topic): RuleFinder => {
    const globs = rules.flatMap((rule) => rule[kind].map((pattern) => ({ rule, pattern })));
    const prefixed = globs.filter(({ pattern }) => names.isPrefixed(kind, pattern));
    const firstOwn = firstGlob(globs.map(({ pattern }) => pattern));
    const firstPrefixed = firstGlob(prefixed.map(({ pattern }) => pattern));
    return ({ target, exposed }) => {
      const at = firstOwn(target);
      const own = at === -1 ? undefined : globs[at]?.rule;
      const other = prefixed.length > 0 && prefixed[firstPrefixed(exposed ?? names.qualifyUri(target))]?.rule;
      return other && (!own || rules.indexOf(other) < rules.indexOf(own)) ? other : own;
    };
  };
  const finders = { resources: finderOf('resources'), tools: finderOf('tools'), prompts: finderOf('prompts') };
  return (subject) => finders[subject.kind](subject);
}

/** A `ttl` of 0 still keeps an answer that the rule may serve stale. */
export function ruleStores(rule: CacheRule): boolean {
  return rule.ttl + rule.staleWhileRevalidate + rule.staleIfError > 0;
}

export function upstreamTtl(result: JsonObject): number | undefined {
  const ttl = asNumber(result.ttlMs);
  return ttl === undefined ? undefined : Math.floor(Math.min(Math.max(ttl, 0), MAX_UPSTREAM_TTL_MS));
}

export function carriesInput(params: JsonObject): boolean {
  return params.inputResponses !== undefined || params.requestState !== undefined;
}

/** A tool's error, a task or nothing at all is no answer to keep, and goes to its client as it came. */
export function isFinalAnswer(result: JsonObject): boolean {
  const empty = Object.keys(result).every((key) => key === '_meta' || result[key] === undefined);
  return !empty && !result.isError && result.resultType === undefined;
}

export function freshness(
  rule: CacheRule | undefined,
  result: JsonObject,
  hinted: boolean,
  neededInput: boolean,
  now: number,
): Freshness {
  if (neededInput) return { store: false, reason: 'needed-input' };
  const promised = hinted ? upstreamTtl(result) : undefined;
  if (rule && !ruleStores(rule)) return { store: false, reason: 'rule' };
  if (!rule && !promised) return { store: false, reason: promised === 0 ? 'upstream-ttl' : 'no-promise' };
  const ttl = rule?.ttl ?? promised ?? 0;
  const freshUntil = now + (rule?.fallback && promised ? Math.min(ttl, promised) : ttl);
  const lifetime = {
    receivedAt: now,
    freshUntil,
    revalidateUntil: freshUntil + (rule?.staleWhileRevalidate ?? 0),
    onErrorUntil: freshUntil + (rule?.staleIfError ?? 0),
    sharedUntil: Math.min(freshUntil, now + (promised ?? 0)),
  };
  return { store: true, lifetime };
}

/** The part of a lifetime that the upstream granted. Only for that long does `public` share an answer between callers. */
export function promisedPart({ receivedAt, sharedUntil }: Lifetime): Lifetime {
  return { receivedAt, freshUntil: sharedUntil, revalidateUntil: sharedUntil, onErrorUntil: sharedUntil, sharedUntil };
}

export function discardTime({ revalidateUntil, onErrorUntil }: Lifetime): number {
  return Math.max(revalidateUntil, onErrorUntil);
}

export type Age = 'fresh' | 'revalidate' | 'on-error' | 'dead';

export function age(lifetime: Lifetime, now: number): Age {
  // A clock that was set back says nothing about how old the answer is.
  if (now < lifetime.receivedAt) return 'dead';
  if (now < lifetime.freshUntil) return 'fresh';
  if (now < lifetime.revalidateUntil) return 'revalidate';
  return now < lifetime.onErrorUntil ? 'on-error' : 'dead';
}

/** Another machine's lifetime, on this one's clock. */
export function shifted(lifetime: Lifetime, freshUntil: number, now: number): Lifetime {
  const shift = freshUntil - lifetime.freshUntil;
  return {
    receivedAt: now,
    freshUntil,
    revalidateUntil: lifetime.revalidateUntil + shift,
    onErrorUntil: lifetime.onErrorUntil + shift,
    sharedUntil: lifetime.sharedUntil + shift,
  };
}

/** The lifetime of an answer that expires now: only its `staleIfError` time is left. */
export function cutShort(lifetime: Lifetime, now: number): Lifetime {
  const freshUntil = Math.min(lifetime.freshUntil, now);
  const onErrorUntil = freshUntil + lifetime.onErrorUntil - lifetime.freshUntil;
  return { ...lifetime, freshUntil, revalidateUntil: freshUntil, onErrorUntil };
}

/** Whether a writing call that failed in this way may still take effect later. */
export function outcomeUnknown(error: unknown): boolean {
  return error instanceof UpstreamFailure ? error.mayBeRunning : !(error instanceof RpcError);
}
