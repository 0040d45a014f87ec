import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { clientFile, CLIENT_FILES, serversIn } from './clients.js';

const unusable = (reason: string) => ({ endpoint: { type: 'unusable', reason: expect.stringContaining(reason) } });

/** By fixture: every server that is on, with what is particular to it. */
const EXPECTED: Record<string, Record<string, object>> = {
  'Claude Desktop': {
    filesystem: { endpoint: { args: ['-y', expect.any(String), 'C:\\Users\\me\\My Documents', '/srv/café'] } },
    'Issue Tracker': {
      prefix: 'issue-tracker',
      endpoint: { args: expect.arrayContaining(['Authorization:${AUTH_HEADER}']), env: { RETRIES: '3' } },
    },
    federate: {},
  },
  'Claude Code': {
    api: {
      requestTimeout: 600_000,
      endpoint: { type: 'http', url: 'https://api.example/mcp', headers: { authorization: 'Bearer from-the-shell' } },
    },
    events: {
      endpoint: { type: 'sse', oauth: { clientId: 'federation', callbackPort: 8080, scopes: ['read', 'write'] } },
    },
    lint: { endpoint: { type: 'stdio' } },
  },
  'Claude Code, user': { memory: {}, socket: unusable('no "ws" transport') },
  Cursor: {
    notes: {
      endpoint: {
        command: 'uvx',
        args: ['notes-server', '--quiet'],
        env: { NOTES: clientFile('cursor/notes'), API_TOKEN: 'from-the-shell' },
      },
    },
    design: { endpoint: { type: 'auto', oauth: { clientId: 'cursor-app', clientSecret: 'from-the-shell' } } },
  },
  'VS Code': {
    search: unusable('only VS Code knows ${input:search-key} (mcp.json:8)'),
    db: { endpoint: { args: [`${clientFile('vscode')}/db.py`], env: { PORT: '5432', DB_PASSWORD: 'correct horse' } } },
    shell: unusable('"sandboxEnabled"'),
  },
  Windsurf: {
    maps: {
      deny: { tools: ['delete_place'] },
      endpoint: { url: 'https://maps.example/mcp', headers: { 'x-api-key': 'maps-0123456789' } },
    },
  },
  'Gemini CLI': {
    git: {
      requestTimeout: 30_000,
      allow: { tools: ['git_log', 'git_diff', 'git_reset'] },
      deny: { tools: ['git_reset'] },
      endpoint: { env: { GIT_TOKEN: 'from-the-shell' } },
    },
    docs: {
      endpoint: {
        type: 'http',
        oauth: { grant: 'authorization_code', redirectUri: 'http://localhost:7777/oauth/callback' },
      },
    },
  },
  Cline: { weather: { requestTimeout: 1_800_000, endpoint: { type: 'http' } }, memory: { requestTimeout: 60_000 } },
  'Roo Code': {
    tasks: { deny: { tools: ['remove_task'] }, endpoint: { cwd: join(clientFile('roo'), 'tools') } },
  },
  Zed: {
    shell: { requestTimeout: 120_000, endpoint: { args: ['-c', 'exec ${SERVER_BIN} $1'] } },
    legacy: { endpoint: { command: 'legacy-server', args: ['--stdio'] } },
    postgres: unusable('Zed extension'),
  },
};

describe("a client's own file", () => {
  it.each(Object.entries(EXPECTED))('%s', (client, expected) => {
    const servers = serversIn(CLIENT_FILES[client]!);
    expect(Object.keys(servers)).toEqual(Object.keys(expected));
    expect(servers).toMatchObject(expected);
  });

  it('raises no warning but for servers of another project', () => {
    const warnings = Object.keys(EXPECTED).flatMap((client) => loadConfig(CLIENT_FILES[client]!).warnings);
    expect(warnings).toEqual([expect.stringContaining('projects["/srv/shop"]: "orders" switched off')]);
  });
});
