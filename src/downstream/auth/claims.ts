import type { JWTPayload } from 'jose';
import { isEntra } from '../../base/entra.js';
import type { GrantKind, JwtConfig } from '../../config/types.js';
import { isObject } from '../../protocol/json/json.js';
import { AuthFailure } from './callers.js';
import { fullNames } from './scope-names.js';

/** Whose a token is, and what it holds. */
export interface TokenHolder {
  subject: string;
  /** Set with a multi-tenant issuer, where a subject is unique only within its tenant. */
  tenant: string | undefined;
  held: Record<GrantKind, string[]>;
}

export interface TokenClaims extends TokenHolder {
  expiresAt: number;
}

export function claimsOf(jwt: JwtConfig, payload: JWTPayload): TokenClaims | AuthFailure {
  const { sub, tid, exp = 0 } = payload;
  if (typeof sub !== 'string' || sub === '') return invalid('it has no "sub" claim');
  if (exp * 1000 <= Date.now()) return invalid('it has expired');
  if (isIdToken(jwt, payload)) return invalid('it is an ID token. Send an access token');
  const held = { scopes: scopesOf(jwt, payload), roles: rolesOf(jwt, payload), groups: groupsOf(jwt, payload) };
  return { subject: sub, tenant: jwt.tenants && String(tid), held, expiresAt: exp * 1000 };
}

export function invalid(why: string): AuthFailure {
  return new AuthFailure('invalid_token', `The token is not valid: ${why}`);
}

/** An ID token is for the application that signed the user in, and may have the same issuer, audience and roles. */
function isIdToken({ issuer }: JwtConfig, payload: JWTPayload): boolean {
  const has = (...claims: string[]): boolean => claims.some((claim) => payload[claim] !== undefined);
  // Cognito and Keycloak say which kind it is.
  if (payload.token_use === 'id' || payload.typ === 'ID') return true;
  if (payload.token_use === 'access' || payload.typ === 'Bearer' || has('scope', 'scp')) return false;
  // Entra ID's access tokens name the client that they were issued to. Elsewhere, OpenID Connect's own claims tell.
  return isEntra(issuer) ? !has('azp', 'appid') : has('nonce', 'at_hash', 'c_hash');
}

/** RFC 9068 has `scope`, Entra ID and Okta send `scp`, and Entra ID puts an application's own permissions in `roles`. */
function scopesOf(jwt: JwtConfig, { scope, scp, roles }: JWTPayload): string[] {
  const words = (claim: unknown): string[] => names(claim).flatMap((each) => each.split(' '));
  const short = [...words(scp), ...names(roles)];
  return [...words(scope), ...short, ...fullNames(jwt, short)];
}

/** `permissions` is Auth0's. Keycloak has roles of the realm and of each client, of which only the audience's count. */
function rolesOf({ rolesClaim, audience }: JwtConfig, payload: JWTPayload): string[] {
  if (rolesClaim) return names(payload[rolesClaim]);
  const { roles, permissions, realm_access: realm, resource_access: clients } = payload;
  return names(roles, permissions, member(realm, 'roles'), member(member(clients, audience), 'roles'));
}

function groupsOf({ groupsClaim }: JwtConfig, payload: JWTPayload): string[] {
  return groupsClaim ? names(payload[groupsClaim]) : names(payload.groups, payload['cognito:groups']);
}

function names(...claims: unknown[]): string[] {
  return claims.flat().filter((name) => typeof name === 'string');
}

function member(claim: unknown, key: string): unknown {
  return isObject(claim) ? claim[key] : undefined;
}
