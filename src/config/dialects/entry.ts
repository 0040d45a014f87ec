import * as z from 'zod';
import { LONGEST_TIMER_MS } from '../../base/waiting.js';
import type { Diagnostics, KeyPath } from '../checks/diagnostics.js';
import { isObject } from '../../protocol/json/json.js';
import { serverSchema } from '../schema.js';
import { fold } from '../checks/spelling.js';
import { validate } from '../checks/validate.js';
import type { Dialect } from './dialect.js';
import { flatten } from './layouts.js';
import { translateOAuth } from './oauth.js';
import { mapStrings, translateVariables } from './references.js';
import { checkServerKey } from './stray-keys.js';
import { denyTools } from './tool-rules.js';
import { whyUnsupported } from './unsupported.js';

/** One server of any client's file, in the proxy's own keys. */
export interface ServerEntry {
  name: string;
  /** In the client's keys. */
  written: Record<string, unknown>;
  /** Not yet validated. */
  keys: Record<string, unknown>;
  /** Where a path within `keys` stands in the file. */
  locate(this: void, path: KeyPath): KeyPath;
  /** Set when the proxy cannot run this server as its client would: the reason. */
  unsupported?: string;
  /** The folder that its client would start it in. */
  workspace?: string;
  /** The key under `projects` that it stands in. */
  project?: string;
  /** The plugin that brings it, as `name@marketplace`. */
  plugin?: string;
  /** It stands in a project's section of the user's file. */
  isPrivate?: boolean;
  /** Off only because it is no object. */
  isMalformed?: boolean;
  /** Off only because it belongs to a project that is not the current one. */
  ofOtherProject?: boolean;
}

/** Adds what a client's lists say about this server to its keys. */
export type Restriction = (entry: ServerEntry) => void;

const names = z.array(z.string()).optional();
const amount = z.number().nonnegative('must not be negative.').optional();

/** Other clients' keys that change what a server does. */
const foreignSchema = z.object({
  serverUrl: z.string().optional(),
  httpUrl: z.string().optional(),
  transport: z.string().optional(),
  transportType: z.string().optional(),
  enabled: z.boolean().optional(),
  timeout: z.union([amount, z.string()], 'must be a number. Better, use "requestTimeout" with a unit.').optional(),
  tool_timeout_sec: amount,
  startup_timeout_sec: amount,
  startup_timeout_ms: amount,
  disabledTools: names,
  excludeTools: names,
  disabled_tools: names,
  includeTools: names,
  enabled_tools: names,
  enabledTools: names,
  tools: z.union([names, z.record(z.string(), z.unknown())], 'must be a list of tool names.').optional(),
  env_vars: z.array(z.union([z.string(), z.object({ name: z.string() }).transform(({ name }) => name)])).optional(),
  env_keys: names,
  bearer_token_env_var: z.string().optional(),
  http_headers: z.record(z.string(), z.string()).optional(),
  env_http_headers: z.record(z.string(), z.string()).optional(),
  auth: z.unknown().optional(),
  scopes: names,
  oauthScopes: z.union([names, z.string()], 'must be a list of scopes.').optional(),
  oauthClientId: z.string().optional(),
  oauthClientSecret: z.string().optional(),
  oauthGrantType: z.string().optional(),
  oauth_resource: z.string().optional(),
  sandboxEnabled: z.boolean().optional(),
  headersHelper: z.string().optional(),
  http_headers_helper: z.unknown().optional(),
  authProviderType: z.string().optional(),
  oidc: z.unknown().optional(),
  uses: z.string().optional(),
});
type Foreign = z.output<typeof foreignSchema>;
const FOREIGN_KEYS = Object.keys(foreignSchema.shape);

const TYPES = new Map([
  ['stdio', 'stdio'],
  ['local', 'stdio'],
  ['http', 'http'],
  ['streamablehttp', 'http'],
  ['sse', 'sse'],
  ['remote', undefined],
]);

