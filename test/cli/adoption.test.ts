import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { once } from 'node:events';
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join, relative } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { CLIENT_FILES, clientFile } from '../config/clients.js';
import { type Command, onCleanup, puppet, requireSystem, runCli, tempDir, tool } from '../support/index.js';

const COMMANDS = ['npx', 'uvx', 'node', 'python', 'sh', 'legacy-server'];
/** Those that the files allow or deny. */
const TOOLS = ['delete_place', 'git_log', 'git_diff', 'git_reset', 'remove_task', 'open', 'screenshot'];
const VARIABLES = { API_TOKEN: 'token-0123456789', SEARCH_KEY: 'key-0123456789', BOARDS_TEAM: 'blue', DISPLAY: ':0' };
const SERVERS: Record<string, string[]> = {
  'Claude Desktop': ['filesystem', 'Issue Tracker'],
  'Claude Code': ['api', 'events', 'lint'],
  'Claude Code, user': ['memory'],
  Cursor: ['notes', 'design'],
  'VS Code': ['search', 'db'],
  Windsurf: ['maps'],
  'Gemini CLI': ['git', 'docs'],
  Cline: ['weather', 'memory'],
  'Roo Code': ['tasks'],
  Zed: ['shell', 'legacy'],
  Codex: ['browser', 'boards'],
};

async function sseOrigin() {
  let transport: SSEServerTransport;
  const server = createServer((request, response) => {
    // A last ping may arrive after `check` has closed its stream, and the SDK then throws.
    if (request.method === 'POST') transport.handlePostMessage(request, response).catch(() => {});
    else {
      void new McpServer({ name: 'events', version: '1' }).connect(
        (transport = new SSEServerTransport('/messages', response)),
      );
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

// The files stay as they are, but for their hosts. Their commands are stand-ins, alone on the PATH.
describe("a client's file imports and passes check", () => {
  requireSystem('posix', 'shell scripts as stand-ins');
  let root: string;
  let bin: string;
  let origins: { http: string; sse: string };

  beforeAll(async () => {
    [root, bin] = [tempDir(), tempDir()];
    cpSync(clientFile('.'), root, { recursive: true });
    mkdirSync(join(root, 'roo/tools'));
    const handlers = { 'tools/list': () => ({ tools: TOOLS.map((name) => tool(name)) }) };
    const { command, args } = (await puppet({ handlers })).entry as Command;
    const script = `#!/bin/sh\nexec ${[command, ...args!].map((word) => JSON.stringify(word)).join(' ')}\n`;
    for (const name of COMMANDS) writeFileSync(join(bin, name), script, { mode: 0o755 });
    const { url } = (await puppet({ transport: 'http', handlers })).entry as { url: string };
    origins = { http: new URL(url).origin, sse: await sseOrigin() };
  });

  it.each(Object.entries(CLIENT_FILES))('%s', async (client, original) => {
    const file = join(root, relative(clientFile('.'), original));
    const local = (_: string, host: string) => `${host === 'events' ? origins.sse : origins.http}/${host}`;
    writeFileSync(file, readFileSync(file, 'utf8').replace(/(?:https|wss):\/\/(\w+)\.example/g, local));
    const cwd = tempDir();
    const options = { cwd, env: { ...VARIABLES, PATH: bin, HOME: cwd } };

    expect(await runCli(['import', file], options)).toMatchObject({ code: 0, stderr: '' });
    const { code, stdout } = await runCli(['check', '--config', 'mcp-federate.json'], options);
    const servers = SERVERS[client]!.map((name) => ({ name, state: 'up', problems: [] }));
    expect(JSON.parse(stdout)).toMatchObject({ ok: true, warnings: [], servers });
    expect(code).toBe(0);
  });
});
