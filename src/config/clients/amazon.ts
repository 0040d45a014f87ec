// Kiro and Amazon Q, whose agents choose their tools alike.
import * as z from 'zod';
import { glob } from '../../base/glob.js';
import type { Diagnostics } from '../checks/diagnostics.js';
import { validate } from '../checks/validate.js';
import { valueAt } from '../dialects/dialect.js';
import type { Restriction } from '../dialects/entry.js';
import { names } from '../dialects/switches.js';
import { allowOnly, denyTools } from '../dialects/tool-rules.js';
import type { Client } from './client.js';
import { plainEntry, PROXY_NAME } from './entries.js';
import { firstExisting, inHome, inProject, located, plainPlaces, within } from './places.js';

const agentSchema = z.object({ tools: names, excludedTools: names });

/** An agent of Kiro or Amazon Q lists `@server` or `@server/tool`, and has no use of its own servers otherwise. */
function readAgentTools(document: unknown, diagnostics: Diagnostics): Restriction {
  const { tools, excludedTools } = validate(agentSchema, document, diagnostics, (path) => path) ?? {};
  return ({ name, keys }) => {
    const own = (references: string[]): string[] =>
      references.flatMap((reference) => {
        const [server = '', tool = '*'] = reference.split(/\/(?=[^/]*$)/);
        if (reference === '@mcp' || reference === `@${name}`) return '*';
        return /^(@|\*$)/.test(server) && glob(server)(`@${name}`) ? tool : [];
      });
    denyTools(keys, own(excludedTools ?? []));
    if (!tools) return;
    const chosen = own(tools);
    if (chosen.length > 0) allowOnly(keys, chosen);
    else if (valueAt(document, ['mcpServers', name]) !== undefined) keys.disabled = true;
  };
}

const agents = {
  ownKeys: ['tools', 'excludedTools', 'permission', 'permissions'],
  switches: readAgentTools,
  caution: `An agent that lists its "tools" needs "@${PROXY_NAME}" there.`,
};
const limit = { perSecond: 1000, usual: 120 };

export const kiro: Client = {
  id: 'kiro',
  name: 'Kiro',
  signature: { path: /\/\.kiro\/\w+\/[^/]+$/, keys: ['includeMcpJson', 'powers'] },
  dialect: { variables: 'braced', timeoutUnit: 'ms' },
  ...plainPlaces(() => [inHome('.kiro/settings/mcp.json')], '.kiro/settings/mcp.json'),
  ...agents,
  entry: plainEntry({ reference: '${NAME}', limit }),
};

const AMAZON_Q_FILES = ['mcp.json', 'default.json', 'agents/default.json'];

export const amazonQ: Client = {
  id: 'amazon-q',
  name: 'Amazon Q',
  signature: {
    path: /\/(\.amazonq|\.aws\/amazonq)\/([\w-]+\/)?[^/]+$/,
    keys: ['useLegacyMcpJson', 'toolAliases', 'toolsSettings'],
    matches: ({ tools }) => Array.isArray(tools) && tools.some((tool) => String(tool).startsWith('@')),
  },
  dialect: {
    variables: 'braced',
    timeoutUnit: 'ms',
    inheritEnv: true,
    moves: { initializationTimeout: 'startup_timeout_ms' },
  },
  locations: (folder) => [
    ...located('servers', within(inHome('.aws/amazonq'), AMAZON_Q_FILES)),
    ...inProject(folder, 'servers', within('.amazonq', AMAZON_Q_FILES)),
  ],
  userFile: () => firstExisting(within(inHome('.aws/amazonq'), AMAZON_Q_FILES)),
  projectScope: 'folder',
  knownProjects: () => [],
  startsInProject: true,
  ...agents,
  entry: plainEntry({ limit }),
};
