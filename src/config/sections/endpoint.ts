import { resolve } from 'node:path';
import { unescape } from 'node:querystring';
import { printable } from '../../base/printable.js';
import { toEnvironment } from '../../base/system/variables.js';
import type { ServerEntry } from '../dialects/entry.js';
import { quoteAll, type Diagnostics, type KeyPath } from '../checks/diagnostics.js';
import { cutAtHash, parseDotenv } from '../files/dotenv.js';
import type { ParsedServer } from '../schema.js';
import type { Endpoint, HttpEndpoint, OAuthConfig, StdioEndpoint } from '../types.js';
import { ValueReader } from '../values/reader.js';
import { expandHome, readNeededFile, type Missing } from '../values/variables.js';

const OAUTH_URLS = [
  'clientMetadataUrl',
  'issuer',
  'authServerMetadataUrl',
  'authorizationUrl',
  'tokenUrl',
  'registrationUrl',
] as const;

/** How to reach a server on this machine. A missing variable or file makes only this server unusable. */
export function resolveEndpoint({ locate }: ServerEntry, server: ParsedServer, parent: ValueReader): Endpoint {
  const { context: outer, diagnostics } = parent;
  const problems = new Map<string, string>();
  const onMissing = (path: KeyPath, { what, remedy, variable }: Missing): void => {
    const alternative = server.envFile ? ' or add it to the "envFile"' : ' or add "envFile"';
    if (!problems.has(what)) {
      problems.set(what, `${what} (${diagnostics.place(path)}). ${remedy}${variable ? alternative : ''}.`);
    }
  };
  const readerWith = (env: Record<string, string>): ValueReader =>
    new ValueReader({ ...outer, environments: [env, ...outer.environments] }, diagnostics, onMissing);

  const fileEnv = readEnvFile();
  const reader = readerWith(fileEnv);
  let endpoint: Endpoint | undefined;
  if (server.server) endpoint = { type: 'in-process', server: server.server };
  else if (server.url !== undefined) endpoint = remote(server.url);
  else if (server.command !== undefined) endpoint = local(server.command);
  if (endpoint && problems.size === 0) return endpoint;
  return { type: 'unusable', reason: printable([...problems.values()].join(' ')) };

  function readEnvFile(): Record<string, string> {
    const path = server.envFile && readerWith({}).text(locate(['envFile']), server.envFile);
    if (!path) return {};
    const contents = readNeededFile(path, outer);
    if (typeof contents !== 'string') {
      onMissing(locate(['envFile']), contents);
      return {};
    }
    const variables = parseDotenv(contents);
    for (const name of cutAtHash(contents).filter((found) => Object.hasOwn(variables, found))) {
      diagnostics.warn(
        locate(['envFile']),
        `the value of ${name} ends at its "#". To keep the rest, put it in quotes.`,
      );
    }
    return variables;
  }

  function local(writtenCommand: string): StdioEndpoint {
    const own = Object.entries(server.env).map(
      ([name, value]) => [name, value === null ? null : (reader.text(locate(['env', name]), value) ?? '')] as const,
    );
    const env = toEnvironment([...Object.entries(fileEnv), ...own]);
    const variables = new Map(Object.entries(env));
    for (const [name, value] of variables) outer.secrets.addNamed(name, value);
    outer.secrets.addLogins(variables);

    // Arguments often refer to the entry's own "env", as in mcp-remote's "--header", "Authorization:${TOKEN}".
    const inner = readerWith(env);
    const command = inner.checked(locate(['command']), writtenCommand, 'a program', (text) => text.trim() !== '');
    const args = server.args.map((arg, index) => inner.text(locate(['args', index]), arg) ?? '');
    outer.secrets.addArguments(args);
    const cwd = server.cwd && inner.text(locate(['cwd']), server.cwd);
    return {
      type: 'stdio',
      command: expandHome(command ?? ''),
      args,
      env,
      ...(cwd && { cwd: resolve(outer.folder, expandHome(cwd)) }),
    };
  }

  function remote(writtenUrl: string): HttpEndpoint | undefined {
    const address = reader.webUrl(locate(['url']), writtenUrl);
    const headers = reader.headers(locate(['headers']), server.headers, 'optional');
    const oauth = server.oauth && resolveOAuth(server.oauth);
    if (address === undefined) return undefined;

    const url = new URL(address);
    outer.secrets.addUrl(url);
    if (url.username || url.password) {
      if (headers.authorization) {
        diagnostics.error(locate(['url']), 'has a user name, and "headers" has Authorization. Keep one of them.');
      }
      headers.authorization = `Basic ${Buffer.from(unescape(`${url.username}:${url.password}`)).toString('base64')}`;
      outer.secrets.add(headers.authorization);
      url.username = url.password = '';
    }
    const type = server.type === undefined ? 'auto' : server.type === 'sse' ? 'sse' : 'http';
    return { type, url: url.href, headers, ...(oauth && { oauth }) };
  }

  function resolveOAuth(written: OAuthConfig): OAuthConfig {
    const oauth = { ...written };
    for (const key of ['clientId', 'clientSecret', 'privateKey', 'assertionFile', 'redirectUri', 'audience'] as const) {
      if (written[key] !== undefined) oauth[key] = reader.text(locate(['oauth', key]), written[key]) || undefined;
    }
    for (const key of OAUTH_URLS) {
      if (written[key] !== undefined) oauth[key] = reader.webUrl(locate(['oauth', key]), written[key]);
    }
    if (written.resource) oauth.resource = reader.text(locate(['oauth', 'resource']), written.resource) || undefined;
    oauth.assertionFile &&= resolve(outer.folder, expandHome(oauth.assertionFile));
    if (written.identityProvider) {
      const at = (key: string): KeyPath => locate(['oauth', 'identityProvider', key]);
      const { tokenUrl, clientId, clientSecret } = written.identityProvider;
      oauth.identityProvider = {
        tokenUrl: reader.webUrl(at('tokenUrl'), tokenUrl) ?? '',
        clientId: reader.text(at('clientId'), clientId) ?? '',
        clientSecret: clientSecret && reader.text(at('clientSecret'), clientSecret),
      };
    }
    for (const secret of [oauth.clientSecret, oauth.privateKey, oauth.identityProvider?.clientSecret]) {
      outer.secrets.add(secret);
    }
    return oauth;
  }
}

