import { Diagnostics } from './checks/diagnostics.js';
import { membersAt } from './dialects/dialect.js';
import { translateDocument } from './dialects/document.js';
import { ConfigError } from './errors.js';
import { readJsonSource } from './files/json.js';
import { selectEntries } from './sections/selection.js';

/** Where a config has a server, as seen from one folder. */
export interface Placement {
  name: string;
  isOn: boolean;
  /** The key under `projects` of the entry that is on, or else of another project that has such a server. */
  project?: string;
  forClients?: string[];
}

/** Also for a config with flaws, as far as it can be read. */
export function placements(file: string, folder?: string): Placement[] {
  try {
    const source = readJsonSource(file);
    const diagnostics = new Diagnostics(source);
    const { entries = [], settings } = translateDocument(source, diagnostics);
    const projectWith = (server: string): string | undefined =>
      membersAt(settings.projects, []).find(([, section]) =>
        membersAt(section, ['mcpServers']).some(([name]) => name === server),
      )?.[0];
    return selectEntries(entries, settings.projects, { folder }, diagnostics).map((entry) => {
      const { name, keys, project, isMalformed = false } = entry;
      const isOn = keys.disabled !== true || isMalformed;
      const forClients = Array.isArray(keys.forClients) ? keys.forClients.map(String) : undefined;
      if (isOn) return { name, isOn, project, forClients };
      const isSwitchedOff = project !== undefined || entries.some((outer) => outer.name === name);
      return { name, isOn, project: isSwitchedOff ? undefined : projectWith(name) };
    });
  } catch (error) {
    if (error instanceof ConfigError) return [];
    throw error;
  }
}

/** For a command that did not find `server`. Unset unless another project has it. */
export function otherProjectHint(file: string, server: string): string | undefined {
  const { isOn, project } = placements(file).find(({ name }) => name === server) ?? {};
  return isOn || project === undefined ? undefined : projectHint(project);
}

export const projectHint = (project: string): string => `It is a server of ${project}: run the command in that folder.`;
