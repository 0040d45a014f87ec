// A large result belongs to the login that fetched it.
import { expect, it } from 'vitest';
import { cliCommand, runCli, startHttpProxy, startProcess, type TestClient } from '../../support/index.js';
import { openWindow, textOf } from '../../windows/setup.js';
import { as, startTeam, usePeople } from './callers/team.js';
import { browse, startProtected, startProvider } from './provider.js';

const { logIn } = usePeople();
const largeResults = { over: '1KB' };
/** The server answers with the account's name. */
const ACCOUNT = 'ann '.repeat(500).trim();
const GONE = 'has expired, or is not yours';

async function keep(client: TestClient) {
  const [uri] = /mcp-federate:\/\/results\/[\w-]+/.exec(textOf(await client.call('docs__whoami')))!;
  expect(await client.readText(uri)).toBe(ACCOUNT);
  return uri;
}

it("ends with a caller's login, on every replica and under its next one", { timeout: 60_000 }, async () => {
  const team = await startTeam();
  const config = { ...team.config, cache: { disk: '10MB' }, largeResults };
  const replica = () => startHttpProxy(config, { env: team.env() });
  const [one, two] = await Promise.all([replica(), replica()]);
  const clients = [await as('ann', one), await as('ann', two)] as const;
  await logIn(team, clients[0], ACCOUNT);
  const uri = await keep(clients[0]);
  expect(await clients[1].readText(uri)).toBe(ACCOUNT);
  await runCli(['logout', 'docs', '--caller', 'ann', '--config', one.configPath], { env: team.env() });
  for (const client of clients) await expect(client.read(uri)).rejects.toThrow(GONE);
  await logIn(team, clients[0], 'another account');
  for (const client of clients) await expect(client.read(uri)).rejects.toThrow(GONE);
});

it("ends with the operator's login, in an open window and in the next", async () => {
  const provider = await startProvider();
  provider.user = ACCOUNT;
  const config = { mcpServers: { docs: { url: (await startProtected(provider)).url } }, largeResults };
  const first = await openWindow(config);
  const options = ['--config', first.proxy.configPath];
  const login = startProcess(cliCommand(['login', 'docs', '--no-browser', ...options]));
  await fetch(await browse((await login.waitForStderr(/http\S+(?=\n)/))[0]));
  await login.exit;
  const window = await openWindow(config);
  const uri = await keep(window);
  await expect.poll(() => first.readText(uri)).toBe(ACCOUNT);
  await runCli(['logout', 'docs', ...options]);
  for (const client of [window, await openWindow(config)]) await expect(client.read(uri)).rejects.toThrow(GONE);
});
