import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import * as z from 'zod';
import { checkoutOf } from '../../base/checkout.js';
import { isSamePath } from '../../base/system/spelling.js';
import { membersAt, valueAt } from '../dialects/dialect.js';
import { codexRedirectUri } from '../dialects/oauth.js';
import { switchReader } from '../dialects/switches.js';
import { readText } from '../files/json.js';
import type { Client } from './client.js';
import { callLimit, passedOn, PROXY_NAME, startSeconds, unlessEmpty } from './entries.js';
import { codexGuards } from './guards/codex.js';
import { foldersDownTo, inHome, inProject, located } from './places.js';

const userFile = (): string => join(process.env.CODEX_HOME || inHome('.codex'), 'config.toml');

/** An administrator's list of the only servers that may run, each by its name and its program or address. */
const readRequirements = switchReader(
  () => z.object({ mcp_servers: z.record(z.string(), z.unknown()).optional() }),
  ({ mcp_servers: allowed }) =>
    ({ name, keys }) => {
      const fits = (key: string): boolean =>
        keys[key] !== undefined && keys[key] === valueAt(allowed, [name, 'identity', key]);
      if (allowed && !fits('command') && !fits('url')) keys.disabled = true;
    },
);

export const codex: Client = {
  id: 'codex',
  name: 'Codex',
  signature: { path: /\.toml$/i, keys: ['mcp_servers'] },
  dialect: { variables: 'none', tables: [['mcp_servers']], merges: true, redirectUri: codexRedirectUri },
  ownKeys: ['profile', 'profiles'],

  locations: (folder) => [
    ...located('servers', ['/etc/codex/config.toml'], { managed: true }),
    ...located('servers', [userFile()]),
    ...foldersDownTo(folder, folder && (checkoutOf(folder)?.root ?? folder)).flatMap((project) =>
      inProject(project, 'servers', ['.codex/config.toml']),
    ),
    ...located('settings', ['/etc/codex/managed_config.toml'], { managed: true }),
    ...located('switches', ['/etc/codex/requirements.toml'], { managed: true, read: readRequirements }),
  ],
  userFile,
  projectScope: 'checkout',
  knownProjects() {
    // A window's start loads this module, and should not pay for the parser.
    const { parse } = createRequire(import.meta.url)('smol-toml') as typeof import('smol-toml');
    try {
      return membersAt(parse(readText(userFile())), ['projects']).map(([folder]) => resolve(folder));
    } catch {
      return [];
    }
  },
  startsInProject: true,
  guards: codexGuards,

  whyUntrusted(project, files) {
    const recorded = files.flatMap((file) => (file.project ? [] : membersAt(file.document, ['projects'])));
    const { root, main } = checkoutOf(project) ?? {};
    const [level] = [project, root, main].flatMap(
      (folder) =>
        valueAt(recorded.findLast(([key]) => !!folder && isSamePath(resolve(key), folder))?.[1], ['trust_level']) ?? [],
    );
    return level === 'trusted' ? undefined : 'Codex does not trust this folder';
  },

  entry: ({ command, args, env }, variables, servers) => ({
    path: ['mcp_servers', PROXY_NAME],
    value: {
      command,
      args,
      ...unlessEmpty('env', env),
      ...callLimit({ key: 'tool_timeout_sec', perSecond: 1, usual: 300 }, servers),
      ...unlessEmpty('env_vars', [...passedOn(variables, servers).keys()]),
      // Codex lists tools once, and without "required" does not wait for a server to start.
      required: true,
      startup_timeout_sec: startSeconds(servers),
    },
  }),
};
