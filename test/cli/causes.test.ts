// Whether the bare command leads to the cause of a missing tool, however the server prints and wherever it is on.
import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import {
  cliCommand,
  nodeScript,
  puppet,
  runCli,
  startHttpServer,
  startProcess,
  tempDir,
  tool,
  writeConfig,
} from '../support/index.js';
import { browse, startProtected, startProvider } from '../upstream/oauth/provider.js';
import { openDefault, openWindow, toolNames } from '../windows/setup.js';

const SECRET = 'dummy-password-0123456789';
const MISSING = { command: 'no-such-program-here' };
const folder = () => realpathSync(tempDir());
const configure = (config: object) => writeConfig(config, join(process.env.MCP_FEDERATE_HOME!, 'config.json'));
const summary = async (cwd?: string) => (await runCli([], { cwd })).stdout;
const printedIn = (text: string) => [...text.matchAll(/^ {2}\| (.*)/gm)].map(([, line]) => line);

function printing(text: string, then = 'process.exitCode = 1') {
  const script = `process.stderr.write(${JSON.stringify(text)}.replaceAll("@", process.env.DB_PASSWORD)); ${then}`;
  return { command: process.execPath, args: ['-e', script], env: { DB_PASSWORD: SECRET } };
}

/** A window that has listed its tools, and that the commands find. */
async function openListed() {
  const window = await openDefault();
  await toolNames(window);
  await expect.poll(summary).toContain('1 proxy running');
  return window;
}

describe("a server's last output", () => {
  const six = ['one', 'two', 'three', 'four', 'five', 'six'];
  const fields = Array.from({ length: 14 }, (_, at) => `  field${at}: undefined,\n    at frame${at}\n`).join('');
  const start = 'x'.repeat(495);

  it.each([
    ['in its order', `${six.join('\n')}\n`, six],
    ['without a final newline', 'refused', ['refused']],
    ['without colours and overwritten progress', '\u001b[31mred\u001b[0m\r\n10%\r50%\rfailed\n', ['red', 'failed']],
    ['without a secret that is partly coloured', 'dummy-\u001b[1mpassword-0123456789\n', ['[redacted]']],
    ['before frames and unset fields', `error: refused\n${fields}`, ['error: refused']],
    [
      'by the start of a very long line, which is cut in a secret',
      `${start}@${'y'.repeat(20_000)}\n`,
      [expect.stringMatching(/^x{300}/)],
    ],
  ])('is shown %s, in an open window and after it', async (_, text, shown) => {
    configure({ mcpServers: { db: printing(text) } });
    const window = await openListed();
    await expect.poll(summary).toContain('To try it again, run: mcp-federate restart db');
    expect(printedIn(await summary())).toEqual(shown);
    await window.close();
    expect(printedIn(await summary())).toEqual(shown);
    expect((await runCli(['logs', 'db'])).stdout).not.toContain('dummy-');
  });

  it('has the prompt at which a start waited', async () => {
    const db = { ...printing('Password: ', 'process.stdin.resume()'), startupTimeout: '5s', protocol: 'legacy' };
    configure({ mcpServers: { db } });
    await runCli(['check']);
    expect(printedIn(await summary())).toEqual(['Password:']);
  });
});

it("keeps two projects' servers of one name apart, and says where to run the command", async () => {
  const [shop, blog, elsewhere] = [folder(), folder(), folder()];
  const { entry } = await puppet({ handlers: { 'tools/list': () => ({ tools: [tool('a')] }) } });
  configure({ projects: { [shop]: { mcpServers: { db: MISSING } }, [blog]: { mcpServers: { db: entry } } } });
  for (const cwd of [shop, blog]) await runCli(['check'], { cwd });
  expect(await summary(shop)).toMatch(/^1 problem[^]*not found[^]*again, run: mcp-federate restart db/);
  expect(await summary(blog)).toMatch(/^1 problem[^]*again, run in that folder: mcp-federate restart db/);
  for (const command of ['restart', 'login']) {
    expect((await runCli([command, 'db'], { cwd: elsewhere })).stderr).toContain(`It is a server of ${shop}`);
  }
});

