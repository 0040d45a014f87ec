import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { parse as parseJson } from 'jsonc-parser';
import { parse as parseToml, stringify as toToml } from 'smol-toml';
import { cliCommand, connect, puppet, runProcess, startProcess, tempDir, textResult, tool } from '../support/index.js';
import { toolNames } from '../windows/setup.js';

/** A server with these tools. */
export async function offering(...names: string[]) {
  const handlers = {
    'tools/list': () => ({ tools: names.map((name) => tool(name)) }),
    'tools/call': () => textResult('ran'),
  };
  const upstream = await puppet({ capabilities: { tools: {} }, handlers });
  return Object.assign(upstream, { keys: upstream.entry as { command: string; args: string[] } });
}

const ENTRIES: Record<string, [file: string, table: string]> = {
  'claude-code': ['.claude.json', 'mcpServers'],
  codex: ['.codex/config.toml', 'mcp_servers'],
  gemini: ['.gemini/settings.json', 'mcpServers'],
  opencode: ['.config/opencode/opencode.json', 'mcp'],
  qwen: ['.qwen/settings.json', 'mcpServers'],
  factory: ['.factory/mcp.json', 'mcpServers'],
  cursor: ['.cursor/mcp.json', 'mcpServers'],
};

/** Someone with a home folder of their own, and nothing of the tests' environment but the PATH. */
export function newUser() {
  const home = tempDir();
  const unset = Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined]));
  const env = { ...unset, PATH: process.env.PATH, SystemRoot: process.env.SystemRoot, HOME: home, USERPROFILE: home };
  const at = (path: string) => join(home, path);
  const text = (path: string) => readFileSync(at(path), 'utf8');
  const read = (path: string): any => (path.endsWith('.toml') ? parseToml(text(path)) : parseJson(text(path)));

  function put(path: string, content: object | string) {
    mkdirSync(dirname(at(path)), { recursive: true });
    const encoded = () => (path.endsWith('.toml') ? toToml(content) : JSON.stringify(content, null, 2));
    writeFileSync(at(path), typeof content === 'string' ? content : encoded());
  }

  const git = (folder: string, ...args: string[]) =>
    execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@example.com', ...args], {
      cwd: at(folder),
      env,
      stdio: 'pipe',
    });

  /** Commits what is in `folder` so far. */
  function repository(folder: string) {
    mkdirSync(at(folder), { recursive: true });
    git(folder, 'init');
    git(folder, 'add', '-A');
    git(folder, 'commit', '--allow-empty', '-m', 'first');
    return at(folder);
  }

  /** A window of `client` in `folder`, through the entry that `setup` wrote. */
  async function open(client: string, folder = '', more = {}) {
    const [file, table] = ENTRIES[client]!;
    const { command, args = [], env: own } = read(file)[table].federate;
    const [program, ...rest] = [command, args].flat();
    const proxy = startProcess({ command: program, args: rest, cwd: at(folder), env: { ...env, ...own, ...more } });
    return connect(proxy, { name: client });
  }

  return {
    home,
    env,
    at,
    put,
    text,
    read,
    git,
    repository,
    open,
    command: (args: string[], folder = '') => cliCommand(args, { env, cwd: at(folder) }),
    run: (args: string[], folder = '') => runProcess(cliCommand(args, { env, cwd: at(folder) })),
    tools: async (client: string, folder = '') => (await toolNames(await open(client, folder))).sort(),
    /** Every file outside the proxy's own folder and git's. */
    files: () =>
      Object.fromEntries(
        readdirSync(home, { recursive: true, withFileTypes: true })
          .filter((entry) => entry.isFile())
          .map((entry) => relative(home, join(entry.parentPath, entry.name)))
          .filter((path) => !/\.mcp-federate|\.git\b/.test(path))
          .map((path) => [path, text(path)]),
      ),
  };
}
