import { existsSync } from 'node:fs';
import { expect, it } from 'vitest';
import { cacheStatus } from '../support/index.js';
import { windowsUser, withSmallDrive } from './user.js';

it('goes through the guide, and takes the set-up back', { timeout: 240_000 }, async () => {
  const user = windowsUser();
  const { put, at, text, run } = user;
  // With this, npx finds its program in the project, and needs no registry.
  put('Mein Büro/package.json', { name: 'office' });
  put('Mein Büro/node_modules/.bin/packaged', '');
  put('Mein Büro/node_modules/.bin/packaged.cmd', '@small %*\r\n');
  const env = { npm_config_update_notifier: 'false' };
  put('.claude.json', {
    mcpServers: { db: user.server(), shim: { command: 'small' } },
    projects: {
      [withSmallDrive(user.project).replaceAll('\\', '/')]: {
        mcpServers: { npx: { command: 'cmd', args: ['/c', 'npx', 'packaged'], env } },
      },
    },
  });
  const before = text('.claude.json');

  const plan = await run(['setup', '--yes']);
  for (const name of ['db', 'shim', 'npx']) expect(plan).toMatch(new RegExp(`moves +${name}`));
  const up = { state: 'up', problems: [] };
  expect(JSON.parse(await run(['check']))).toMatchObject({ warnings: [], servers: [up, up, up] });

  const { command, args } = JSON.parse(text('.claude.json')).mcpServers.federate;
  const window = await user.open({ command, args, cwd: withSmallDrive(user.project) });
  expect(await window.tools()).toEqual(expect.arrayContaining(['db__slow', 'shim__echo', 'npx__echo']));
  for (const server of ['shim', 'npx']) expect(await window.say(`${server}__echo`, { a: 'ö' })).toBe('{"a":"ö"}');
  for (let call = 0; call < 5; call++) await window.say('db__slow', { id: 1 });
  const config = withSmallDrive(at('.mcp-federate/config.json'));
  const status = JSON.parse(await run(['status', '--config', config]));
  expect(status.proxies).toMatchObject([{ pid: window.proxy.pid }]);

  put('Meine Tööls/browser.cmd', '@echo %1 > "%~dp0opened"\r\n');
  await run(['dashboard'], { env: { BROWSER: at('Meine Tööls/browser.cmd') } });
  await expect.poll(() => existsSync(at('Meine Tööls/opened')) && text('Meine Tööls/opened')).toContain('file:///');

  await run(['tune', '--write', '--config', config]);
  expect(text('.mcp-federate/config.json')).toContain('slow');
  await window.proxy.waitForStderr(/config was reloaded/);
  const slow = async () => cacheStatus(await window.client.call('db__slow', { id: 1 }));
  expect([await slow(), await slow()]).toEqual(['miss', 'hit']);
  await run(['purge']);
  expect(await slow()).toBe('miss');
  expect(await window.close()).toMatchObject({ code: 0 });

  await run(['setup', '--undo', '--yes']);
  expect(text('.claude.json')).toBe(before);
});
