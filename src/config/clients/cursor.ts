import * as z from 'zod';
import { isObject } from '../../protocol/json/json.js';
import { switchReader } from '../dialects/switches.js';
import type { Client } from './client.js';
import { plainEntry, unreadSwitches } from './entries.js';
import { inHome, inProject, located, plainPlaces } from './places.js';

const readDisabled = switchReader(
  () => z.array(z.string()),
  (disabled) =>
    ({ name, keys }) => {
      if (disabled.includes(name)) keys.disabled = true;
    },
);

const places = plainPlaces(() => [inHome('.cursor/mcp.json')], '.cursor/mcp.json');

/** Cursor ignores `tools`, and people document a server there. Names alone, or a switch, were meant as a filter. */
function onlyDescribes(tools: unknown): boolean {
  const isDescription = (tool: unknown): boolean => isObject(tool) && !('enabled' in tool || 'disabled' in tool);
  if (Array.isArray(tools)) return tools.length > 0 && tools.every(isDescription);
  return isObject(tools) && Object.values(tools).every((tool) => typeof tool === 'string' || isDescription(tool));
}

export const cursor: Client = {
  id: 'cursor',
  name: 'Cursor',
  signature: { path: /\/\.cursor\/mcp\.json$/ },
  dialect: {
    variables: 'braced',
    finish(keys) {
      if (onlyDescribes(keys.tools)) delete keys.tools;
    },
  },
  ...places,
  locations(folder) {
    const slug = folder?.match(/[a-z\d]+/gi)?.join('-');
    const disabled = slug ? [inHome('.cursor/projects', slug, 'mcp-disabled.json')] : [];
    return [
      ...places.locations(folder),
      ...located('switches', [inHome('.cursor/cli-config.json')]),
      ...inProject(folder, 'switches', ['.cursor/cli.json']),
      ...located('switches', disabled, { project: folder, read: readDisabled }),
    ];
  },
  switchesUnread: unreadSwitches('Cursor'),
  entry: plainEntry({ reference: '${env:NAME}' }),
};
