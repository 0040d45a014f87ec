import { dirname, join } from 'node:path';
import * as z from 'zod';
import { bySystem } from '../../base/system/platform.js';
import { isObject } from '../../protocol/json/json.js';
import type { Keys } from '../dialects/dialect.js';
import { mapStrings, withBraces } from '../dialects/references.js';
import { names, switchReader } from '../dialects/switches.js';
import { asToolPrefix, denyTools, toolsUnder } from '../dialects/tool-rules.js';
import { formatOf } from '../files/json.js';
import type { Client, Location } from './client.js';
import { callLimit, PROXY_NAME, unlessEmpty } from './entries.js';
import { dotConfig, located, roaming } from './places.js';

const OWN_TYPES = new Set<unknown>(['builtin', 'platform', 'frontend', 'inline_python']);

const readPermissions = switchReader(
  () => z.object({ user: z.object({ never_allow: names }).nullish() }),
  ({ user }) =>
    ({ name, keys }) => {
      const prefixes = [name, asToolPrefix(name.replace(/\s/g, '')).toLowerCase()];
      denyTools(
        keys,
        prefixes.flatMap((prefix) => (user?.never_allow ?? []).flatMap((tool) => toolsUnder(`${prefix}__`, tool))),
      );
    },
);

function finish(keys: Keys): void {
  if (Array.isArray(keys.includeTools) && keys.includeTools.length === 0) delete keys.includeTools;
  if (!keys.url) return;
  // A remote extension's variables only fill in its address and headers.
  const env = isObject(keys.env) ? keys.env : {};
  const fill = (text: string): string =>
    withBraces(text).replace(/\$\{\s*(\w+)\s*\}/g, (reference, name: string) => {
      const value = env[name];
      return typeof value === 'string' ? value : reference;
    });
  for (const key of ['url', 'headers']) keys[key] = mapStrings(keys[key], fill);
  keys.env = keys.env_keys = undefined;
}

const userFile = (): string =>
  join(
    bySystem(join(dotConfig(), 'goose'), join(dotConfig(), 'goose'), join(roaming(), 'Block/goose/config')),
    'config.yaml',
  );
const beside = (folder: string): Location[] =>
  located('switches', [join(folder, 'permission.yaml')], { read: readPermissions });

export const goose: Client = {
  id: 'goose',
  name: 'Goose',
  signature: {
    path: /\/goose\/(config\/)?config\.yaml$/,
    matches: ({ extensions }, file) => formatOf(file) === 'YAML' && extensions !== undefined,
  },
  dialect: {
    variables: 'none',
    timeoutUnit: 's',
    inheritEnv: true,
    tables: [['extensions']],
    lists: true,
    moves: { cmd: 'command', uri: 'url', envs: 'env', available_tools: 'includeTools' },
    finish,
    unsupported: ({ type }) => (OWN_TYPES.has(type) ? 'it runs inside Goose' : undefined),
  },
  ownKeys: ['tools', 'excludedTools', 'permission', 'permissions'],

  locations: () => [...located('servers', [userFile()]), ...beside(dirname(userFile()))],
  beside,
  userFile,
  projectScope: 'folder',
  knownProjects: () => [],
  startsInProject: true,
  switches: () => () => {},

  entry: ({ command, args, env }, variables, servers) => ({
    path: ['extensions', PROXY_NAME],
    value: {
      name: PROXY_NAME,
      type: 'stdio',
      enabled: true,
      cmd: command,
      args,
      ...unlessEmpty('envs', env),
      ...unlessEmpty('env_keys', [...variables.keys()]),
      ...callLimit({ perSecond: 1, usual: 300 }, servers),
    },
  }),
};
