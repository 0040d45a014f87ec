import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { cliCommand, type Command, connect, onCleanup, runProcess, startProcess, tempDir } from '../support/index.js';

/** A Windows user whose folders have spaces and umlauts in their names. */
export function windowsUser() {
  const home = join(tempDir(), 'Jürgen Müller');
  const at = (path: string) => join(home, path);
  const text = (path: string) => readFileSync(at(path), 'utf8');
  const put = (path: string, content: object | string) => {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), typeof content === 'string' ? content : JSON.stringify(content, null, 2));
    return at(path);
  };
  const project = dirname(put('Mein Büro/notes.txt', ''));
  const script = put('Meine Tööls/server.mjs', '');
  copyFileSync(join(import.meta.dirname, 'server.mjs'), script);
  put('Meine Tööls/small.cmd', '@node "%~dp0server.mjs" %*\r\n');
  const env = {
    USERPROFILE: home,
    APPDATA: at('AppData/Roaming'),
    LOCALAPPDATA: at('AppData/Local'),
    MCP_FEDERATE_HOME: undefined,
    PATH: `${dirname(script)};${process.env.PATH}`,
  };
  const command = (args: string[], more: Partial<Command> = {}) => ({
    ...cliCommand(args),
    cwd: project,
    ...more,
    env: { ...env, ...more.env },
  });

  /** Returns what it printed. It must succeed without a warning. */
  async function run(args: string[], more?: Partial<Command>) {
    const { code, stdout, stderr } = await runProcess(command(args, more));
    expect({ code, stdout, stderr }).toEqual({ code: 0, stdout, stderr: expect.not.stringMatching(/warn|error/i) });
    return stdout;
  }

  /** A client's window. The test fails if its proxy logs a warning or an error. */
  async function open(more?: Partial<Command>) {
    const proxy = startProcess(command(['serve'], more));
    const client = await connect(proxy);
    const close = async () => {
      proxy.child.stdin.end();
      return proxy.exit;
    };
    onCleanup(async () => {
      await close();
      expect(proxy.stderr().match(/.*"level":"(warn|error)".*/g)).toBeNull();
    });
    const say = async (tool: string, args = {}) => (await client.call(tool, args)).content[0].text as string;
    const tools = async () => (await client.request('tools/list')).tools.map(({ name }: any) => name) as string[];
    return { proxy, client, say, tools, close };
  }

  return {
    at,
    put,
    text,
    project,
    command,
    run,
    open,
    server: (...args: string[]) => ({ command: 'node', args: [script, ...args] }),
    configure: (mcpServers: object, more = {}) => put('.mcp-federate/config.json', { mcpServers, ...more }),
  };
}

/** As VS Code writes a path. */
export const withSmallDrive = (path: string) => path[0]!.toLowerCase() + path.slice(1);
