import { ConfigError } from '../../config/errors.js';
import { loadConfig } from '../../config/load.js';
import type { HttpEndpoint, ServerConfig } from '../../config/types.js';
import { suggest } from '../../config/checks/validate.js';
import { otherProjectHint } from '../../config/placement.js';
import { LogWriter } from '../../logs/writer.js';
import { ignore } from '../../base/waiting.js';
import { Log } from '../../telemetry/log.js';
import { printable } from '../../base/printable.js';
import { openBrowser } from '../../base/system/browser.js';
import { actsAsCaller } from '../../upstream/oauth/callers/kinds.js';
import { reasonOf } from '../../upstream/oauth/issuer.js';
import { mayUseOAuth } from '../../upstream/oauth/fingerprint.js';
import { logIn, logOut, revoke } from '../../upstream/oauth/login.js';
import { answerRenewal } from '../../upstream/oauth/renewal-process.js';
import { renewHere } from '../../upstream/oauth/renewal.js';
import { forgetServer } from '../stored.js';

interface LoginFlags {
  config: string;
  browser?: boolean;
  caller?: string;
}

export async function loginCommand(name: string, options: LoginFlags): Promise<void> {
  await logInTo(...findServer(name, options), options.browser ?? false);
  const message = `${name} has a new login`;
  new LogWriter(options.config).record({ level: 'info', message, upstream: name, state: 'logged-in' });
}

export async function logInTo(server: ServerConfig, secrets: string[], browser: boolean): Promise<void> {
  const { name } = server;
  const { endpoint, explain } = remoteOf(server, secrets);
  if (!mayUseOAuth(endpoint)) {
    throw new ConfigError(`${name} has an Authorization header, which would win over a login. Remove it first`);
  }
  const { issuer } = await logIn(endpoint, (url) => {
    console.error(`To log in to ${printable(name)}, open this page:\n${url.href}`);
    if (browser) openBrowser(url);
  }).catch((error: unknown) => Promise.reject(new Error(`${name}: ${explain(error)}`)));
  console.log(printable(`Logged in to ${name} through ${issuer}.`));
}

export async function logoutCommand(name: string, options: LoginFlags): Promise<void> {
  if (options.caller !== undefined) return (await import('./logins.js')).logOutCaller(name, options.caller, options);
  const { endpoint, explain } = remoteOf(...findServer(name, options));
  const login = await logOut(endpoint);
  await forgetServer(name);
  console.log(printable(login?.tokens ? `Logged out of ${name}.` : `There was no login to ${name}.`));
  if (!login) return;
  await revoke(endpoint, login).catch((error: unknown) =>
    console.error(printable(`The tokens are deleted here, but ${login.issuer} did not revoke them: ${explain(error)}`)),
  );
}

export const refreshCommand = (): Promise<void> => answerRenewal(renewHere);

function findServer(name: string, options: LoginFlags): [ServerConfig, secrets: string[]] {
  const { servers, secrets } = loadConfig(options.config, { confineFlaws: true });
  const server = servers.find((each) => each.name === name);
  const names = servers.map((each) => each.name);
  if (server) return [server, secrets];
  const hint = otherProjectHint(options.config, name) ?? suggest(name, names);
  throw new ConfigError(`There is no enabled server "${name}". ${hint}`);
}

function remoteOf(
  { name, endpoint }: ServerConfig,
  secrets: string[],
): { endpoint: HttpEndpoint; explain: (error: unknown) => string } {
  if (endpoint.type === 'unusable') throw new ConfigError(`${name}: ${endpoint.reason}`);
  if (!('url' in endpoint)) throw new ConfigError(`${name} has no "url", so there is nothing to log in to`);
  if (actsAsCaller(endpoint)) {
    const remedy = endpoint.oauth?.perCaller
      ? `. To end a caller's, run: mcp-federate logout ${name} --caller NAME`
      : '';
    throw new ConfigError(`Each caller acts as itself at ${name}, so the operator has no login there${remedy}`);
  }
  const log = new Log(ignore);
  log.conceal(secrets);
  return { endpoint, explain: (error) => log.redact(reasonOf(error)) };
}
