import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { text } from 'node:stream/consumers';
import { beforeEach, expect, it, vi } from 'vitest';
import { replaceFilePatiently } from '../../../src/base/system/files.js';
import { loadConfig } from '../../../src/config/load.js';
import type { HttpEndpoint } from '../../../src/config/types.js';
import { createFederation } from '../../../src/index.js';
import { renew } from '../../../src/upstream/oauth/renewal.js';
import { LoginFile } from '../../../src/upstream/oauth/store.js';
import { cliCommand, onCleanup, requireSystem, runCli, tempDir, writeConfig } from '../../support/index.js';
import { serve } from './provider.js';

vi.mock('../../../src/base/system/files.js', { spy: true });

let env: { MCP_FEDERATE_HOME: string };
beforeEach(() => {
  env = { MCP_FEDERATE_HOME: tempDir() };
  vi.stubEnv('MCP_FEDERATE_HOME', env.MCP_FEDERATE_HOME);
});

/** An expired login, whose issuer holds each answer back until `answer` is called. */
async function setUp() {
  const events = new EventEmitter();
  const spent: string[] = [];
  const origin = await serve(async (request, response) => {
    if (request.url !== '/token') return void response.writeHead(404).end();
    spent.push(new URLSearchParams(await text(request)).get('refresh_token')!);
    const tokens = { access_token: `a${spent.length}`, refresh_token: `r${spent.length}`, token_type: 'Bearer' };
    events.emit('asked', (status = 200, body: object = tokens) => response.writeHead(status).end(JSON.stringify(body)));
  });
  const config = { mcpServers: { wiki: { url: `${origin}/mcp`, oauth: { clientId: 'app' } } } };
  const path = writeConfig(config);
  const endpoint = loadConfig(path).servers[0]!.endpoint as HttpEndpoint;
  const file = new LoginFile(endpoint);
  const tokens = { access: 'a0', refresh: 'r0', renewAt: 1, expiresAt: 1 };
  await file.locked(() => file.write({ id: 'first', issuer: origin, tokens }));
  const asked = async () => (await once(events, 'asked'))[0] as (status?: number, body?: object) => void;
  return { config, path, endpoint, file, spent, asked, stored: () => file.read()?.tokens?.refresh };
}

it('stores the token after the proxy and its process group were killed', async () => {
  requireSystem('posix', 'process groups');
  const { path, asked, stored, spent } = await setUp();
  const { command, args } = cliCommand(['serve', '--port', '0', '--config', path]);
  const proxy = spawn(command, args!, { env: { ...process.env, ...env }, detached: true, stdio: 'ignore' });
  onCleanup(() => proxy.kill('SIGKILL'));
  const answer = await asked();
  process.kill(-proxy.pid!, 'SIGKILL');
  await once(proxy, 'exit');
  answer();
  await expect.poll(stored).toBe('r1');
  expect(spent).toEqual(['r0']);
});

it("tells a command the issuer's refusal", async () => {
  const { path, asked } = await setUp();
  const running = runCli(['call', 'wiki__who', '--config', path], { env });
  (await asked())(401, { error: 'invalid_client' });
  expect((await running).stderr).toMatch(/refused the client \(invalid_client\)/);
});

it('waits for a slow issuer, though requests do not, and closes only once the token is stored', async () => {
  const { config, asked, stored, spent } = await setUp();
  const federation = createFederation(config, { logLevel: 'silent' });
  const reading = federation.readResource('mcp://wiki/me://').catch(() => {});
  const answer = await asked();
  await expect
    .poll(() => federation.status().upstreams[0]!.lastError, { timeout: 25_000 })
    .toContain('its issuer has not answered yet');
  await reading;
  const closed = federation.close().then(stored);
  answer();
  expect([await closed, spent]).toEqual(['r1', ['r0']]);
}, 40_000);

it('keeps the token while its file cannot be replaced', async () => {
  const { endpoint, file, asked, spent } = await setUp();
  const rotate = (stale: string) => Promise.all([renew(endpoint, stale), asked().then((answer) => answer())]);
  vi.mocked(replaceFilePatiently).mockRejectedValue(Object.assign(new Error('in use'), { code: 'EPERM' }));
  await rotate('a0');
  await rotate('a1');
  vi.mocked(replaceFilePatiently).mockReset();
  await rotate('a2');
  expect([spent, readdirSync(dirname(file.path)).length]).toEqual([['r0', 'r1', 'r2'], 1]);
});
