import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { checkoutOf } from '../../base/checkout.js';
import type { Client, Location } from './client.js';
import { plainEntry } from './entries.js';
import { foldersDownTo, inHome, inProject, located, within } from './places.js';

const userFolder = (): string => process.env.COPILOT_HOME || inHome('.copilot');
const userFile = (): string => join(userFolder(), 'mcp-config.json');
const beside = (folder: string): Location[] => located('switches', within(folder, ['settings.json', 'config.json']));

export const copilot: Client = {
  id: 'copilot',
  name: 'Copilot CLI',
  signature: { path: /\/(\.?copilot\/mcp-config|\.github\/mcp(-config)?)\.json$/ },
  dialect: { variables: 'bare', timeoutUnit: 'ms', inheritEnv: true },

  locations(folder) {
    const root = folder && (checkoutOf(folder)?.root ?? folder);
    // A project's .mcp.json alone does not show that anyone uses Copilot CLI.
    const borrowed = existsSync(userFolder()) ? ['.mcp.json'] : [];
    return [
      ...located('servers', [userFile()]),
      ...beside(userFolder()),
      ...foldersDownTo(folder, root).flatMap((project) => [
        ...inProject(project, 'servers', ['.copilot/mcp-config.json', '.github/mcp.json']),
        ...located('servers', within(project, borrowed), { project, borrowed: true }),
      ]),
      ...inProject(root, 'switches', within('.github/copilot', ['settings.json', 'settings.local.json'])),
    ];
  },
  beside,
  userFile,
  projectScope: 'checkout',
  knownProjects: () => [],
  startsInProject: true,

  entry: plainEntry({ fixed: { type: 'local', tools: ['*'] }, limit: { perSecond: 1000, usual: 300 } }),
};