it('forgets a flaw once it is corrected, though the server has not started since', async () => {
  configure({ mcpServers: { db: { comand: 'x' } } });
  await (await openListed()).close();
  expect(await summary()).toMatch(/^1 problem/);
  configure({ mcpServers: { db: { command: process.execPath } } });
  expect(await summary()).toMatch(/^All is well[^\n]*\n\n/);
});

it('leads to the cause of a crash from which the server has recovered', async () => {
  const mode = writeConfig('ok');
  configure({ mcpServers: { db: nodeScript('test/cli/failing-server.mjs', mode) } });
  const window = await openListed();
  await expect(window.call('db__crash')).rejects.toThrow('code 3');
  await window.call('db__query');
  await window.close();
  expect(await summary()).toContain('started since: db. For the cause, run: mcp-federate status');
  const { failures } = JSON.parse((await runCli(['status'])).stdout);
  expect(failures).toMatchObject([{ stderr: ['connecting', expect.stringContaining('out of memory')] }]);
});

it('names the servers that some windows do not get', async () => {
  const shop = folder();
  configure({
    mcpServers: { all: MISSING, db: { ...MISSING, forClients: ['codex'] }, old: { ...MISSING, disabled: true } },
    projects: { [shop]: { mcpServers: { orders: MISSING } } },
  });
  expect(await summary(folder())).toContain(`\n\nOnly for codex: db\nSwitched off: old\nOnly in ${shop}: orders\n\n`);
  expect(await summary(shop)).not.toContain('Only in');
});

it('gives a command that works for a server named like an option', async () => {
  configure({ mcpServers: { '-db': MISSING } });
  await runCli(['check']);
  const [, words] = /run: mcp-federate (.*)/.exec(await summary())!;
  expect(JSON.parse((await runCli(words!.split(' '))).stdout)).toMatchObject({ server: '-db' });
});

it('keeps to a last failure while a new window is still starting that server', async () => {
  configure({ mcpServers: { db: MISSING } });
  await runCli(['check']);
  configure({ mcpServers: { db: { ...printing('', 'process.stdin.resume()'), start: 'eager' } } });
  await startHttpServer(cliCommand(['serve', '--port', '0']));
  expect(await summary()).toMatch(/^1 problem, 1 proxy running[^]*was not found/);
});

it('asks for nothing but a login once one has expired, and no longer after the next', async () => {
  const provider = await startProvider();
  const wiki = await startProtected(provider);
  configure({ mcpServers: { wiki: { url: wiki.url } } });
  const logIn = async () => {
    const login = startProcess(cliCommand(['login', 'wiki', '--no-browser']));
    await fetch(await browse((await login.waitForStderr(/http\S+(?=\n)/))[0]));
    expect((await login.exit).code).toBe(0);
  };
  await logIn();
  const window = await openListed();
  wiki.expire();
  provider.oidc.RefreshToken.find = async () => undefined;
  await expect(window.call('wiki__who')).rejects.toThrow('mcp-federate login wiki');
  const whileOpen = await summary();
  await window.close();
  for (const text of [whileOpen, await summary()]) {
    expect(text).toMatch(/^1 problem[^]*mcp-federate login wiki/);
    expect(text).not.toContain('restart');
  }
  await logIn();
  expect(await summary()).toMatch(/^All is well/);
});

it('counts the failing servers that a title has no room for', async () => {
  const mcpServers = Object.fromEntries('abcde'.split('').map((name) => [name, MISSING]));
  const window = await openWindow({ mcpServers, resourceTools: false });
  expect((await window.request('tools/list')).tools[0].title).toBe('Failing: a, b, c and 2 more. Run mcp-federate');
});
