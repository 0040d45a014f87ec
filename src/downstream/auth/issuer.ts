import { createRemoteJWKSet, customFetch, errors, type JWK, jwtVerify, type JWTVerifyGetKey } from 'jose';
import { withCertificateRemedy } from '../../base/certificates.js';
import { isAliasOf, TENANT_PLACEHOLDER } from '../../base/entra.js';
import type { JwtConfig } from '../../config/types.js';
import { messageOf } from '../../protocol/errors.js';
import { outboundFetch } from '../../base/outbound-fetch.js';
import { AuthFailure } from './callers.js';
import { type TokenClaims, claimsOf, invalid } from './claims.js';
import { whyForeign } from './trust.js';

type KeySet = ReturnType<typeof createRemoteJWKSet>;
type PublishedKey = JWK & { issuer?: unknown };

// Public-key algorithms only: a published key must never serve as an HMAC secret.
const ALGORITHMS = 'RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 EdDSA Ed25519'.split(' ');
const TIMEOUT_MS = 5000;
/** An issuer whose clock runs ahead dates its tokens in our future. */
const EARLY_SECONDS = 60;

class KeysUnavailable extends Error {}

/** Checks tokens against the keys that an authorization server publishes. */
export class Issuer {
  #keys: Promise<KeySet> | undefined;

  constructor(private readonly config: JwtConfig) {}

  async verify(token: string): Promise<TokenClaims | AuthFailure> {
    const checks = { algorithms: ALGORITHMS, requiredClaims: ['exp'], clockTolerance: EARLY_SECONDS };
    try {
      const { payload, protectedHeader } = await jwtVerify(token, this.#key, checks);
      const published: PublishedKey[] = (await this.#keys)?.jwks()?.keys ?? [];
      const keyIssuer = published.find(({ kid }) => kid === protectedHeader.kid || !protectedHeader.kid)?.issuer;
      const fault = whyForeign(this.config, payload, keyIssuer);
      return fault ? invalid(fault) : claimsOf(this.config, payload);
    } catch (error) {
      return error instanceof KeysUnavailable
        ? new AuthFailure(
            'issuer_unreachable',
            `The keys of ${this.config.issuer} could not be fetched: ${error.message}`,
          )
        : invalid(messageOf(error));
    }
  }

  readonly #key: JWTVerifyGetKey = async (header, token) => {
    try {
      this.#keys ??= this.#findKeys().catch((error: unknown) => {
        this.#keys = undefined;
        throw error;
      });
      const keys = await this.#keys;
      return await keys(header, token);
    } catch (error) {
      if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys) throw error;
      throw new KeysUnavailable(withCertificateRemedy(messageOf((error as Error).cause ?? error)));
    }
  };

  async #findKeys(): Promise<KeySet> {
    const { jwksUri } = this.config;
    return createRemoteJWKSet(new URL(jwksUri ?? (await discoverJwksUri(this.config))), {
      timeoutDuration: TIMEOUT_MS,
      [customFetch]: outboundFetch,
    });
  }
}

/** OpenID Connect Discovery appends its suffix to the issuer; RFC 8414 puts its own before the path. */
async function discoverJwksUri({ issuer, tenants }: JwtConfig): Promise<string> {
  const { origin, pathname } = new URL(issuer);
  const path = pathname.replace(/\/$/, '');
  for (const place of [`${path}/.well-known/openid-configuration`, `/.well-known/oauth-authorization-server${path}`]) {
    const response = await outboundFetch(origin + place, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) {
      await response.body?.cancel();
      continue;
    }
    const metadata = (await response.json()) as { issuer?: unknown; jwks_uri?: unknown };
    const name = String(metadata.issuer);
    if (name !== issuer && !(tenants && isAliasOf(issuer, name))) {
      const remedy = TENANT_PLACEHOLDER.test(name)
        ? 'List the tenants to admit in jwt.tenants'
        : 'Set jwt.issuer to exactly that';
      throw new Error(`it calls itself ${JSON.stringify(metadata.issuer)}. ${remedy}`);
    }
    if (typeof metadata.jwks_uri === 'string') return metadata.jwks_uri;
  }
  throw new Error('no metadata of it names them. Set jwt.jwksUri');
}
