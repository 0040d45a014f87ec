import { mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { vi } from 'vitest';
import { importCommand } from '../../src/cli/import.js';
import { isSystem, onCleanup, tempDir, writeConfig } from '../support/index.js';

export const OUTPUT = 'mcp-federate.json';
/** These clients' folders, from the home folder. */
export const GOOSE = isSystem('posix') ? '.config/goose' : 'AppData/Roaming/Block/goose/config';
export const ZED = isSystem('posix') ? '.config/zed' : 'AppData/Roaming/Zed';
const FOLDER_VARIABLES = `APPDATA LOCALAPPDATA XDG_CONFIG_HOME CODEX_HOME CLAUDE_CONFIG_DIR COPILOT_HOME GEMINI_CLI_HOME
  CONTINUE_GLOBAL_DIR OPENCODE_CONFIG OPENCODE_CONFIG_DIR QWEN_HOME GEMINI_CLI_TRUST_WORKSPACE`.split(/\s+/);

/** Becomes a user with an empty home folder, in an empty project. */
export function newUser() {
  const start = process.cwd();
  const [home, project] = [tempDir(), tempDir()];
  process.chdir(project);
  for (const name of ['HOME', 'USERPROFILE']) vi.stubEnv(name, home);
  for (const name of FOLDER_VARIABLES) vi.stubEnv(name, undefined);
  for (const name of Object.keys(process.env)) if (/_proxy$|_CA_CERTS$/i.test(name)) vi.stubEnv(name, undefined);
  onCleanup(() => {
    process.chdir(start);
    vi.unstubAllEnvs();
  });
  return { home, project };
}

export async function printed(files: string[], options = {}) {
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  try {
    await importCommand(files, options);
    return write.mock.calls.map(([text]) => text).join('');
  } finally {
    write.mockRestore();
  }
}

export const run = async (...files: string[]) => JSON.parse(await printed(files, { json: true }));
export const written = () => JSON.parse(readFileSync(OUTPUT, 'utf8')).mcpServers;

export function place(folder: string, path: string, config: object | string) {
  mkdirSync(dirname(join(folder, path)), { recursive: true });
  return writeConfig(config, join(folder, path));
}
