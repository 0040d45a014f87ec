import { join } from 'node:path';
import * as z from 'zod';
import { isObject } from '../../protocol/json/json.js';
import type { Keys } from '../dialects/dialect.js';
import { names, switchReader } from '../dialects/switches.js';
import { denyTools } from '../dialects/tool-rules.js';
import { formatOf } from '../files/json.js';
import type { Client, Location } from './client.js';
import { PROXY_NAME, references, startSeconds, unlessEmpty, unreadSwitches } from './entries.js';
import { firstExisting, inHome, listed, located, within } from './places.js';

const OLDER_TABLE = ['experimental', 'modelContextProtocolServers'];

const readPermissions = switchReader(
  () => z.object({ exclude: names }),
  ({ exclude }) =>
    ({ keys }) => {
      denyTools(
        keys,
        (exclude ?? []).filter((tool) => !tool.includes('(')),
      );
    },
);

function finish(keys: Keys): void {
  const { apiKey, headers = {}, requestOptions } = keys;
  if (typeof apiKey === 'string' && isObject(headers)) {
    keys.headers = { Authorization: `Bearer ${apiKey}`, ...headers };
    delete keys.apiKey;
  }
  // Any other option stays, to be reported as ignored.
  if (isObject(requestOptions) && Object.keys(requestOptions).every((key) => key === 'headers')) {
    delete keys.requestOptions;
  }
}

const userFolder = (): string => process.env.CONTINUE_GLOBAL_DIR || inHome('.continue');
/** Continue reads config.json only where there is no config.yaml. */
const configIn = (folder: string): string => firstExisting(within(folder, ['config.yaml', 'config.json']));
const filesIn = (folder: string): string[] => [
  configIn(folder),
  ...listed(join(folder, 'mcpServers'), /\.(ya?ml|json)$/),
];
const beside = (folder: string): Location[] =>
  located('switches', [join(folder, 'permissions.yaml')], { read: readPermissions });

export const continueDev: Client = {
  id: 'continue',
  name: 'Continue',
  signature: {
    path: /\/\.continue\/(\w+\/)?[^/]+$/,
    keys: [OLDER_TABLE.join('.')],
    matches: ({ mcpServers }, file) => formatOf(file) === 'YAML' && Array.isArray(mcpServers),
  },
  dialect: {
    variables: 'braced',
    tables: [['mcpServers'], OLDER_TABLE],
    lists: true,
    loneEntries: true,
    moves: { connectionTimeout: 'startup_timeout_ms', 'requestOptions.headers': 'headers' },
    finish,
  },
  ownKeys: ['tools', 'excludedTools', 'permission', 'permissions'],

  locations: (folder) => [
    ...located('servers', filesIn(userFolder())),
    ...beside(userFolder()),
    ...(folder === undefined ? [] : located('servers', filesIn(join(folder, '.continue')), { project: folder })),
  ],
  beside,
  userFile: () => configIn(userFolder()),
  projectScope: 'folder',
  knownProjects: () => [],
  startsInProject: false,
  switches: () => () => {},
  switchesUnread: unreadSwitches('Continue'),

  entry({ command, args, env }, variables, servers) {
    if (formatOf(configIn(userFolder())) === 'JSON') {
      const transport = { type: 'stdio', command, args, ...unlessEmpty('env', env) };
      return { path: OLDER_TABLE, value: { name: PROXY_NAME, transport } };
    }
    const passed = unlessEmpty('env', { ...references({ reference: '${{ secrets.NAME }}' }, variables), ...env });
    const connectionTimeout = startSeconds(servers) * 1000;
    return { path: ['mcpServers'], value: { name: PROXY_NAME, command, args, ...passed, connectionTimeout } };
  },
  appendsEntry: true,
};
