import { isEntra, isGuid, isMultiTenant, TENANT_PLACEHOLDER } from '../../base/entra.js';
import type { ServerEntry } from '../dialects/entry.js';
import type { KeyPath } from '../checks/diagnostics.js';
import type { ParsedGrant, ParsedSettings } from '../schema.js';
import type { AuthConfig, GrantKind, JwtConfig } from '../types.js';
import type { Grant } from '../../protocol/caller.js';
import type { ValueReader } from '../values/reader.js';
import { findServer } from './servers.js';

/** `entries` includes disabled servers, so that switching one off does not break the grants that name it. */
export function resolveAuth(
  { clients, jwt }: ParsedSettings,
  entries: ServerEntry[],
  reader: ValueReader,
): AuthConfig | undefined {
  const { diagnostics } = reader;
  if (!clients && !jwt) return undefined;
  if (!jwt && Object.keys(clients ?? {}).length === 0) {
    diagnostics.warn(['clients'], 'is empty, so nobody can connect.');
  }

  const holders = new Map<string, string>();
  return {
    clients: Object.entries(clients ?? {}).map(([name, client]) => ({
      name,
      token: claimToken(name, client.token),
      ...resolveGrant(['clients', name], client),
    })),
    ...(jwt && { jwt: resolveJwt(jwt) }),
  };

  function claimToken(name: string, written: string): string {
    const at = ['clients', name, 'token'];
    const token = reader.checked(at, written, 'a token of ASCII characters without spaces', (t) => /^[!-~]+$/.test(t));
    if (token === undefined) return '';
    const holder = holders.get(token);
    if (holder !== undefined) diagnostics.error(at, `is also the token of "${holder}". Give each client its own.`);
    holders.set(token, name);
    reader.context.secrets.add(token);
    return token;
  }

  function resolveJwt({ scopes, roles, groups, tenants, ...written }: NonNullable<typeof jwt>): JwtConfig {
    const { audience, jwksUri } = written;
    // The placeholder is how the multi-tenant issuer calls itself, but no address that a client could be sent to.
    const issuer = reader.webUrl(['jwt', 'issuer'], written.issuer)?.replace(TENANT_PLACEHOLDER, 'common') ?? '';
    const grants = (kind: GrantKind, byName: Record<string, ParsedGrant>): Record<string, Grant> =>
      Object.fromEntries(
        Object.entries(byName).map(([name, grant]) => [name, resolveGrant(['jwt', kind, name], grant)]),
      );
    if (tenants && issuer && !isMultiTenant(issuer)) {
      diagnostics.error(['jwt', 'tenants'], 'needs an issuer with "organizations" or "common" in place of a tenant.');
    } else if (!tenants?.length && isMultiTenant(issuer) && (tenants || isEntra(issuer))) {
      diagnostics.error(['jwt', 'issuer'], 'signs for every tenant. List the ids of those to admit in "tenants".');
    }
    const tenantId = (id: string, index: number): string =>
      reader.checked(['jwt', 'tenants', index], id, "a tenant's id, which is a GUID", isGuid)?.toLowerCase() ?? '';
    return {
      ...written,
      issuer,
      audience: reader.checked(['jwt', 'audience'], audience, 'a name or URL', (text) => text !== '') ?? '',
      ...(jwksUri && { jwksUri: reader.webUrl(['jwt', 'jwksUri'], jwksUri) }),
      ...(tenants && { tenants: tenants.map(tenantId) }),
      ...(scopes && { scopes: grants('scopes', scopes) }),
      ...(roles && { roles: grants('roles', roles) }),
      ...(groups && { groups: grants('groups', groups) }),
    };
  }

  function resolveGrant(at: KeyPath, { servers, allow, deny, admin, headers, rateLimit }: ParsedGrant): Grant {
    servers?.forEach((name, index) => findServer(name, entries, [...at, 'servers', index], diagnostics));
    const sent = Object.entries(headers).map(([name, written]) => {
      const path = [...at, 'headers', name];
      const entry = findServer(name, entries, path, diagnostics);
      if (entry?.keys.command ?? entry?.keys.server) {
        diagnostics.error(path, 'only a server with a "url" takes headers.');
      }
      return [name, reader.headers(path, written, 'required')] as const;
    });
    return {
      ...(servers && { servers }),
      ...(rateLimit && { rateLimit }),
      allow,
      deny,
      admin,
      headers: Object.fromEntries(sent),
    };
  }
}
