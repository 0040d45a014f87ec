import { homedir } from 'node:os';
import { join } from 'node:path';
import { membersAt, valueAt } from '../../dialects/dialect.js';
import { type Guards, hooksByEvent } from './guards.js';

const spell = (name: string): string => name.replace(/\W/g, '_');

export const codexGuards: Guards = {
  toolPrefix: (server) => `mcp__${spell(server)}__`,
  spell,
  rules: () => [],
  hooks: hooksByEvent,
  definitions(project) {
    const folder =
      project === undefined ? process.env.CODEX_HOME || join(homedir(), '.codex') : join(project, '.codex');
    const managed = project === undefined ? ['/etc/codex'] : [];
    return [...['hooks.json', 'hooks', 'agents', '*.config.toml'].map((name) => join(folder, name)), ...managed];
  },
  agents: { places: (project) => [join(project, '.codex', 'agents')] },
  marks: (server) => [`mcp__${server}`, `mcp_servers.${server}`, `mcp_servers."${server}"`],
  approvals(written, tools) {
    const usual = written.default_tools_approval_mode;
    // A tool that the server adds later would run without the question.
    if (usual !== undefined && usual !== 'auto' && usual !== 'approve') {
      return { obstacle: 'Codex asks about all its tools, and cannot be told that of a part of the proxy' };
    }
    const named = membersAt(written, ['tools']).map(([own]) => own);
    const unknown = named.find(
      (name) => valueAt(written, ['tools', name, 'approval_mode']) && !tools.some(({ own }) => own === name),
    );
    if (unknown) return { obstacle: `it has an approval mode for "${unknown}", which it does not list at present` };
    const modes = tools.flatMap(({ own, exposed }) => {
      const mode = valueAt(written, ['tools', own, 'approval_mode']) ?? usual;
      return mode === undefined || mode === 'auto' ? [] : [[exposed, { approval_mode: mode }]];
    });
    return modes.length > 0 ? { entry: { tools: Object.fromEntries(modes) } } : {};
  },
};
