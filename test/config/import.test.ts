import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { parse as parseToml } from 'smol-toml';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import { proxyLaunch } from '../../src/setup/launch.js';
import { requireSystem, writeConfig } from '../support/index.js';
import { clientFile, CLIENT_FILES, serversIn } from './clients.js';
import { newUser, OUTPUT, place, printed, run, written } from './importing.js';

let home: string;
let project: string;

beforeEach(() => void ({ home, project } = newUser()));

describe('one file', () => {
  const jsonClients = Object.keys(CLIENT_FILES).filter((client) => client !== 'Codex');

  it.each(jsonClients)('%s: gives the servers that the file itself gives', async (client) => {
    const direct = Object.values(serversIn(CLIENT_FILES[client]!)).filter(
      ({ name, endpoint }) => endpoint.type !== 'unusable' && name !== 'federate',
    );
    await run(CLIENT_FILES[client]!);
    const { search: _, ...imported } = serversIn(OUTPUT);
    expect(direct).not.toEqual([]);
    // Only an imported server inherits its client's environment.
    for (const { endpoint } of direct) Reflect.deleteProperty(endpoint, 'inherit');
    expect(Object.values(imported)).toMatchObject(direct);
  });

  it('Codex: translates its TOML', async () => {
    const { sources } = await run(CLIENT_FILES.Codex!);
    expect(written()).toEqual({
      browser: {
        command: 'npx',
        args: ['-y', 'browser-server'],
        env: { DISPLAY: '${DISPLAY:-}', PROFILE: '$${literal}' },
        cwd: clientFile('codex'),
        startupTimeout: '20.5s',
        requestTimeout: '90s',
        allow: { tools: ['open', 'screenshot'] },
        deny: { tools: ['screenshot'] },
      },
      boards: {
        url: 'https://boards.example/mcp',
        headers: { Authorization: 'Bearer ${API_TOKEN}', 'X-Region': 'eu', 'X-Team': '${BOARDS_TEAM:-}' },
      },
      paused: { command: 'paused-server', cwd: clientFile('codex'), disabled: true },
    });
    expect(serversIn(OUTPUT).boards!.endpoint).toHaveProperty('headers', {
      authorization: 'Bearer from-the-shell',
      'x-region': 'eu',
    });
    expect(parseToml(sources[0].snippet)).toMatchObject({
      mcp_servers: { federate: { required: true, env_vars: ['DISPLAY', 'API_TOKEN', 'BOARDS_TEAM'] } },
    });
  });

  it("hands VS Code's inputs on as variables, and leaves a sandboxed server to it", async () => {
    const { sources, notes } = await run(CLIENT_FILES['VS Code']!);
    expect(Object.keys(written())).toEqual(['search', 'db']);
    expect(serversIn(OUTPUT, { SEARCH_KEY: 'typed' }).search!.endpoint).toMatchObject({
      headers: { 'x-api-key': 'typed' },
    });
    expect(JSON.parse(sources[0].snippet).servers.federate.env).toEqual({
      ...proxyLaunch([]).env,
      SEARCH_KEY: '${input:search-key}',
    });
    expect(notes).toEqual([expect.stringMatching(/servers\.shell: left out: "sandboxEnabled"/)]);
  });

  it('keeps variables as variables, prints no secret, and writes for the owner only', async () => {
    vi.stubEnv('API_TOKEN', 'from-the-shell');
    const text = await printed([CLIENT_FILES['Claude Desktop']!, CLIENT_FILES['Gemini CLI']!]);
    expect(written().git.env).toEqual({ GIT_TOKEN: '${API_TOKEN:-}' });
    expect(text).toContain('federate: left out: it is the proxy itself');
    expect(text).toContain('"API_TOKEN": "${API_TOKEN}"');
    expect(text).not.toMatch(/from-the-shell|tracker-0123456789/);
    requireSystem('posix', 'file modes');
    expect(statSync(OUTPUT).mode & 0o777).toBe(0o600);
  });

  it('recognises its own snippet the next time', async () => {
    const { sources } = await run(CLIENT_FILES.Cline!);
    const { command, args } = JSON.parse(sources[0].snippet).mcpServers.federate;
    expect(args.slice(-3)).toEqual(['serve', '--config', join(project, OUTPUT)]);
    // On Windows the entry names the proxy's script, which here is among the sources.
    const built = args.map((arg: string) => arg.replace('\\src\\cli\\', '\\dist\\cli\\'));
    const file = writeConfig({
      mcpServers: { mine: { command, args: built }, federate: { url: 'http://127.0.0.1:3000/mcp' } },
    });
    await expect(printed([file], { output: 'again.json' })).rejects.toThrow('No server to import');
  });
});

