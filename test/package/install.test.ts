import { cpSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, it } from 'vitest';
import { newUser } from '../setup/user.js';
import { exampleServer, repoRoot, requireProgram, runProcess, tempDir } from '../support/index.js';
import { INSTALL_TIMEOUT_MS, run } from './npm.js';

/** Packing builds, so it happens in a copy: other tests are running this checkout's `dist`. */
function copySources(): string {
  const copy = tempDir();
  const generated = ['.git', 'node_modules', 'dist', 'build'];
  for (const entry of readdirSync(repoRoot).filter((name) => !generated.includes(name))) {
    cpSync(join(repoRoot, entry), join(copy, entry), { recursive: true });
  }
  return copy;
}

async function packTarball(): Promise<string> {
  const copy = copySources();
  symlinkSync(join(repoRoot, 'node_modules'), join(copy, 'node_modules'), 'junction');
  const [{ filename }] = JSON.parse(await run(copy, 'npm', 'pack', '--json'));
  return join(copy, filename);
}

async function commitRepository(): Promise<string> {
  const copy = copySources();
  const settings = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  await run(copy, 'git', 'init', '--quiet');
  await run(copy, 'git', 'add', '--all');
  await run(copy, 'git', ...settings, 'commit', '--quiet', '--message', 'Sources');
  return `git+${pathToFileURL(copy).href}`;
}

describe.each([
  { source: 'npm pack', program: 'npm', prepare: packTarball },
  { source: 'a git URL', program: 'git', prepare: commitRepository },
])('installed outside the checkout from $source', ({ program, prepare }) => {
  requireProgram(program);

  it('sets a client up, serves it, undoes that, and can be imported', { timeout: INSTALL_TIMEOUT_MS }, async () => {
    const project = tempDir();
    writeFileSync(join(project, 'package.json'), '{ "private": true }');
    await run(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', await prepare());

    const user = newUser();
    user.put('.claude.json', { mcpServers: { app: exampleServer('app'), db: exampleServer('database', '0') } });
    const before = user.files();
    const command = join(project, 'node_modules/.bin/mcp-federate');
    const setup = (...args: string[]) =>
      runProcess({ command, args: ['setup', '--yes', ...args], env: user.env, cwd: user.home });
    expect(await setup()).toMatchObject({ code: 0, stderr: '' });
    const client = await user.open('claude-code');
    expect(await client.readText('mcp://app/config://app')).toContain('Example app');
    expect(await client.readText('mcp://db/db://users/42/profile')).toContain('User 42');
    await client.close();
    expect(await setup('--undo')).toMatchObject({ code: 0 });
    expect(user.files()).toEqual(before);

    const script = "console.log(typeof (await import('mcp-federate')).createFederation)";
    expect(await run(project, process.execPath, '--input-type=module', '--eval', script)).toBe('function\n');
  });
});
