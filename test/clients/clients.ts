import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify as toToml } from 'smol-toml';
import type { Command } from '../support/index.js';
import { sample, tableEntry, type Entries } from './entries.js';
import { anthropicMessages, geminiContent, openAiChat, openAiResponses, type ModelApi } from './model-apis.js';

export interface Launch {
  /** From the manual. */
  settings: object;
  /** A folder for this window's own files. */
  dir: string;
  modelUrl: string;
}

export interface Client {
  name: string;
  api: ModelApi;
  entries: Entries;
  /** What it puts before the name of each of the proxy's tools. */
  prefix: string;
  /** For a client that names tools in the prompt, and offers one only after the model has asked for it. */
  deferred?: { names(request: any): string[]; load(name: string): [tool: string, args: object] };
  /** For a client that takes the prompt on stdin, which then stays open. */
  input?: object;
  /** Writes its settings, and returns the command for one conversation that needs no approvals. */
  launch(launch: Launch): Command;
  /** The command for one conversation under the user's own files and guards, to which it adds only the model. */
  asInstalled(modelUrl: string): Command;
}

const KEY = 'dummy-key';
const PROMPT = 'Follow the script.';

export const pinned = (path: string) => join(import.meta.dirname, 'pinned/node_modules', path);

function write(path: string, text: string) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}

function withOptions(command: Command, args: string[], env = {}): Command {
  return { ...command, args: [...command.args!, ...args], env: { ...command.env, ...env } };
}

const commonStdioEntry = () => sample('json', '"mcpServers"', '"command"');

export const claudeCode: Client = {
  name: 'Claude Code',
  api: anthropicMessages,
  entries: { stdio: commonStdioEntry, http: () => sample('json', '"headersHelper"') },
  prefix: 'mcp__federate__',
  deferred: {
    names: ({ messages }) => JSON.stringify(messages).match(/(?<=\\n)mcp__[\w-]+/g) ?? [],
    load: (name) => ['ToolSearch', { query: `select:${name}` }],
  },
  input: { type: 'user', message: { role: 'user', content: PROMPT } },
  launch({ settings, dir, modelUrl }) {
    const config = write(join(dir, 'mcp.json'), JSON.stringify(settings));
    return withOptions(this.asInstalled(modelUrl), [`--mcp-config=${config}`, '--allowedTools=mcp__federate']);
  },
  asInstalled: (modelUrl) => ({
    command: pinned(`@anthropic-ai/claude-code-linux-${process.arch}/claude`),
    args: ['--print', '--input-format=stream-json', '--output-format=stream-json', '--verbose'],
    env: { ANTHROPIC_BASE_URL: modelUrl, ANTHROPIC_API_KEY: KEY, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' },
  }),
};

export const codex: Client = {
  name: 'Codex',
  api: openAiResponses,
  entries: { stdio: () => sample('toml', 'command ='), http: () => sample('toml', 'url =') },
  prefix: 'mcp__federate__',
  launch({ settings, dir, modelUrl }) {
    write(join(dir, 'config.toml'), toToml(settings));
    const approve = ['-c', 'mcp_servers.federate.default_tools_approval_mode="approve"'];
    return withOptions(this.asInstalled(modelUrl), approve, { CODEX_HOME: dir });
  },
  asInstalled(modelUrl) {
    const settings = [
      'model="scripted"',
      'model_provider="scripted"',
      `model_providers.scripted={name="scripted",base_url="${modelUrl}/v1",wire_api="responses",env_key="MODEL_KEY"}`,
      'analytics.enabled=false',
    ];
    return {
      command: pinned('.bin/codex'),
      args: ['exec', '--skip-git-repo-check', PROMPT, ...settings.flatMap((setting) => ['-c', setting])],
      env: { MODEL_KEY: KEY },
    };
  },
};

/** What Gemini CLI needs in the user's settings to start without questions. */
export const GEMINI_SETTINGS = {
  security: { auth: { selectedType: 'gemini-api-key' }, folderTrust: { enabled: false } },
  privacy: { usageStatisticsEnabled: false },
};

export const gemini: Client = {
  name: 'Gemini CLI',
  api: geminiContent,
  entries: { stdio: commonStdioEntry, http: () => ({ mcpServers: { federate: tableEntry('Gemini CLI') } }) },
  prefix: 'mcp_federate_',
  launch({ settings, dir, modelUrl }) {
    write(join(dir, '.gemini/settings.json'), JSON.stringify({ ...GEMINI_SETTINGS, ...settings }));
    return withOptions(this.asInstalled(modelUrl), ['--approval-mode=yolo'], { GEMINI_CLI_HOME: dir });
  },
  asInstalled: (modelUrl) => ({
    command: pinned('.bin/gemini'),
    // With no model named, it first asks one which to use.
    args: ['--model=gemini-2.5-flash', '--prompt', PROMPT],
    env: { GOOGLE_GEMINI_BASE_URL: modelUrl, GEMINI_API_KEY: KEY, GEMINI_CLI_NO_RELAUNCH: 'true' },
  }),
};

export const opencode: Client = {
  name: 'opencode',
  api: openAiChat,
  entries: {
    stdio: () => sample('json', '"type": "local"'),
    http: () => ({ mcp: { federate: tableEntry('opencode') } }),
  },
  prefix: 'federate_',
  launch({ settings, dir, modelUrl }) {
    const OPENCODE_CONFIG = write(join(dir, 'opencode.json'), JSON.stringify(settings));
    return withOptions(this.asInstalled(modelUrl), [], { OPENCODE_CONFIG });
  },
  asInstalled(modelUrl) {
    const options = { baseURL: `${modelUrl}/v1`, apiKey: KEY };
    const provider = { scripted: { npm: '@ai-sdk/openai-compatible', options, models: { scripted: {} } } };
    return {
      command: pinned(`opencode-linux-${process.arch}/bin/opencode`),
      args: ['run', '--model=scripted/scripted', PROMPT],
      env: {
        OPENCODE_CONFIG_CONTENT: JSON.stringify({ provider }),
        OPENCODE_DISABLE_MODELS_FETCH: 'true',
        OPENCODE_DISABLE_AUTOUPDATE: 'true',
      },
    };
  },
};

export const CLIENTS = [claudeCode, codex, gemini, opencode];
