import { once } from 'node:events';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { delimiter, join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import {
  type Command,
  connect,
  exampleServer,
  type HttpProxy,
  onCleanup,
  repoRoot,
  requireSystem,
  runProcess,
  startHttpProxy,
  startHttpServer,
  startProcess,
  tempDir,
  writeConfig,
} from '../support/index.js';
import { browse, startProtected, startProvider } from '../upstream/oauth/provider.js';
import { PAGES, proseOf, samples } from './manual.js';

const lines = samples('sh', 'console')
  .flatMap(({ page, text }) => text.split('\n').map((line) => ({ page, line: line.replace(/^\$ |\s+# .*/g, '') })))
  .filter(({ line }) => /^(\w+=\S+ )*mcp-federate [a-z]/.test(line));
const PROFILE = 'mcp://db/db://users/42/profile';

requireSystem('posix', "the manual's lines in sh");

let home: string;
let proxy: HttpProxy;
let config: { mcpServers: object };
let wiki: { url: string };
let collector: string;

beforeAll(async () => {
  home = tempDir();
  for (const folder of ['bin', '.cursor']) mkdirSync(join(home, folder));
  const launcher = `#!/bin/sh\nexec '${process.execPath}' '${join(repoRoot, 'dist/cli/main.js')}' "$@"\n`;
  writeFileSync(join(home, 'bin/mcp-federate'), launcher, { mode: 0o700 });
  writeFileSync(join(home, 'logo.png'), readFileSync(join(repoRoot, 'docs/dashboard.png')));
  config = { mcpServers: { db: exampleServer('database', '0'), files: exampleServer('files', home) } };
  proxy = await startHttpProxy(config, { env: { MCP_FEDERATE_HOME: home } });
  wiki = { url: (await startProtected(await startProvider())).url };
  const traces = createServer((request, response) => request.resume().on('end', () => response.end()));
  await once(traces.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => traces.close().closeAllConnections());
  collector = `127.0.0.1:${(traces.address() as AddressInfo).port}`;
});

/** The line as a shell runs it, in a folder with the files that the manual names, and with the test's own ports. */
function asCommand(line: string): Command & { cwd: string } {
  const cwd = tempDir();
  writeConfig(/ log(in|out) /.test(line) ? { mcpServers: { wiki } } : config, join(cwd, 'mcp.json'));
  writeConfig(config, join(cwd, 'mcp-federate.json'));
  writeConfig(config, join(home, '.cursor/mcp.json'));
  const team = { clients: { ann: { token: 'token-of-ann' } }, stateSecret: 'a secret of the whole team' };
  writeConfig({ ...team, mcpServers: { wiki: { ...wiki, oauth: { perCaller: true } } } }, join(cwd, 'team.json'));
  if (line.includes(' import')) for (const name of ['mcp-federate.json', 'team.json']) rmSync(join(cwd, name));
  writeFileSync(join(cwd, 'arguments.json'), '{"userId": "42", "bio": "Hello"}');
  const local = line
    .replace(/ setup( --undo)?$/, '$& --yes')
    .replace(/ \| jq .*| --follow/, '')
    .replace('localhost:3000', new URL(proxy.url).host)
    .replace('--port 3000', '--port 0')
    .replace('127.0.0.1:4318', collector);
  const PATH = join(home, 'bin') + delimiter + process.env.PATH;
  // A line that edits the default config gets one of its own.
  const own = /^mcp-federate (setup|add|remove|enable|disable) /.test(`${line} `) ? cwd : home;
  writeConfig(config, join(own, 'config.json'));
  const env = { PATH, HOME: home, XDG_CONFIG_HOME: undefined, MCP_FEDERATE_HOME: own, BROWSER: 'true' };
  return { command: 'sh', args: ['-c', `exec env ${local}`], cwd, env };
}

const using = (words: RegExp) => lines.filter(({ line }) => words.test(line));

it.each(using(/ serve (?!.*--port)/))('$page: $line', async ({ line }) => {
  const client = await connect(startProcess(asCommand(line)));
  expect(await client.readText(PROFILE)).toContain('User 42');
});

it.each(using(/ serve .*--port/))('$page: $line', async ({ line }) => {
  const served = await startHttpServer(asCommand(line));
  expect(await (await connect(served)).readText(PROFILE)).toContain('User 42');
  await expect.poll(() => served.stdout()).toBe(`Serving MCP at ${served.url}\n`);
});

it.each(using(/ login /))('$page: $line', async ({ line }) => {
  const login = startProcess(asCommand(line));
  const [page] = await login.waitForStderr(/http\S+(?=\n)/);
  await fetch(await browse(page));
  expect([(await login.exit).code, login.stdout()]).toEqual([0, expect.stringContaining('Logged in')]);
});

it.each(using(/mcp-federate (?!serve|login )/))('$page: $line', async ({ line }) => {
  const command = asCommand(line);
  const run = await runProcess(command);
  expect(run).toMatchObject({ code: 0 });
  const file = / -o (\S+)/.exec(line)?.[1];
  const output = file ? readFileSync(join(command.cwd, file), 'utf8') : run.stdout;
  expect(output).toMatch(line.includes('| jq') ? /^\{.*"name"/s : /\S/);
});

it('every command has a sample, and every option that the manual names exists', async () => {
  const help = async (command: string) => (await runProcess(asCommand(`mcp-federate ${command} --help`))).stdout;
  const commands = [...(await help('')).matchAll(/^ {2}(\w+) \[options\]/gm)].map(([, name]) => name!);
  expect(new Set(lines.map(({ line }) => /mcp-federate (\w+)/.exec(line)![1]))).toEqual(new Set(commands));
  const options = (await Promise.all(commands.map(help))).join('').match(/--[a-z-]+/g)!;
  const prose = PAGES.filter((page) => !/benchmarks|ARCHITECTURE/.test(page)).map(proseOf);
  expect(options).toEqual(expect.arrayContaining(prose.join('').match(/(?<=`)--[a-z-]+/g)!));
});
