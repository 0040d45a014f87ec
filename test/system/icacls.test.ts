// Windows as far as a `process.platform` that says so, with a script in the place of icacls.
import { chmodSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { newUser } from '../setup/user.js';
import { requireSystem, runCli, tempDir } from '../support/index.js';

requireSystem('linux', 'a script in the place of a program');

it('writes no secret outside the profile unless icacls has made its place private', async () => {
  const [user, outside] = [newUser(), tempDir()];
  user.put('.claude.json', { mcpServers: { db: { command: 'db', env: { DB_PASSWORD: 'dummy-password' } } } });
  const NODE_OPTIONS = `--import=data:text/javascript,Object.defineProperty(process,'platform',{value:'win32'})`;
  const [home, output] = [join(outside, 'new/home'), join(outside, 'servers.json')];
  const env = { ...user.env, NODE_OPTIONS, SystemRoot: user.at('Windows'), MCP_FEDERATE_HOME: home };
  for (const code of [5, 0]) {
    user.put('Windows/System32/icacls.exe', `#!/bin/sh\nexit ${code}\n`);
    chmodSync(user.at('Windows/System32/icacls.exe'), 0o755);
    const added = await runCli(['add', 'db', '--env', 'DB_PASSWORD=dummy-password', '--', 'db'], { env });
    const imported = await runCli(['import', '-o', output], { env, cwd: user.home });
    const said = [added, imported].map(({ stderr }) => stderr.includes('could not be made private'));
    expect([said, [home, output].map((path) => existsSync(path))]).toEqual([
      Array(2).fill(code > 0),
      Array(2).fill(!code),
    ]);
  }
});
