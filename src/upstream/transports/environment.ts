// Which of the proxy's variables a server gets.
import { forThisTurn } from '../../base/for-this-turn.js';
import { SEARCH_VARIABLES } from '../../base/system/programs.js';
import { anyVariableGlob, namesVariable, toEnvironment, variableIn } from '../../base/system/variables.js';
import type { StdioEndpoint } from '../../config/types.js';
import { isCredential } from '../../config/values/secrets.js';
import { isPerLaunch } from './per-launch.js';

/** Names the config files of the proxies above a process, so that one that is started by itself can tell. */
export const ANCESTRY_VARIABLE = 'MCP_FEDERATE_ANCESTRY';

/** Matches names in upper case. */
const anyOf = (...lines: string[]): ((name: string) => boolean) => {
  const pattern = new RegExp(
    `^(?:${lines.join(' ').replace(/[()]/g, '\\$&').replaceAll('*', '.*').replaceAll(' ', '|')})$`,
  );
  return (name) => pattern.test(name);
};

const isBasic = anyOf(
  `HOME LOGNAME PATH SHELL TERM USER LANG LANGUAGE LC_* TMPDIR TZ ${ANCESTRY_VARIABLE} MCP_FEDERATE_HOME`,
  'NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NO_PROXY',
  'ALLUSERSPROFILE APPDATA COMMONPROGRAMFILES* COMPUTERNAME COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA NUMBER_OF_PROCESSORS OS',
  'PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432 PSMODULEPATH PUBLIC SYSTEMDRIVE',
  'SYSTEMROOT TEMP TMP USERDOMAIN USERNAME USERPROFILE WINDIR WSL_DISTRO_NAME WSL_INTEROP',
  'DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS DESKTOP_SESSION BROWSER PULSE_SERVER SSH_AUTH_SOCK SSH_AGENT_PID',
);
/** These are passed unless their name or their value shows a credential. */
const isSetting = anyOf('XDG_* DOCKER_* CONTAINER_HOST NPM_CONFIG_* UV_* HTTP_PROXY HTTPS_PROXY ALL_PROXY');
/** What `npx` sets for the one command that it runs, the proxy. Another `npx` would take it for its own options. */
const isNpmInvocation = anyOf(
  'NPM_CONFIG_PACKAGE NPM_CONFIG_CALL NPM_CONFIG_YES NPM_CONFIG_LOCAL_PREFIX NPM_CONFIG_GLOBAL_PREFIX NPM_CONFIG_USER_AGENT',
  'NPM_CONFIG_NPM_VERSION NPM_CONFIG_NODE_GYP NPM_CONFIG_INIT_MODULE NPM_CONFIG_WORKSPACE* NPM_CONFIG_GLOBAL UV_RUN_*',
);

/** The proxy's own, in the order of their names. Reading `process.env` is slow, so servers that are set up together share this. */
const ownVariables = forThisTurn(() =>
  Object.keys(process.env)
    .sort()
    .filter((name) => !isNpmInvocation(name.toUpperCase()))
    .map((name) => {
      const [upper, value = ''] = [name.toUpperCase(), process.env[name]];
      const byDefault = isBasic(upper) || (isSetting(upper) && !isCredential(upper, value));
      return { name, value, byDefault, perLaunch: isPerLaunch(upper, value) };
    }),
);

function inheritedBy({ inherit }: StdioEndpoint): ReturnType<typeof ownVariables> {
  const { globs = [], withheld = [], removed = [] } = inherit ?? {};
  const wanted = anyVariableGlob(globs);
  return ownVariables().filter(
    ({ name, byDefault }) =>
      !namesVariable(removed, name) && (byDefault || (wanted(name) && !namesVariable(withheld, name))),
  );
}

export function environmentOf(endpoint: StdioEndpoint): Record<string, string> {
  return toEnvironment([
    ...SEARCH_VARIABLES.filter(([name]) => !namesVariable(endpoint.inherit?.removed ?? [], name)),
    ...inheritedBy(endpoint).map(({ name, value }) => [name, value] as const),
    ...Object.entries(endpoint.env),
  ]);
}

/** The inherited variables that may change what a server lists or answers. */
export function identifyingVariables(endpoint: StdioEndpoint): Record<'variables' | 'credentials', string[]> {
  // Whoever lists a variable by its name means it.
  const isNamed = (name: string): boolean => namesVariable(endpoint.inherit?.globs ?? [], name);
  const identifying = inheritedBy(endpoint).filter(
    ({ name, perLaunch }) => (!perLaunch || isNamed(name)) && variableIn(endpoint.env, name) === undefined,
  );
  const found = { variables: [] as string[], credentials: [] as string[] };
  for (const { name, value } of identifying) {
    found[isCredential(name.toUpperCase(), value) ? 'credentials' : 'variables'].push(`${name}=${value}`);
  }
  return found;
}
