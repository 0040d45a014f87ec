import { hash } from 'node:crypto';
import { isObject } from '../../protocol/json/json.js';
import { serverSchema } from '../schema.js';
import { fold } from '../checks/spelling.js';
import type { Dialect, Keys } from './dialect.js';

const SPELLINGS = new Map([
  ...Object.keys(serverSchema.shape.oauth.unwrap().shape).map((key) => [fold(key), key] as const),
  ['granttype', 'grant'],
  ['audiences', 'audience'],
  ['scope', 'scopes'],
  ['oauthscopes', 'scopes'],
  ['redirectport', 'callbackPort'],
  ['callbackurl', 'redirectUri'],
  ['redirecturl', 'redirectUri'],
  ['authorizationendpoint', 'authorizationUrl'],
  ['tokenendpoint', 'tokenUrl'],
  ['registrationendpoint', 'registrationUrl'],
]);

const UNUSED = new Set(['enabled', 'tokenParamName', 'clientName'].map(fold));
/** Cline keeps the state of its own login under `oauth`. */
const LOGIN_STATE = [
  'tokens',
  'clientInformation',
  'codeVerifier',
  'discoveryState',
  'lastAuthenticatedAt',
  'lastError',
];

/** Another client's OAuth settings under the proxy's names. What it does not know is left for the validator. */
export function translateOAuth(settings: unknown): unknown {
  if (settings === true) return {};
  if (settings === false) return undefined;
  if (!isObject(settings)) return settings;
  if (settings.enabled === false) return undefined;
  if (LOGIN_STATE.some((key) => key in settings)) return {};

  const translated = Object.entries(settings).flatMap(([key, value]): [string, unknown][] => {
    const folded = fold(key);
    const ours = SPELLINGS.get(folded) ?? key;
    if (value === null || UNUSED.has(folded) || (value === '' && /Ur[il]$|^issuer$/.test(ours))) return [];
    // Gemini CLI sends its list as one parameter.
    if (ours === 'audience' && Array.isArray(value)) {
      return value.length > 0 ? [[ours, value.map(String).join(' ')]] : [];
    }
    return [[ours, typeof value === 'string' ? translateText(ours, value) : value]];
  });
  return Object.fromEntries(translated);
}

/** Codex sets the callback of all its servers at the top of its file. */
export function inheritCallback(keys: Record<string, unknown>, document: Record<string, unknown>): void {
  const { oauth } = keys;
  if (!isObject(oauth) || 'redirectUri' in oauth || 'callbackPort' in oauth) return;
  const { mcp_oauth_callback_url: redirectUri, mcp_oauth_callback_port: callbackPort } = document;
  keys.oauth = { ...oauth, ...(redirectUri ? { redirectUri } : {}), ...(callbackPort ? { callbackPort } : {}) };
}

/** A client that was registered beforehand is registered with the redirect URI that its MCP client sends. */
export function keepRedirectUri(keys: Keys, written: Keys, { redirectUri }: Dialect): void {
  const { oauth, url } = keys;
  if (!redirectUri || !isObject(oauth) || !oauth.clientId || typeof url !== 'string') return;
  const own = translateOAuth(written.oauth);
  if (isObject(own) && own.redirectUri) return;
  keys.oauth = { ...oauth, redirectUri: redirectUri(oauth, url) };
}

/** Codex ends its callback with an id of the server: the start of the SHA-256 of its URL. */
export function codexRedirectUri({ redirectUri = 'http://127.0.0.1/callback' }: Keys, url: string): string {
  const id = hash('sha256', (URL.parse(url)?.href ?? url).replace(/#.*/s, ''), 'buffer')
    .subarray(0, 9)
    .toString('base64url');
  return String(redirectUri).replace(/\/?(?=\?|$)/, `/${id}`);
}

function translateText(key: string, text: string): unknown {
  if (key === 'scopes') return text.split(/\s+/).filter(Boolean);
  // Kiro and Amazon Q take a bare host and port.
  const bare = key === 'redirectUri' && /^(localhost|127\.0\.0\.1)?(:\d+.*)$/.exec(text);
  return bare ? `http://${bare[1] ?? '127.0.0.1'}${bare[2]}` : text;
}
