import * as z from 'zod';
import { isObject } from '../protocol/json/json.js';
import { duration, rate, size, timeout, wait } from './values/units.js';

/** An `McpServer` or `Server` of either SDK line. */
export interface InProcessServer {
  connect(transport: never): Promise<void>;
}

const text = z.string().min(1, 'must not be empty.');
const count = z.int('must be a whole number, 1 or more, without quotes.').min(1);
const scalar = z.union([z.string(), z.number(), z.boolean()], 'must be a string.');
const globs = z.array(text);
const headers = z.record(z.string(), scalar);

const patterns = z.strictObject({
  resources: globs.optional().describe('Globs over resource URIs.'),
  tools: globs.optional().describe('Globs over tool names.'),
  prompts: globs.optional().describe('Globs over prompt names.'),
});
const access = {
  allow: patterns.default({}).describe('Only what matches. A missing kind allows everything, an empty list nothing.'),
  deny: patterns.default({}).describe('Nothing that matches, even if allowed.'),
};

export const cacheRuleSchema = z.strictObject({
  match: text.optional().describe('A glob over resource URIs; "*" unless the rule names tools or prompts.'),
  tools: globs.optional().describe('Globs over the names of read-only tools.'),
  prompts: globs.optional().describe('Globs over prompt names.'),
  ttl: duration.describe('How long an answer is served from the cache; "0s" for never.'),
  staleWhileRevalidate: duration.prefault('0s').describe('How long past the ttl to answer at once and refresh behind.'),
  staleIfError: duration.prefault('0s').describe('How long past the ttl to answer when the upstream fails.'),
  keepOnWrite: z.boolean().default(false).describe('Keep entries when a writing tool is called, on any server.'),
  warm: z.boolean().default(false).describe('Read the matching resources once the server is up, and after writes.'),
  ignoreMeta: globs.default([]).describe('Keys of _meta that do not change the answer.'),
});

const oauth = z.strictObject({
  grant: z
    .enum(['authorization_code', 'client_credentials', 'jwt_bearer', 'token_exchange'])
    .default('authorization_code'),
  perCaller: z.boolean().optional().describe('Each caller logs in with its own account.'),
  clientId: text.optional().describe('Unset, the proxy registers itself with the authorization server.'),
  clientSecret: text.optional(),
  privateKey: text.optional().describe('A PEM key that signs for the client, instead of a secret.'),
  assertionFile: text.optional().describe('For jwt_bearer: the file with the JWT to present.'),
  identityProvider: z
    .strictObject({ tokenUrl: text, clientId: text, clientSecret: text.optional() })
    .optional()
    .describe('For jwt_bearer: trades the ID token in assertionFile for the JWT to present.'),
  scopes: z.array(text).optional(),
  offlineAccess: z.boolean().optional().describe('false never adds the scope offline_access.'),
  resource: z
    .union([text, z.literal(false)], 'must be a URI or false.')
    .optional()
    .describe('Instead of the resource indicator that the server names. false sends none.'),
  audience: text.optional().describe('The API to ask a token for, at issuers such as Auth0.'),
  callbackPort: z.int('must be a port number, 1 to 65535.').min(1).max(65_535).optional(),
  redirectUri: text.optional().describe('The redirect URI that the client is registered with.'),
  clientMetadataUrl: text.optional().describe('A client ID metadata document, for issuers that take one.'),
  issuer: text.optional().describe('Instead of the authorization server that the server names.'),
  authServerMetadataUrl: text.optional().describe("Where the authorization server's metadata is."),
  authorizationUrl: text.optional().describe('Instead of the discovered authorization endpoint.'),
  tokenUrl: text.optional().describe('Instead of the discovered token endpoint.'),
  registrationUrl: text.optional().describe('Instead of the discovered registration endpoint.'),
});

const override = z.strictObject({
  name: z
    .string()
    .regex(/^[\w.-]{1,128}$/, 'must be up to 128 letters, digits, "_", "-" and ".".')
    .optional()
    .describe('The whole listed name, with no prefix added.'),
  description: z.string().optional(),
});

const largeResults = z
  .union([z.boolean(), z.strictObject({ over: size.optional() })], 'must be true, false or { "over": "25KB" }.')
  .describe("Keep a tool's result that has more text than this, and give the model an outline.");

