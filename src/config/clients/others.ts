// The clients that take only a few lines.
import { join } from 'node:path';
import { bySystem } from '../../base/system/platform.js';
import { valueAt } from '../dialects/dialect.js';
import type { Client } from './client.js';
import { plainEntry, unreadSwitches } from './entries.js';
import { apps, dotConfig, inEditors, inHome, listed, plainPlaces, roaming, within } from './places.js';

const reference = '${env:NAME}';

export const claudeDesktop: Client = {
  id: 'claude-desktop',
  name: 'Claude Desktop',
  signature: { path: /\/claude_desktop_config\.json$/ },
  dialect: { variables: 'none' },
  ...plainPlaces(() => {
    const file = 'Claude/claude_desktop_config.json';
    // Windows gives a packaged app a private copy of %APPDATA%.
    const packages = listed(
      join(process.env.LOCALAPPDATA || inHome('AppData/Local'), 'Packages'),
      /^(Anthropic\w*\.)?Claude_/,
    );
    return [...packages.map((folder) => join(folder, 'LocalCache/Roaming', file)), join(apps(), file)];
  }),
  entry: plainEntry(),
};

export const vscode: Client = {
  id: 'vscode',
  name: 'VS Code',
  signature: { keys: ['servers', 'mcp.servers'] },
  dialect: { variables: 'braced', inheritEnv: true, tables: [['servers'], ['mcp', 'servers']] },
  ...plainPlaces(() => within(apps(), ['Code/User/mcp.json', 'Code - Insiders/User/mcp.json']), '.vscode/mcp.json'),
  switchesUnread: unreadSwitches('VS Code'),
  entry: plainEntry({ table: 'servers', reference, input: '${input:NAME}' }),
};

export const windsurf: Client = {
  id: 'windsurf',
  name: 'Windsurf',
  signature: { path: /\/mcp_config\.json$/ },
  dialect: { variables: 'braced' },
  ...plainPlaces(() => [inHome('.codeium/windsurf/mcp_config.json')]),
  entry: plainEntry({ reference }),
};

export const antigravity: Client = {
  id: 'antigravity',
  name: 'Antigravity',
  signature: { path: /\/\.(gemini\/(antigravity|config)|agents)\/mcp_config\.json$/ },
  dialect: { variables: 'braced' },
  ...plainPlaces(
    () => within(inHome('.gemini'), ['config/mcp_config.json', 'antigravity/mcp_config.json']),
    '.agents/mcp_config.json',
  ),
  entry: plainEntry(),
};

export const cline: Client = {
  id: 'cline',
  name: 'Cline',
  signature: { path: /\/cline_mcp_settings\.json$/ },
  dialect: { variables: 'braced', timeoutUnit: 's' },
  ...plainPlaces(() => [
    inHome('.cline/data/settings/cline_mcp_settings.json'),
    ...inEditors('saoudrizwan.claude-dev/settings/cline_mcp_settings.json'),
  ]),
  entry: plainEntry({ reference, limit: { perSecond: 1, usual: 60 } }),
};

export const roo: Client = {
  id: 'roo',
  name: 'Roo Code',
  signature: { path: /\/(\.roo\/mcp|mcp_settings)\.json$/ },
  dialect: { variables: 'braced', timeoutUnit: 's' },
  ...plainPlaces(() => inEditors('rooveterinaryinc.roo-cline/settings/mcp_settings.json'), '.roo/mcp.json'),
  entry: plainEntry({ reference, limit: { perSecond: 1, usual: 60, most: 3600 } }),
};

/** A fork of Roo Code. */
export const kilo: Client = {
  ...roo,
  id: 'kilo',
  name: 'Kilo Code',
  signature: { path: /\/(\.kilocode\/mcp|kilocode\.kilo-code\/settings\/mcp_settings)\.json$/ },
  ...plainPlaces(() => inEditors('kilocode.kilo-code/settings/mcp_settings.json'), '.kilocode/mcp.json'),
};

export const zed: Client = {
  id: 'zed',
  name: 'Zed',
  signature: { keys: ['context_servers'] },
  dialect: {
    variables: 'none',
    timeoutUnit: 's',
    inheritEnv: true,
    tables: [['context_servers']],
    unsupported: ({ command, url }) => (command || url ? undefined : 'it is a Zed extension, which only Zed can start'),
  },
  ownKeys: ['profile', 'profiles'],
  ...plainPlaces(
    () => [join(bySystem(dotConfig(), dotConfig(), roaming()), bySystem('zed', 'zed', 'Zed'), 'settings.json')],
    '.zed/settings.json',
  ),
  callTimeout(document) {
    const seconds = valueAt(document, ['context_server_timeout']);
    return typeof seconds === 'number' ? `${seconds}s` : undefined;
  },
  entry: plainEntry({ table: 'context_servers', limit: { perSecond: 1, usual: 60 } }),
};

export const junie: Client = {
  id: 'junie',
  name: 'Junie',
  signature: { path: /\/\.junie\/mcp\/mcp\.json$/ },
  dialect: { variables: 'braced' },
  ...plainPlaces(() => [inHome('.junie/mcp/mcp.json')], '.junie/mcp/mcp.json'),
  entry: plainEntry(),
};

const factoryPlaces = plainPlaces(() => [inHome('.factory/mcp.json')], '.factory/mcp.json');

export const factory: Client = {
  id: 'factory',
  name: 'Factory',
  signature: { path: /\/\.factory\/mcp\.json$/ },
  dialect: { variables: 'braced' },
  ...factoryPlaces,
  // The user's entry wins over a project's.
  locations: (folder) => factoryPlaces.locations(folder).toReversed(),
  startsInProject: true,
  entry: plainEntry({ fixed: { type: 'stdio' }, reference: '${NAME}' }),
};
