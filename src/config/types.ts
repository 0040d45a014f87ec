// The config after validation: defaults filled in, variables expanded, durations in milliseconds, sizes in bytes.
// `schema.ts` describes the keys that are taken from it.
import type { Grant, ProfileRules } from '../protocol/caller.js';
import type { Topic } from '../protocol/vocabulary.js';
import type { EndpointKey, ParsedRule, ParsedServer, ParsedSettings } from './schema.js';

export interface Config extends Omit<
  ParsedSettings,
  '$schema' | 'projects' | 'cache' | 'limits' | 'clients' | 'jwt' | 'profiles'
> {
  /** Absolute path of the file it came from. */
  file?: string;
  /** Enabled servers, in the order of the file. */
  servers: ServerConfig[];
  cache: CacheConfig;
  limits: Limits;
  profiles: ReadonlyMap<string, ProfileRules>;
  /** The profile that every caller is under. */
  profile?: string;
  /** Present when authentication is on. */
  auth?: AuthConfig;
  /** Values to blank out of logs, errors and pages. */
  secrets: string[];
  warnings: string[];
}

export interface ServerConfig extends Omit<ParsedServer, EndpointKey | 'prefix' | 'cache'> {
  name: string;
  /** Lower case; empty for `"prefix": false`. */
  prefix: string;
  endpoint: Endpoint;
  /** First match wins. The top-level `ttl` is the last rule, and `"cache": false` is one rule with a `ttl` of 0. */
  cache: CacheRule[];
  /** Set if the proxy serves a profile without this server, which is then never started. */
  unused?: boolean;
}

export type Endpoint = StdioEndpoint | HttpEndpoint | InProcessEndpoint | UnusableEndpoint;

export interface StdioEndpoint {
  type: 'stdio';
  command: string;
  args: string[];
  /** Only what the config names (`envFile`, then `env`). */
  env: Record<string, string>;
  cwd?: string;
  inherit?: Inheritance;
}

/** How a server differs from the default in which of the proxy's variables it gets. */
export interface Inheritance {
  globs: string[];
  /** Names that `globs` do not pass, since the config gives them to someone else. */
  withheld: string[];
  /** Names that are `null` in `env`. */
  removed: string[];
}

export interface HttpEndpoint {
  /** `auto` is Streamable HTTP, falling back to HTTP+SSE. */
  type: 'http' | 'sse' | 'auto';
  url: string;
  /** Names in lower case. */
  headers: Record<string, string>;
  oauth?: OAuthConfig;
  /** Which entry of its config this is. A twin is another one that logs in to the same server in the same way. */
  entry?: {
    id: string;
    hasTwin: boolean;
    /** The ids of the entries whose flaws hide whether they are twins. */
    unreadable?: string[];
  };
}

export interface InProcessEndpoint {
  type: 'in-process';
  /** A function gives each connection its own server. */
  server: NonNullable<ParsedServer['server']>;
}

/** A server that cannot start as configured (an unset variable, say). The others still run. */
interface UnusableEndpoint {
  type: 'unusable';
  reason: string;
  /** Set if its entry has an error, for which `check` refuses the whole config. */
  flawed?: true;
}

export type OAuthConfig = NonNullable<ParsedServer['oauth']>;

export interface CacheRule extends Omit<ParsedRule, 'match' | Topic>, Record<Topic, string[]> {
  /** Set on the top-level `ttl`, which never outlasts a lifetime that the server gives. */
  fallback?: true;
}

export interface CacheConfig extends Omit<ParsedSettings['cache'], 'ttl' | 'disk'> {
  /** 0 keeps entries off the disk. */
  disk: number;
}

type ConnectionLimits = Record<'connections' | 'connectionsPerCaller', number>;

export interface Limits
  extends Omit<ParsedSettings['limits'], keyof ConnectionLimits | 'startupWait'>, ConnectionLimits {
  startupWait: number;
  /** How long the first list waits for a server that has no saved catalog. */
  firstListWait: number;
  forUrls: ConnectionLimits;
}

export interface AuthConfig {
  clients: (Grant & { name: string; token: string })[];
  jwt?: JwtConfig;
}

/** What a JWT can hold that carries a grant. */
export type GrantKind = 'scopes' | 'roles' | 'groups';

export type JwtConfig = Omit<NonNullable<ParsedSettings['jwt']>, GrantKind> &
  Partial<Record<GrantKind, Record<string, Grant>>>;