export const serverSchema = z.object({
  command: text.optional().describe('The program to start, for a stdio server.'),
  args: z.array(scalar).default([]),
  env: z.record(z.string(), scalar.nullable()).default({}).describe('Variables for the program; null removes one.'),
  envFile: text.optional().describe('A dotenv file, for the program and for ${VARIABLES} in this entry.'),
  inheritEnv: z
    .union([z.boolean(), z.literal('no-secrets'), globs], 'must be true, false, "no-secrets" or a list of globs.')
    .default(false)
    .describe("More of the proxy's variables to pass on: all, all but credentials, or those that match."),
  cwd: text.optional().describe("The program's folder, relative to the config file."),
  url: text.optional().describe('The address of a remote server.'),
  headers: headers.default({}),
  oauth: oauth.optional(),
  server: z
    .custom<InProcessServer | (() => InProcessServer | Promise<InProcessServer>)>(
      (value) => typeof value === 'function' || (isObject(value) && typeof value.connect === 'function'),
      'must be an McpServer or a function that returns one, so it works only through the library.',
    )
    .optional(),
  type: z
    .enum(['stdio', 'http', 'streamable-http', 'sse'])
    .optional()
    .describe('Unset, a url is tried as Streamable HTTP and then as HTTP+SSE.'),
  disabled: z.boolean().default(false),
  forClients: z
    .array(text)
    .optional()
    .describe('The ids of the clients that get it, for "serve --client"; all if unset.'),
  within: z
    .enum(['repository', 'checkout', 'folder'])
    .optional()
    .describe("Where a project's server is on: by default in the folder, below it and in its git worktrees."),
  prefix: z
    .union(
      [z.string().regex(/^[\w-]+$/, 'must consist of letters, digits, "_" and "-".'), z.literal(false)],
      'must be a string, or false for no prefix.',
    )
    .optional()
    .describe("Namespace for URIs and names; the server's name by default, false for none."),
  protocol: z.enum(['auto', 'legacy', 'modern']).default('auto'),
  isolation: z
    .enum(['caller', 'shared', 'connection'])
    .default('connection')
    .describe('Who shares a copy of a legacy server.'),
  stateless: z.boolean().default(false).describe('The server keeps nothing for a connection, so one copy serves all.'),
  start: z
    .enum(['auto', 'eager'])
    .default('auto')
    .describe('Over stdio, "auto" starts a server with a saved catalog on use.'),
  concurrency: count.default(64).describe('Requests in flight to this server.'),
  rateLimit: rate
    .optional()
    .describe('The most tool calls, reads and prompts that reach this server, such as "60/1m".'),
  requestTimeout: timeout.optional().describe('Unset, tool calls wait as long as their client and others a minute.'),
  startupTimeout: timeout.prefault('60s'),
  idleTimeout: timeout.optional().describe('Stop the server after this long unused; it starts again on use.'),
  pingInterval: timeout.prefault('15s').describe('How often to check that the server still answers.'),
  cache: z
    .union(
      [z.literal(false), cacheRuleSchema, z.array(cacheRuleSchema)],
      'must be a rule such as { "ttl": "5m" }, a list of rules, or false.',
    )
    .default([])
    .describe('A rule, a list of rules (first match wins), or false to cache nothing.'),
  readOnlyTools: globs.default([]).describe('Tools whose calls leave the cache alone.'),
  writes: z
    .record(text, patterns)
    .default({})
    .describe('By tool name or glob: all that a writing tool touches. {name} stands for an argument.'),
  largeResults: largeResults.optional(),
  override: z.record(text, override).default({}).describe("By the server's own tool name: what clients see instead."),
  ...access,
  allowDotSegments: z.boolean().default(false).describe('Pass on file: URIs that contain a ".." segment.'),
});

/** The keys of a server's entry that say whether and how it is reached. Its `endpoint` replaces them. */
export const ENDPOINT_KEYS = [
  'command',
  'args',
  'env',
  'envFile',
  'inheritEnv',
  'cwd',
  'url',
  'headers',
  'oauth',
  'server',
  'type',
  'disabled',
  'forClients',
  'within',
] as const;
export type EndpointKey = (typeof ENDPOINT_KEYS)[number];

const reach = {
  servers: z.array(text).optional().describe('Names of the servers it may use; all when unset.'),
  ...access,
};

const toolSearch = z
  .union(
    [z.boolean(), z.strictObject({ pin: globs.default([]).describe('Globs for the tools that stay listed.') })],
    'must be true, false or { "pin": ["git__*"] }.',
  )
  .describe("List find_tools, call_read_only_tool and call_tool in place of the servers' tools.");

const grant = z.strictObject({
  ...reach,
  rateLimit: rate.optional().describe('The most requests of each such caller that reach its servers, such as "60/1m".'),
  admin: z.boolean().default(false).describe('May use the dashboard, metrics and purge.'),
  headers: z.record(z.string(), headers).default({}).describe('By server name: headers sent there for this caller.'),
});

