import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { isSystem, runProcess } from '../../support/index.js';
import { newUser, offering } from '../user.js';

const SETUP = ['setup', '--yes'];
const UNDO = ['setup', '--undo', '--yes'];
const KILLED = isSystem('posix') ? [null, 'SIGKILL'] : [1, null];

it.each([
  ['setup', SETUP],
  ['setup --undo', UNDO],
])('puts every file back after %s is killed at any write', { timeout: 300_000 }, async (_, args) => {
  const [user, db] = [newUser(), await offering('query')];
  const entry = { ...db.keys, env: { PASSWORD: 'dummy-pass-123' } };
  user.put('.claude.json', { numStartups: 3, mcpServers: { db: entry } });
  user.put('.codex/config.toml', { model: 'm', mcp_servers: { db: entry } });
  const before = user.files();
  const command = user.command(args);
  const preload = `--require ${JSON.stringify(join(import.meta.dirname, 'kill.cjs'))}`;

  let write = 0;
  for (let finished = false; !finished;) {
    if (args === UNDO) await user.run(SETUP);
    const env = { ...command.env, NODE_OPTIONS: preload, KILL_AT: String(++write) };
    const { code, signal } = await runProcess({ ...command, env });
    finished = code === 0;
    expect([code, signal]).toEqual(finished ? [0, null] : KILLED);

    expect(await user.run(UNDO)).toMatchObject({ code: 0, stderr: '' });
    const left = ['config.json', 'setup'].filter((name) => existsSync(user.at(`.mcp-federate/${name}`)));
    const temporary = ['', '.codex', '.mcp-federate']
      .flatMap((folder) => readdirSync(user.at(folder)))
      .filter((name) => name.endsWith('.tmp'));
    expect({ write, files: user.files(), left: [...left, ...temporary] }).toEqual({ write, files: before, left: [] });
  }
  expect(write).toBeGreaterThan(10);
});
