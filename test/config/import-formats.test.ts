import { join } from 'node:path';
import { parse as parseToml } from 'smol-toml';
import { beforeEach, expect, it, vi } from 'vitest';
import { parse as parseYaml } from 'yaml';
import { proxyLaunch } from '../../src/setup/launch.js';
import { serversIn } from './clients.js';
import { GOOSE, newUser, OUTPUT, place, printed, run, written } from './importing.js';

let home: string;
let project: string;
beforeEach(() => void ({ home, project } = newUser()));

const url = 'https://wiki.example/mcp';

it('opencode, in both layouts', async () => {
  const notes = {
    type: 'local',
    command: ['notes server', '${1}'],
    environment: { KEY: '{env:NOTES_KEY}', CERT: '{file:./cert.pem}' },
    timeout: 90_000,
  };
  const wiki = { type: 'remote', url, headers: { 'X-Key': '{env:WIKI_KEY}' }, oauth: false, enabled: false };
  place(project, 'opencode.jsonc', { $schema: 'https://opencode.ai/config.json', server: {}, mcp: { notes, wiki } });
  const newer = { type: 'local', command: ['newer'], timeout: { startup: 5000, execution: 200_000 } };
  place(home, '.config/opencode/opencode.json', { mcp: { timeout: { startup: 1 }, servers: { newer } } });

  const report = await run();
  expect(written()).toEqual({
    notes: {
      command: 'notes server',
      args: ['$${1}'],
      env: { KEY: '${NOTES_KEY:-}', CERT: `\${file:${join(project, 'cert.pem')}}` },
      cwd: project,
      inheritEnv: true,
      requestTimeout: '90000ms',
      startupTimeout: '90000ms',
    },
    wiki: { url, headers: { 'X-Key': '${WIKI_KEY:-}' }, disabled: true },
    newer: { command: 'newer', inheritEnv: true, requestTimeout: '200000ms', startupTimeout: '5000ms' },
  });
  expect(report.notes).toEqual([]);
  const { command, args, env } = proxyLaunch(['serve', '--config', join(project, OUTPUT)]);
  expect(JSON.parse(report.sources[0].snippet).mcp.federate).toEqual({
    type: 'local',
    command: [command, ...args],
    environment: env,
    timeout: 200_000,
  });
});

it('Goose', async () => {
  const config = `GOOSE_PROVIDER: ollama
extensions:
  developer: { type: builtin, name: developer, enabled: true, bundled: true }
  notes:
    type: stdio
    cmd: notes
    args: [--version, 1.10, 007]
    envs: { DEBUG: True }
    env_keys: [NOTES_KEY]
    timeout: "900"
    available_tools: []
    description: null
  wiki:
    type: streamable_http
    uri: ${url}
    envs: { TEAM: blue }
    env_keys: [WIKI_KEY]
    headers: { X-Team: $TEAM, X-Key: "\${WIKI_KEY}" }
    available_tools: [search]
    enabled: false
  twice: { cmd: twice, enabled: false, enabled: true }
`;
  place(home, `${GOOSE}/config.yaml`, config.replaceAll('\n', '\r\n'));
  const { notes, sources } = await run();
  expect(written()).toEqual({
    notes: {
      command: 'notes',
      args: ['--version', '1.10', '007'],
      env: { DEBUG: 'True', NOTES_KEY: '${NOTES_KEY}' },
      inheritEnv: true,
      requestTimeout: '900s',
    },
    wiki: {
      type: 'http',
      url,
      headers: { 'X-Team': 'blue', 'X-Key': '${WIKI_KEY}' },
      allow: { tools: ['search'] },
      disabled: true,
    },
  });
  expect(notes).toEqual([
    expect.stringContaining('config.yaml:3: extensions.developer: left out: it runs inside Goose'),
    expect.stringContaining('extensions.twice.enabled: appears twice'),
  ]);
  expect(parseYaml(sources[0].snippet).extensions.federate).toMatchObject({ env_keys: ['NOTES_KEY'], timeout: 900 });
});

it('Continue', async () => {
  const config = `name: Mine
schema: v1
prompts: []
mcpServers:
  - uses: acme/memory
  - name: Team Wiki
    type: streamable-http
    url: ${url}
    connectionTimeout: 90000
    requestOptions:
      headers:
        X-Key: \${{ secrets.WIKI_KEY }}
`;
  place(home, '.continue/config.yaml', config);
  place(project, '.continue/mcpServers/single.json', { command: 'single' });
  const { notes, sources } = await run();
  expect(written()).toEqual({
    single: { command: 'single', cwd: project },
    'Team Wiki': { type: 'http', url, headers: { 'X-Key': '${WIKI_KEY}' }, startupTimeout: '90000ms' },
  });
  expect(notes).toEqual([expect.stringContaining('config.yaml:5: mcpServers[0]: left out: "uses"')]);
  expect(parseYaml(sources[1].snippet).mcpServers).toMatchObject([
    { name: 'federate', env: { WIKI_KEY: '${{ secrets.WIKI_KEY }}' }, connectionTimeout: 90_000 },
  ]);
});

