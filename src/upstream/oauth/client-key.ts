import { createPrivateKey, type KeyObject } from 'node:crypto';
import { type AddClientAuthentication, createPrivateKeyJwtAuth } from '@modelcontextprotocol/client';
import type { HttpEndpoint } from '../../config/types.js';
import { LoginError } from './store.js';

const ALGORITHMS: Record<string, string> = {
  rsa: 'RS256',
  prime256v1: 'ES256',
  secp384r1: 'ES384',
  secp521r1: 'ES512',
};

/** Authenticates a client that has a `privateKey`, by `private_key_jwt` (RFC 7523, section 2.2). */
export function signedByKey({ oauth }: HttpEndpoint): AddClientAuthentication | undefined {
  if (!oauth?.privateKey || !oauth.clientId) return undefined;
  const key = parseKey(oauth.privateKey);
  const alg = ALGORITHMS[key?.asymmetricKeyDetails?.namedCurve ?? key?.asymmetricKeyType ?? ''];
  if (!key || !alg) {
    throw new LoginError('"oauth.privateKey" cannot sign', 'Give it an unencrypted RSA or EC key in PEM form');
  }
  const privateKey = key.export({ type: 'pkcs8', format: 'pem' }).toString();
  return createPrivateKeyJwtAuth({ issuer: oauth.clientId, subject: oauth.clientId, privateKey, alg });
}

function parseKey(pem: string): KeyObject | undefined {
  try {
    return createPrivateKey(pem);
  } catch {
    return undefined;
  }
}
