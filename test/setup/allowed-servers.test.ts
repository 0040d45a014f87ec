import { expect, it } from 'vitest';
import { newUser, offering } from './user.js';

it("does not widen Gemini CLI's list of allowed servers, and moves them once the user has", async () => {
  const [user, git] = [newUser(), await offering('log')];
  const allow = (...allowed: string[]) =>
    user.put('.gemini/settings.json', { mcp: { allowed }, mcpServers: { git: git.keys } });
  allow('git');
  const before = user.files();
  expect((await user.run(['setup', '--yes', 'gemini'])).stdout).toMatch(/stays {2}git .*every server behind it/);
  expect(user.files()).toEqual(before);
  allow('git', 'federate');
  await user.run(['setup', '--yes']);
  expect(await user.tools('gemini')).toEqual(['git__log']);
});