/** Whether the entry says, without contradiction, how to reach its server. */
export function checkEndpoint({ locate }: ServerEntry, server: ParsedServer, diagnostics: Diagnostics): void {
  const ways = (['command', 'url', 'server'] as const).filter((key) => server[key] !== undefined);
  if (ways.length === 0) diagnostics.error(locate([]), 'needs a "command" to start or a "url" to connect to.');
  else if (ways.length > 1) diagnostics.error(locate([]), `has ${quoteAll(ways)}. Keep one of them.`);
  else if (server.type && ways[0] !== (server.type === 'stdio' ? 'command' : 'url')) {
    diagnostics.error(locate(['type']), `does not fit a server with "${ways[0]}". Remove it.`);
  }

  const { oauth } = server;
  if (oauth?.grant === 'client_credentials' && !(oauth.clientId && (oauth.clientSecret ?? oauth.privateKey))) {
    diagnostics.error(
      locate(['oauth']),
      'the client_credentials grant needs "clientId" and "clientSecret" or "privateKey".',
    );
  }
  if (oauth?.grant === 'jwt_bearer' && !(oauth.clientId && oauth.assertionFile)) {
    diagnostics.error(locate(['oauth']), 'the jwt_bearer grant needs "clientId" and "assertionFile".');
  }
  if (oauth?.privateKey && !oauth.clientId) diagnostics.error(locate(['oauth', 'privateKey']), 'needs a "clientId".');
  for (const key of oauth?.grant === 'jwt_bearer' ? [] : (['assertionFile', 'identityProvider'] as const)) {
    if (oauth?.[key]) diagnostics.error(locate(['oauth', key]), 'needs "grant": "jwt_bearer".');
  }
  for (const key of server.url === undefined ? (['headers', 'oauth'] as const) : []) {
    if (Object.keys(server[key] ?? {}).length > 0) diagnostics.warn(locate([key]), 'has no effect without a "url".');
  }
  for (const key of ['env', 'headers'] as const) {
    for (const [name, value] of Object.entries(server[key])) {
      if (/^(Bearer )?\$[A-Z_][A-Z\d_]*$/.test(String(value))) {
        diagnostics.warn(locate([key, name]), 'is passed on as written. To use a variable, write ${NAME} with braces.');
      }
    }
  }
}
