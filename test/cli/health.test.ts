import { expect, it } from 'vitest';
import { runCli, writeConfig } from '../support/index.js';
import { unruly } from '../support/unruly.js';

it('suggests the setting that mends a server which the era probe silences', async () => {
  const check = async (settings: object) => {
    const mcpServers = { old: { ...unruly({ probe: 'wedge' }).entry, ...settings } };
    return JSON.parse((await runCli(['check', '--config', writeConfig({ mcpServers })])).stdout).servers[0];
  };
  expect(await check({ startupTimeout: '300ms' })).toMatchObject({
    ok: false,
    remedy: expect.stringContaining('"protocol": "legacy"'),
  });
  expect(await check({ protocol: 'legacy' })).toMatchObject({ ok: true });
});