it('Copilot CLI, Kiro, Amazon Q, Cline and the packaged Claude Desktop', async () => {
  vi.stubEnv('COPILOT_HOME', join(home, 'elsewhere'));
  const one = (name: string, entry: object) => ({ mcpServers: { [name]: entry } });
  const login = { oauthClientId: 'app', oauthPublicClient: true, auth: { redirectPort: 4100 } };
  place(
    home,
    'elsewhere/mcp-config.json',
    one('copilot', { url, headers: { A: '$KEY' }, tools: ['a'], deferTools: 'never', ...login }),
  );
  place(project, '.kiro/settings/mcp.json', one('kiro', { url: `${url}/k`, oauthScopes: ['read'], timeout: 120_000 }));
  place(home, '.aws/amazonq/default.json', {
    ...one('q', { command: 'q' }),
    resources: [],
    allowedTools: [],
    tools: ['@q'],
  });
  place(
    home,
    '.cline/data/settings/cline_mcp_settings.json',
    one('cline', { transport: { type: 'sse', url: `${url}/c` } }),
  );
  const packaged = 'AppData/Local/Packages/Claude_abc123/LocalCache/Roaming/Claude/claude_desktop_config.json';
  place(home, packaged, one('desktop', { command: 'desktop' }));

  expect((await run()).notes).toEqual([expect.stringMatching(/amazonq.*will stop matching "q"/)]);
  expect(written()).toEqual({
    copilot: { url, headers: { A: '${KEY}' }, allow: { tools: ['a'] }, oauth: { clientId: 'app', callbackPort: 4100 } },
    kiro: { url: `${url}/k`, oauth: { scopes: ['read'] }, requestTimeout: '120000ms' },
    q: { command: 'q', inheritEnv: true },
    cline: { type: 'sse', url: `${url}/c` },
    desktop: { command: 'desktop' },
  });
});

it("a plugin's file, which has no outer key", async () => {
  place(home, 'lint/.claude-plugin/plugin.json', { name: 'lint' });
  await run(
    place(home, 'lint/.mcp.json', { cache: { command: '${CLAUDE_PLUGIN_ROOT}/run', args: ['${CLAUDE_PROJECT_DIR}'] } }),
  );
  expect(written()).toEqual({
    cache: { command: `${join(home, 'lint')}/run`, args: ['${workspaceFolder}'], inheritEnv: true },
  });

  const settings = place(home, '.claude/settings.json', { statusLine: { type: 'command', command: 'date' } });
  await expect(printed([settings], { output: 'again.json' })).rejects.toThrow('No server to import');
});

it('makes each client wait for the slowest server, and lowers no limit', async () => {
  place(home, '.claude/settings.json', { enableAllProjectMcpServers: true });
  place(project, '.mcp.json', { mcpServers: { plain: { command: 'plain' } } });
  place(project, '.roo/mcp.json', { mcpServers: { quick: { command: 'quick', timeout: 5 } } });
  place(home, '.gemini/settings.json', { mcpServers: { other: { command: 'other' } } });
  place(
    home,
    '.codex/config.toml',
    '[mcp_servers.slow]\ncommand = "slow"\ntool_timeout_sec = 7200\nstartup_timeout_sec = 90',
  );
  const [claude, roo, codex, gemini] = (await run()).sources.map(({ snippet }: { snippet: string }) => snippet);
  const timeouts = [claude, roo, gemini].map((snippet) => JSON.parse(snippet).mcpServers.federate.timeout);
  expect(timeouts).toEqual([undefined, 3600, 7_200_000]);
  expect(parseToml(codex)).toMatchObject({
    mcp_servers: { federate: { tool_timeout_sec: 7200, startup_timeout_sec: 90 } },
  });
  expect(written().other.inheritEnv).toBe('no-secrets');
});

it('passes an inherited variable that an argument names, though another server uses it', async () => {
  const box = { command: 'docker', args: ['run', '-e', 'API_TOKEN'] };
  await run(place(project, '.mcp.json', { mcpServers: { box, wiki: { url, headers: { A: '${API_TOKEN}' } } } }));
  expect(serversIn(OUTPUT).box!.endpoint).toHaveProperty('env', { API_TOKEN: 'from-the-shell' });
});
