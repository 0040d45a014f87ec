import { readFile } from 'node:fs/promises';
import { requestJwtAuthorizationGrant } from '@modelcontextprotocol/client';
import { codeOf } from '../../base/system-errors.js';
import type { HttpEndpoint } from '../../config/types.js';
import { fetchFn, reasonOf } from './issuer.js';
import { type IssuerInfo, LoginError } from './store.js';

export const JWT_BEARER = 'urn:ietf:params:oauth:grant-type:jwt-bearer';

/** The JWT to present to the issuer (RFC 7523, section 2.1). Its file is read each time, since such tokens are short-lived. */
export async function assertionFor(
  { url, oauth }: HttpEndpoint,
  { issuer, resource, scope }: IssuerInfo,
): Promise<string> {
  const { assertionFile = '', identityProvider } = oauth ?? {};
  const text = await readFile(assertionFile, 'utf8').catch((error: unknown) => {
    throw new LoginError(`${assertionFile} cannot be read (${codeOf(error)})`, 'Check "oauth.assertionFile"');
  });
  if (!identityProvider) return text.trim();
  const { tokenUrl: tokenEndpoint, ...client } = identityProvider;
  const request = {
    ...client,
    tokenEndpoint,
    idToken: text.trim(),
    audience: issuer,
    resource: resource ?? url,
    scope,
  };
  const { jwtAuthGrant } = await requestJwtAuthorizationGrant({ ...request, fetchFn }).catch((error: unknown) => {
    const remedy = `Check "oauth.identityProvider", and that the ID token in ${assertionFile} is current`;
    throw new LoginError(`the identity provider gave no grant (${reasonOf(error)})`, remedy);
  });
  return jwtAuthGrant;
}
