import { LRUCache } from 'lru-cache';
import type { GrantKind, JwtConfig } from '../../config/types.js';
import type { Caller } from '../../protocol/caller.js';
import { newCaller, AuthFailure, type AuthResult, type VerifiedToken } from './callers.js';
import type { TokenHolder } from './claims.js';
import type { Issuer } from './issuer.js';

interface JwtCaller extends Caller {
  /** With only those of its scopes, roles and groups that the config knows. */
  holder: TokenHolder;
  presented(token: string): void;
}

const KINDS = ['scopes', 'roles', 'groups'] as const;
const REMEMBERED = 10_000;

/** The callers that authenticate with a JWT. A signature is checked once, not on every request. */
export class JwtCallers {
  readonly #verified = new LRUCache<string, VerifiedToken & { caller: JwtCaller }>({ max: REMEMBERED });
  readonly #callers = new LRUCache<string, JwtCaller>({ max: REMEMBERED });
  #issuer: Promise<Issuer> | undefined;

  constructor(private readonly config: JwtConfig) {}

  identify(token: string, key: string): VerifiedToken | Promise<AuthResult> {
    const verified = this.#verified.get(key);
    if (!verified || Date.now() >= verified.expiresAt) return this.#verify(token, key);
    verified.caller.presented(token);
    return verified;
  }

  isStillValid(caller: Caller | JwtCaller): boolean {
    return 'holder' in caller && this.#callerFor(caller.holder).partition === caller.partition;
  }

  async #verify(token: string, key: string): Promise<AuthResult> {
    this.#issuer ??= import('./issuer.js').then(({ Issuer }) => new Issuer(this.config));
    const claims = await (await this.#issuer).verify(token);
    if (claims instanceof AuthFailure) return claims;
    const caller = this.#callerFor(claims);
    if (caller.grants?.length === 0) return new AuthFailure('insufficient_scope', this.#whatIsLacking(), caller.name);
    const verified = { caller, expiresAt: claims.expiresAt };
    this.#verified.set(key, verified);
    caller.presented(token);
    return verified;
  }

  /** A refreshed token yields the same caller, and so keeps its sessions, connections and cache entries. */
  #callerFor({ subject, tenant, held }: TokenHolder): JwtCaller {
    const { scopes, roles, groups, ...trust } = this.config;
    const known = (kind: GrantKind): string[] =>
      Object.keys(this.config[kind] ?? {})
        .filter((name) => held[kind].includes(name))
        .sort();
    const granted = { scopes: known('scopes'), roles: known('roles'), groups: known('groups') };
    const grants = KINDS.flatMap((kind) => granted[kind].flatMap((name) => this.config[kind]?.[name] ?? []));
    // Whoever has only scopes keeps the identity that 0.1.0 gives it, so that replicas of both agree during an upgrade.
    const more = tenant || granted.roles.length + granted.groups.length > 0 ? [tenant, granted] : [];
    const identity = ['jwt', trust, subject, granted.scopes, ...more];
    const fresh = newCaller(subject, identity, (scopes ?? roles ?? groups) && grants);
    let latest = '';
    const caller = this.#callers.get(fresh.partition) ?? {
      ...fresh,
      holder: { subject, tenant, held: granted },
      jwt: () => latest,
      presented: (token: string) => void (latest = token),
    };
    this.#callers.set(caller.partition, caller);
    return caller;
  }

  /** Anybody with a valid token reads this, so it names no roles or groups. */
  #whatIsLacking(): string {
    const { scopes = {}, roles, groups } = this.config;
    const names = Object.keys(scopes).join(', ');
    const lacks = [names && `none of the scopes ${names}`, (roles ?? groups) && 'no role or group with a grant'];
    return `The token has ${lacks.filter(Boolean).join(', and ') || 'no scope with a grant'}`;
  }
}
