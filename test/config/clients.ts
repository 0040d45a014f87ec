import { join } from 'node:path';
import { loadConfig } from '../../src/config/load.js';

export const clientFile = (path: string) => join(import.meta.dirname, 'clients', path);

export const CLIENT_FILES: Record<string, string> = {
  'Claude Desktop': clientFile('claude-desktop/claude_desktop_config.json'),
  'Claude Code': clientFile('claude-code/.mcp.json'),
  'Claude Code, user': clientFile('claude-code/.claude.json'),
  Cursor: clientFile('cursor/.cursor/mcp.json'),
  'VS Code': clientFile('vscode/.vscode/mcp.json'),
  Windsurf: clientFile('windsurf/mcp_config.json'),
  'Gemini CLI': clientFile('gemini/.gemini/settings.json'),
  Cline: clientFile('cline/cline_mcp_settings.json'),
  'Roo Code': clientFile('roo/.roo/mcp.json'),
  Zed: clientFile('zed/settings.json'),
  Codex: clientFile('codex/.codex/config.toml'),
};

/** A config's enabled servers by name, with the variable that the fixtures share set. */
export function serversIn(file: string, env = {}) {
  const { servers } = loadConfig(file, { env: { API_TOKEN: 'from-the-shell', ...env } });
  return Object.fromEntries(servers.map((server) => [server.name, server]));
}
