import { parse } from 'jsonc-parser';
import { parse as parseToml } from 'smol-toml';
import { expect, it } from 'vitest';
import { cliCommand, connect, exampleServer, runProcess, startProcess, writeConfig } from '../support/index.js';
import { configSamples, problemsOf, samples } from './manual.js';

const configs = configSamples();

it.each(configs)('config sample %# in $page loads without a warning', ({ text }) => {
  expect(problemsOf(text)).toEqual([]);
});

it("the clients' stdio entries start the proxy", async () => {
  const json = parse(configs.find(({ page }) => page === 'docs/clients.md')!.text).mcpServers.federate;
  expect(parseToml(samples('toml')[0]!.text)).toMatchObject({ mcp_servers: { federate: json } });
  const configPath = writeConfig({ mcpServers: { db: exampleServer('database', '0') } });
  const args = json.args.map((arg: string) => (arg.startsWith('/absolute/') ? configPath : arg));
  const proxy = { ...startProcess(cliCommand(args)), configPath };
  expect(await (await connect(proxy)).readText('mcp://db/db://users/42/profile')).toContain('User 42');
});

it('the library sample runs and ends', async () => {
  const { text } = samples('ts').find(({ page }) => page === 'docs/library.md')!;
  const run = await runProcess({ command: process.execPath, args: ['--input-type=module', '-e', text] });
  expect(run).toMatchObject({ code: 0, stdout: expect.stringContaining('Ship it'), stderr: '' });
});
