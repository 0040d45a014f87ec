// A server that would fail at its next start does not read as well.
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { newUser } from '../setup/user.js';
import { connect, repoRoot, startProcess } from '../support/index.js';
import { toolNames } from '../windows/setup.js';

function withServer(name: string, mode: string, keys = {}) {
  const user = newUser();
  user.put('data/mode', mode);
  user.put('work/file', '');
  user.put('server/db.mjs', readFileSync(join(repoRoot, 'test/cli/failing-server.mjs'), 'utf8'));
  const args = [user.at('server/db.mjs'), user.at('data/mode')];
  const entry = { command: process.execPath, args, cwd: user.at('work'), ...keys };
  user.put('.mcp-federate/config.json', { mcpServers: { [name]: entry } });
  return { ...user, summary: async () => (await user.run([])).stdout };
}

it.each(['server/db.mjs', 'work'])('says that %s is gone, while a window sleeps and after it', async (path) => {
  const user = withServer('db', 'ok');
  const open = async () => {
    const proxy = startProcess(user.command(['serve']));
    const client = await connect(proxy);
    expect(await toolNames(client)).toContain('db__query');
    return () => client.close().then(() => proxy.exit);
  };
  await (
    await open()
  )();
  const close = await open();
  await expect.poll(user.summary).toMatch(/^All is well.*1 proxy running/);
  rmSync(user.at(path), { recursive: true });
  const cause = `${user.at(path)} does not exist`;
  const status = async () => JSON.parse((await user.run(['status'])).stdout);
  const symptoms = [expect.stringContaining(cause)];
  expect((await status()).proxies).toMatchObject([{ upstreams: [{ state: 'idle', health: 'failing', symptoms }] }]);
  expect(await user.summary()).toMatch(/^1 problem, 1 proxy running/);
  await close();
  expect(await user.run([])).toMatchObject({ code: 1, stdout: expect.stringContaining(cause) });
  expect((await status()).failures).toMatchObject([{ server: 'db', cause: expect.stringContaining(cause) }]);
});

it('says that a command is not installed, before anything has tried it', async () => {
  const user = withServer('db', 'ok', { command: 'no-such-program-here' });
  expect(await user.summary()).toMatch(/^1 problem[^]*db cannot start[^]*"no-such-program-here" was not found/);
});

it('keeps to a failure until the server has started, however old it is', async () => {
  const user = withServer('db', 'refuse');
  await user.run(['check']);
  for (const name of readdirSync(user.at('.mcp-federate/logs/v1'))) {
    const file = `.mcp-federate/logs/v1/${name}`;
    const aged = user.text(file).replace(/"time":(\d+)/g, (_, time) => `"time":${time - 8 * 24 * 3600_000}`);
    user.put(file, aged);
  }
  expect(await user.summary()).toMatch(/^1 problem[^]*was refused/);
  user.put('data/mode', 'ok');
  await user.run(['check']);
  expect(await user.summary()).toMatch(/^All is well[^\n]*\n\n/);
});

it("tells of the failure of a server whose name is also a password, as PostgreSQL's often is", async () => {
  const user = withServer('postgres', 'refuse', { env: { DB_PASSWORD: 'postgres' } });
  await user.run(['check']);
  expect(await user.summary()).toMatch(/^1 problem[^]*postgres failed[^]*password \[redacted\] was refused/);
});
