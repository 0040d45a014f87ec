// Files hold other clients' keys beside ours, so an unknown key cannot simply be refused. One that may have been
// meant for the proxy is, because ignoring a misspelt "deny" or "clients" would fail open.
import type { Diagnostics, KeyPath } from '../checks/diagnostics.js';
import { isObject } from '../../protocol/json/json.js';
import { cacheRuleSchema, configSchema, serverSchema } from '../schema.js';
import { likelyMeant } from '../checks/spelling.js';

const SERVER_KEYS = Object.keys(serverSchema.shape);
const TOP_KEYS = Object.keys(configSchema.shape);
const RESTRICTIVE = /den[yi]|allow|block|forbid|exclu|inclu|disabl|restrict|filter|(white|black)list|tools$/i;

const BELONGS_ELSEWHERE = new Map([
  ...Object.keys(cacheRuleSchema.shape).map((key) => [key, 'inside "cache"'] as const),
  ...['maxSize', 'maxEntrySize', 'redis'].map((key) => [key, 'inside the top-level "cache"'] as const),
  ...['allow', 'deny'].map((key) => [key, "in a server's or a client's entry"] as const),
  ...['resources', 'prompts'].map((key) => [key, 'inside "allow" or "deny"'] as const),
  ...['clients', 'jwt', 'limits', 'mcpServers', 'toolSearch'].map((key) => [key, 'at the top level'] as const),
]);

/** Settings of a client's own interface, such as which calls it confirms. They say nothing about the server. */
const CLIENT_ONLY = new Set(
  `alwaysAllow autoApprove autoApproveAll autoStart alwaysLoad trust description name title icon version gallery dev
  source settings remote watchPaths required supports_parallel_tool_calls default_tools_approval_mode
  targetAudience targetServiceAccount extension fromMarketplace remoteConfigured metadata autoApprovedTools
  deferTools disableToolCache slowConnectionThresholdMs filterMapping oauthPublicClient isDefaultServer sourcePath codemode
  bundled display_name faviconUrl serverName sourceFile with`.split(/\s+/),
);
const CLIENT_ONLY_TOP = new Set(['inputs', 'sandbox', 'preferences', 'globalShortcut']);
/** These resemble the proxy's keys, and in a client's settings are the client's own. */
const LOOKALIKES = new Set(['tools', 'resources', 'prompts', 'schema']);
const COMMENT = /^[_$]?comment$/;

export function checkServerKey(path: KeyPath, value: unknown, translated: string[], diagnostics: Diagnostics): void {
  const key = String(path.at(-1));
  if (CLIENT_ONLY.has(key) || COMMENT.test(key)) return;
  const remedy = remedyFor(key, value, [...SERVER_KEYS, ...translated]);
  if (remedy) diagnostics.error(path, `unknown key. ${remedy}`);
  else diagnostics.warn(path, 'unknown key, ignored.');
}

/** `shared` is a client's general settings file, where most keys have nothing to do with MCP. */
export function checkTopKey(key: string, value: unknown, shared: boolean, diagnostics: Diagnostics): void {
  if (CLIENT_ONLY_TOP.has(key) || COMMENT.test(key)) return;
  if (shared && LOOKALIKES.has(key) && !(isObject(value) && ('allow' in value || 'deny' in value))) return;
  const guessesAtAuth = /^(auth\w*|tokens?|users)$/i.test(key) && 'To require tokens, use "clients" or "jwt".';
  const remedy = shared ? typoRemedy(key, TOP_KEYS) : guessesAtAuth || remedyFor(key, value, TOP_KEYS);
  if (remedy) diagnostics.error([key], `unknown key. ${remedy}`);
  else if (!shared) diagnostics.warn([key], 'unknown key, ignored.');
}

function typoRemedy(key: string, known: string[]): string | undefined {
  const home = BELONGS_ELSEWHERE.get(key);
  if (home) return `It belongs ${home}.`;
  const meant = likelyMeant(key, known);
  return meant && `Did you mean "${meant}"?`;
}

function remedyFor(key: string, value: unknown, known: string[]): string | undefined {
  const holdsPatterns = isObject(value) && ['tools', 'resources', 'prompts'].some((kind) => kind in value);
  const typo = typoRemedy(key, known);
  if (typo || !(holdsPatterns || RESTRICTIVE.test(key))) return typo;
  return 'To restrict a server, give it "allow" or "deny", as in "deny": { "tools": ["delete_*"] }.';
}