const limits = z.strictObject({
  requestBody: size.prefault('16MiB'),
  upstreamMessage: size.prefault('64MiB'),
  nesting: count.default(256),
  uriLength: count.default(65_536).describe('In characters.'),
  queue: count.default(10_000).describe('Requests waiting for one upstream.'),
  sessions: count.default(10_000),
  sessionIdle: timeout.prefault('1h'),
  subscriptions: count.default(20_000).describe('URIs per client, and per upstream connection.'),
  catalog: count.default(250_000).describe('Items in one list of one upstream.'),
  catalogSize: size.prefault('128MiB').describe('The JSON of one list of one upstream, over all its pages.'),
  waitingCalls: count.default(1000).describe("Calls waiting for a client's input."),
  inputTimeout: timeout.prefault('10m').describe("How long a call waits for a client's input."),
  connections: count.optional().describe('Connections to one upstream: 100, or 2000 to a url.'),
  connectionsPerCaller: count.optional().describe('With authentication: 16, or 1500 to a url.'),
  connectionIdle: timeout.prefault('15m'),
  startupWait: wait
    .optional()
    .describe('How long handshakes and lists wait for slow upstreams: 7s, and 25s for the first list.'),
  drain: wait.prefault('10s').describe('How long shutdown waits for requests in flight.'),
});

/** Everything beside the servers. */
export const settingsSchema = z.object({
  $schema: z.string().optional(),
  projects: z
    .record(z.string(), z.strictObject({ mcpServers: z.record(z.string(), z.unknown()).optional() }))
    .optional(),
  cache: z
    .strictObject({
      ttl: duration.optional().describe("The rule for whatever no server's rule matches."),
      maxSize: size.prefault('256MB'),
      maxEntrySize: size.prefault('32MB').describe('Larger results are served but not kept.'),
      disk: z
        .union([z.literal(false), size], 'must be a size such as "1GB", or false.')
        .optional()
        .describe('Bounds the entries in the local store: 1GB, or false with authentication.'),
      redis: z.string().optional().describe('A redis:// or rediss:// URL, to share the cache among replicas.'),
    })
    .prefault({}),
  limits: limits.prefault({}),
  http: z
    .strictObject({
      allowedHosts: z.array(text).default([]).describe('Host names to answer to, beside loopback.'),
      allowedOrigins: z.array(text).default([]).describe('Web origins that may call the proxy.'),
    })
    .prefault({}),
  clients: z
    .record(z.string(), grant.extend({ token: text.describe('Its bearer token, usually "${VARIABLE}".') }))
    .optional()
    .describe('Callers by name. Turns authentication on.'),
  jwt: z
    .strictObject({
      issuer: text,
      audience: text,
      jwksUri: text.optional().describe("Unset, it is discovered from the issuer's metadata."),
      scopes: z.record(z.string(), grant).optional().describe('What each scope grants.'),
      roles: z.record(z.string(), grant).optional().describe('What each role grants.'),
      groups: z.record(z.string(), grant).optional().describe('What each group grants.'),
      rolesClaim: text.optional().describe('The claim that lists roles, instead of the usual ones.'),
      groupsClaim: text.optional().describe('The claim that lists groups, instead of the usual ones.'),
      tenants: z.array(text).optional().describe("The tenant ids admitted from Entra ID's multi-tenant issuer."),
    })
    .optional()
    .describe('Accept tokens signed by this issuer. Turns authentication on.'),
  resourceTools: z.boolean().default(true).describe('Offer the find_resources and read_resource tools.'),
  toolSearch: toolSearch.default(false),
  largeResults: largeResults.default(false),
  profiles: z
    .record(
      z.string(),
      z.strictObject({ ...reach, toolSearch: toolSearch.optional(), largeResults: largeResults.optional() }),
    )
    .default({})
    .describe('Parts of what a caller may use, chosen by "serve --profile NAME" or the path /mcp/NAME.'),
  toolNameLength: z.int('must be a whole number from 16 to 128.').min(16).max(128).default(48),
  stateSecret: text
    .optional()
    .describe("Signs task ids, so that replicas accept each other's, and encrypts callers' logins."),
});

export const configSchema = z.object({
  mcpServers: z.record(z.string(), serverSchema).describe('Upstream servers by name.'),
  ...settingsSchema.shape,
  projects: z
    .record(z.string(), z.strictObject({ mcpServers: z.record(z.string(), serverSchema) }))
    .optional()
    .describe("By a folder's absolute path: the servers that are on only there."),
});

/** A config as written in a file or passed to `createFederation`. */
export type FederationConfig = z.input<typeof configSchema>;
export type ServerInput = z.input<typeof serverSchema>;

export type ParsedServer = z.output<typeof serverSchema>;
export type ParsedSettings = z.output<typeof settingsSchema>;
export type ParsedRule = z.output<typeof cacheRuleSchema>;
export type ParsedGrant = z.output<typeof grant>;
