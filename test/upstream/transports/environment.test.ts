import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { tempDir } from '../../support/index.js';
import { visit } from '../../windows/setup.js';

/** Lists one tool for each of its variables that has "set" or "@" in its value. */
const script = join(tempDir(), 'variables.cjs');
writeFileSync(
  script,
  `const tools = Object.entries(process.env).filter(([, value]) => /^set|@/.test(value))
    .map(([name]) => ({ name, inputSchema: { type: 'object' } }));
  require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
    const { id, params } = JSON.parse(line);
    const result = { ...params, capabilities: { tools: {} }, serverInfo: { name: 'n', version: '1' }, tools };
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result }));
  });`,
);
const server = (keys = {}) => ({ command: process.execPath, args: [script], protocol: 'legacy', ...keys });
const set = (...names: string[]) => Object.fromEntries(names.map((name) => [name, 'set']));

async function variablesOf(mcpServers: object, env: Record<string, string>, settings = {}) {
  const names = await visit({ mcpServers, ...settings }, { env });
  return Object.keys(env).filter((name) => names.includes(`a__${name}`));
}

it('passes on settings, but no credential and nothing that npx meant for the proxy alone', async () => {
  const passed = {
    ...set(
      'DISPLAY',
      'XDG_STATE_HOME',
      'SSH_AUTH_SOCK',
      'npm_config_registry',
      'UV_PYTHON',
      'DOCKER_CONTEXT',
      'Wsl_Distro_Name',
    ),
    DOCKER_HOST: 'ssh://me@build.example',
  };
  const kept = {
    ...set(
      'npm_config__authToken',
      'UV_PUBLISH_TOKEN',
      'UV_INDEX_A_PASSWORD',
      'DOCKER_AUTH_CONFIG',
      'npm_config_package',
      'OTHER',
      'XAUTHORITY',
    ),
    UV_DEFAULT_INDEX: 'https://token@index.example',
    ALL_PROXY: 'me:secret@proxy.example',
  };
  expect(await variablesOf({ a: server({ env: { XAUTHORITY: null } }) }, { ...passed, ...kept })).toEqual(
    Object.keys(passed),
  );
});

it('keeps credentials back from a server that inherits "no-secrets"', async () => {
  const env = { ...set('MY_REGION', 'MY_TOKEN'), MY_DB: 'postgres://me:made-up@db/x' };
  expect(await variablesOf({ a: server({ inheritEnv: 'no-secrets' }) }, env)).toEqual(['MY_REGION']);
});

it('passes on what inheritEnv names, but nothing that the config gives to another', async () => {
  const env = { ...set('MY_A', 'OTHER', 'MY_SHARED', 'MY_B', 'MY_HEADER', 'MY_OFF'), MY_STATE: 'set for the state' };
  const others = {
    b: server({ env: { MY_B: 'own', SHARED: '${MY_SHARED}' } }),
    c: { url: 'http://127.0.0.1:9/mcp', headers: { 'x-key': '${MY_HEADER}' }, disabled: true },
    d: server({ env: { KEY: '${env:MY_OFF}' }, disabled: true }),
  };
  const inheriting = (inheritEnv: unknown) =>
    variablesOf({ a: server({ inheritEnv, env: { ALSO: '${MY_SHARED}' } }), ...others }, env, {
      stateSecret: '${MY_STATE}',
    });
  expect([await inheriting(true), await inheriting(['MY_*'])]).toEqual([
    ['MY_A', 'OTHER', 'MY_SHARED'],
    ['MY_A', 'MY_SHARED'],
  ]);
});

it("takes another inherited variable for another server, but not another terminal's", async () => {
  const listed = (env: Record<string, string>) => variablesOf({ a: server({ inheritEnv: true }) }, env);
  expect(await listed(set('ONE'))).toEqual(['ONE']);
  // The saved catalog has no tool for the terminal's variable.
  expect(
    await listed(set('ONE', 'TMUX_PANE', 'CLAUDE_CODE_SESSION_ID', 'AI_AGENT', 'GEMINI_CLI_IDE_SERVER_PORT')),
  ).toEqual(['ONE']);
  expect(await listed(set('ONE', 'TWO'))).toEqual(['ONE', 'TWO']);
});
