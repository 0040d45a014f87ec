// `setup` with someone there to answer.
import { describe, expect, it } from 'vitest';
import { bySystem } from '../../src/base/system/platform.js';
import { requireProgram, startProcess } from '../support/index.js';
import { browse, startProtected, startProvider } from '../upstream/oauth/provider.js';
import { newUser, offering } from './user.js';

/** util-linux's `script` gives a command a terminal. */
function setupInTerminal(user: ReturnType<typeof newUser>) {
  const { command, args = [], env, cwd } = user.command(['setup']);
  const line = [command, ...args].map((word) => `'${word}'`).join(' ');
  const running = startProcess({
    command: 'script',
    args: ['-qec', line, '/dev/null'],
    env: { ...env, BROWSER: 'true' },
    cwd,
  });
  async function shows(pattern: RegExp) {
    await expect.poll(() => running.stdout(), { timeout: 20_000 }).toMatch(pattern);
    return pattern.exec(running.stdout())![0];
  }
  return { ...running, shows, agree: () => running.child.stdin.write('y\n') };
}

describe.runIf(bySystem(true, false, false))('at the prompt', () => {
  requireProgram('script');
  const hooks = { PreToolUse: [{ matcher: 'mcp__db__drop', hooks: [{ type: 'command', command: 'false' }] }] };

  it.each([
    { change: 'a new hook', file: '.claude/settings.json', added: { hooks }, code: 2, left: ['db'] },
    { change: "Claude Code's own state", file: '.claude.json', added: { numStartups: 9 }, code: 0, left: ['federate'] },
  ])('$change leaves $left in the client', async ({ file, added, code, left }) => {
    const [user, db] = [newUser(), await offering('drop')];
    user.put('.claude.json', { mcpServers: { db: db.keys } });
    user.put('.claude/settings.json', {});
    const setup = setupInTerminal(user);
    await setup.shows(/Go ahead\?/);
    user.put(file, { ...user.read(file), ...added });
    setup.agree();
    expect([(await setup.exit).code, Object.keys(user.read('.claude.json').mcpServers)]).toEqual([code, left]);
    expect(user.read(file)).toMatchObject(added);
  });

  it('a server that needs a login moves once the user has logged in', async () => {
    const [user, wiki] = [newUser(), await startProtected(await startProvider())];
    user.put('.claude.json', { mcpServers: { wiki: { type: 'http', url: wiki.url } } });
    const setup = setupInTerminal(user);
    await setup.shows(/wiki needs a login/);
    setup.agree();
    await fetch(await browse(await setup.shows(/http\S+(?=\r?\n)/)));
    await setup.shows(/moves.*wiki[^]*Go ahead\?/);
    setup.agree();
    expect((await setup.exit).code).toBe(0);
    const window = await user.open('claude-code');
    expect(await window.readText('mcp://wiki/me://')).toBe('ada');
  });
});