describe('several files', () => {
  const git = { command: 'uvx', args: ['mcp-server-git'] };

  it('takes every fixture into one config whose servers are all usable', async () => {
    await run(...Object.values(CLIENT_FILES));
    const servers = Object.values(serversIn(OUTPUT, { SEARCH_KEY: 'typed' }));
    expect(servers).toHaveLength(19);
    expect(servers.filter(({ endpoint }) => endpoint.type === 'unusable')).toEqual([]);
  });

  it('lists a shared server once, with every restriction', async () => {
    const { servers } = await run(
      writeConfig({ mcpServers: { git: { ...git, includeTools: ['log', 'diff'], disabledTools: ['a'] } } }),
      writeConfig({ servers: { scm: { ...git, type: 'stdio', includeTools: ['log', 'push'], excludeTools: ['b'] } } }),
    );
    expect(written()).toEqual({
      git: { ...git, inheritEnv: true, allow: { tools: ['log'] }, deny: { tools: ['a', 'b'] } },
    });
    expect(servers[0].from).toHaveLength(2);
  });

  it('gives clashing and unprefixable names a prefix of their own', async () => {
    await run(
      writeConfig({ mcpServers: { git, 文書: { command: 'a' } } }),
      writeConfig({ mcpServers: { git: { command: 'b' }, GIT: { command: 'c' } } }),
    );
    expect(Object.values(serversIn(OUTPUT)).map(({ name, prefix }) => [name, prefix])).toEqual([
      ['git', 'git'],
      ['文書', 'server'],
      ['git-2', 'git-2'],
      ['GIT', 'git-3'],
    ]);
  });

  it("finds the clients' files, applies one's switches to another, and skips a broken one", async () => {
    place(project, '.mcp.json', { mcpServers: { git, muted: { command: 'muted' } } });
    place(project, '.claude/settings.local.json', {
      enableAllProjectMcpServers: true,
      permissions: { deny: ['Bash(rm:*)', 'mcp__git__push'] },
    });
    place(home, '.claude.json', {
      projects: {
        [project]: {
          hasTrustDialogAccepted: true,
          mcpServers: { mine: { url: 'https://a.example/' } },
          disabledMcpjsonServers: ['muted'],
        },
      },
    });
    place(home, '.cursor/mcp.json', { mcpServers: { files: { command: 'files', args: ['${workspaceFolder}'] } } });
    place(home, '.codex/config.toml', '[mcp_servers.a]\ncommand = "unclosed hunter2\n');

    const { notes } = await run();
    expect(written()).toEqual({
      git: { ...git, cwd: project, inheritEnv: true, deny: { tools: ['push'] } },
      muted: { command: 'muted', cwd: project, inheritEnv: true, disabled: true },
      mine: { url: 'https://a.example/' },
      files: { command: 'files', args: ['${workspaceFolder}'] },
    });
    expect(notes).toEqual([expect.stringMatching(/config\.toml:2: .* The file was skipped\.$/)]);
    expect(notes[0]).not.toContain('hunter2');
  });
});

describe('refusals', () => {
  it('never overwrites', async () => {
    place(project, OUTPUT, 'mine');
    await expect(run(CLIENT_FILES.Cline!)).rejects.toThrow('already exists. Name another file with -o');
    expect(readFileSync(OUTPUT, 'utf8')).toBe('mine');
  });

  it('writes nothing when a named file cannot be read', async () => {
    const yaml = place(project, 'config.yaml', 'extensions:\n  a:\n    cmd: hunter2: x\n');
    await expect(run(CLIENT_FILES.Cline!, yaml, 'missing.json')).rejects.toThrow(
      /^(?!.*hunter2).*config\.yaml:3: invalid YAML.*\nmissing\.json: no such file/,
    );
    expect(existsSync(OUTPUT)).toBe(false);
  });

  it('leaves out only the flawed entries of a file', async () => {
    const flawed = `"typo": { "command": "x", "disabledTool": ["rm"] }, "text": "hello", "empty": {},
      "twice": { "command": "x", "excludeTools": ["rm"], "excludeTools": [] }`;
    const settings = '"theme": "a", "theme": "b", "tools": { "sandbox": true }';
    const file = place(
      home,
      '.gemini/settings.json',
      `{ ${settings}, "mcpServers": { ${flawed}, "good": { "command": "x" } } }`,
    );
    const { notes } = await run(file);
    expect(Object.keys(written())).toEqual(['good']);
    expect(notes).toEqual(
      ['Did you mean "disabledTools"', 'must be an object', 'needs a "command"', 'appears twice'].map((flaw) =>
        expect.stringMatching(`${flaw}.* The server was left out`),
      ),
    );
  });

  it('says so when it finds no file', async () => {
    await expect(run()).rejects.toThrow('No server to import in the usual places');
  });
});