export function translateEntry(
  name: string,
  at: KeyPath,
  written: Record<string, unknown>,
  dialect: Dialect,
  diagnostics: Diagnostics,
): ServerEntry {
  const { keys: flat, origins } = flatten(written, dialect);
  const locate = ([key, ...rest]: KeyPath): KeyPath =>
    key === undefined ? at : [...at, ...(origins.get(key) ?? [key]), ...rest];
  const present = Object.entries(flat).filter(([, value]) => value !== null && value !== undefined);
  const keys: Record<string, unknown> = {};
  for (const [key, value] of present) {
    if (Object.hasOwn(serverSchema.shape, key)) keys[key] = value;
    else if (!FOREIGN_KEYS.includes(key)) checkServerKey(locate([key]), value, FOREIGN_KEYS, diagnostics);
  }
  const foreign = validate(foreignSchema, Object.fromEntries(present), diagnostics, locate) ?? {};

  const adopt = (ours: string, theirs: keyof Foreign, value: unknown = foreign[theirs]): void => {
    if (value === undefined || value === null || ours in keys) return;
    keys[ours] = value;
    origins.set(ours, origins.get(theirs) ?? [theirs]);
  };

  if (foreign.httpUrl !== undefined) {
    delete keys.url;
    keys.type = 'http';
  }
  adopt('url', 'httpUrl');
  adopt('url', 'serverUrl');
  adopt('type', 'transport');
  adopt('type', 'transportType');
  adopt('headers', 'http_headers');
  if (isObject(foreign.auth)) adopt('oauth', 'auth');
  for (const key of [
    'scopes',
    'oauthScopes',
    'oauthClientId',
    'oauthClientSecret',
    'oauthGrantType',
    'oauth_resource',
  ] as const) {
    if (foreign[key]) keys.oauth = merge(keys.oauth, { [key.replace(/^oauth_?/, '')]: foreign[key] });
  }
  if (foreign.enabled === false) keys.disabled = true;

  if (typeof foreign.timeout === 'string') adopt('requestTimeout', 'timeout');
  else if (foreign.timeout && !('requestTimeout' in keys)) {
    // Entries are copied between clients, and nobody means a limit of 60 ms.
    const unit = foreign.timeout < 1000 ? 's' : (dialect.timeoutUnit ?? 'ms');
    adopt('requestTimeout', 'timeout', withUnit(foreign.timeout, unit) ?? null);
    if (unit !== dialect.timeoutUnit) {
      const reading = `"requestTimeout": "${foreign.timeout}${unit}"`;
      diagnostics.warn([...at, 'timeout'], `clients differ on its unit; read as ${reading}. Write that to be sure.`);
    }
  }
  adopt('requestTimeout', 'tool_timeout_sec', withUnit(foreign.tool_timeout_sec, 's') ?? null);
  adopt('startupTimeout', 'startup_timeout_sec', withUnit(foreign.startup_timeout_sec, 's') ?? null);
  adopt('startupTimeout', 'startup_timeout_ms', withUnit(foreign.startup_timeout_ms, 'ms') ?? null);

  if (typeof keys.type === 'string' && TYPES.has(fold(keys.type))) keys.type = TYPES.get(fold(keys.type));
  keys.oauth = translateOAuth(keys.oauth);
  // opencode's command is a list, in which a space separates nothing.
  if (!Array.isArray(written.command)) unpackCommand(keys);
  translateValues(keys, dialect);
  forwardVariables(keys, foreign);

  denyTools(
    keys,
    [foreign.disabledTools, foreign.excludeTools, foreign.disabled_tools].flatMap((list) => list ?? []),
  );
  for (const key of ['includeTools', 'enabled_tools', 'enabledTools', 'tools'] as const) {
    if (!Array.isArray(foreign[key])) continue;
    if (isObject(keys.allow) && 'tools' in keys.allow) {
      diagnostics.error(locate([key]), 'is a second list of allowed tools. Keep only "allow": { "tools": [...] }.');
    }
    keys.allow = merge(keys.allow, { tools: foreign[key] });
  }
  // Codex keeps, per tool, whether it is on and whether to ask before a call.
  const perTool = Object.entries(isObject(foreign.tools) ? foreign.tools : {});
  denyTools(
    keys,
    perTool.flatMap(([tool, setting]) => (isObject(setting) && setting.enabled === false ? tool : [])),
  );
  if (!perTool.every(([, setting]) => isObject(setting))) {
    diagnostics.error([...at, 'tools'], 'is not understood. Use "allow" or "deny", as in "deny": { "tools": ["a"] }.');
  }

  const { workspace, plugin } = dialect;
  return { name, written, keys, locate, unsupported: whyUnsupported(flat, keys, dialect), workspace, plugin };
}

/** A malformed `target` stays as it is, for the validator to report. */
function merge(target: unknown = {}, additions: Record<string, unknown>): unknown {
  return isObject(target) ? { ...additions, ...target } : target;
}

/** Clients write 0, or a huge number, for "no limit". */
function withUnit(amount: number | undefined, unit: 'ms' | 's'): string | undefined {
  return amount && amount * (unit === 's' ? 1000 : 1) <= LONGEST_TIMER_MS ? `${amount}${unit}` : undefined;
}

function unpackCommand(keys: Record<string, unknown>): void {
  const { command, args = [] } = keys;
  if (isObject(command) && 'path' in command) {
    // Zed's older form.
    Object.assign(keys, { command: command.path, args: command.args ?? keys.args, env: command.env ?? keys.env });
  } else if (typeof command === 'string' && /^[\w-]+ [^"']+$/.test(command.trim()) && Array.isArray(args)) {
    // Cursor takes a whole command line. A path with spaces starts with a folder, so it is not split.
    const [program, ...words] = command.trim().split(/ +/);
    Object.assign(keys, { command: program, args: [...words, ...args] });
  }
}

function translateValues(keys: Record<string, unknown>, dialect: Dialect): void {
  // No program would interpret a "${V}" in a url or header, so there it can only be meant for the proxy.
  const remote = dialect.variables === 'none' && !dialect.translate ? [] : ['url', 'headers', 'oauth', 'envFile'];
  for (const key of ['command', 'args', 'env', 'cwd', ...remote]) {
    if (key in keys) keys[key] = mapStrings(keys[key], (text) => translateVariables(text, key, dialect));
  }
}

/** Codex and Goose name variables instead of expanding them. Codex requires only the token's to be set. */
function forwardVariables(keys: Record<string, unknown>, foreign: Foreign): void {
  for (const name of foreign.env_vars ?? []) keys.env = merge(keys.env, { [name]: `\${${name}:-}` });
  for (const name of foreign.env_keys ?? []) keys.env = merge(keys.env, { [name]: `\${${name}}` });
  for (const [header, name] of Object.entries(foreign.env_http_headers ?? {})) {
    keys.headers = merge(keys.headers, { [header]: `\${${name}:-}` });
  }
  if (foreign.bearer_token_env_var) {
    keys.headers = merge(keys.headers, { Authorization: `Bearer \${${foreign.bearer_token_env_var}}` });
  }
}
