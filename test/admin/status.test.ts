import { expect, it } from 'vitest';
import { connect, startHttpProxy, tempDir, upstreamStatus } from '../support/index.js';
import { unruly, untilStatus } from '../support/unruly.js';
import { MACHINE, startProtected, startProvider } from '../upstream/oauth/provider.js';

it('counts the further attempts at a server that never starts', async () => {
  const proxy = await startHttpProxy({ mcpServers: { dying: unruly({ dying: true }).entry } });
  await expect.poll(async () => (await upstreamStatus(proxy, 'dying')).restarts).toBeGreaterThan(0);
});

it('says that a running server needs a login while it refuses every token, but not for one missing scope', async () => {
  const wiki = await startProtected(await startProvider());
  const mcpServers = { wiki: { url: wiki.url, oauth: { grant: 'client_credentials', ...MACHINE } } };
  const proxy = await startHttpProxy({ mcpServers }, { env: { MCP_FEDERATE_HOME: tempDir() } });
  const client = await connect(proxy);
  const read = () => client.read('mcp://wiki/wiki://home');
  await read();

  wiki.lacking = 'admin';
  await expect(read()).rejects.toThrow('lacks a scope');
  expect(await upstreamStatus(proxy, 'wiki')).toMatchObject({ state: 'up' });
  wiki.lacking = '';

  wiki.refuses = () => true;
  await expect(read()).rejects.toThrow('refuses even a new token');
  await untilStatus(proxy, 'wiki', { state: 'needs-login', lastError: expect.stringContaining('new token') });

  wiki.refuses = () => false;
  await read();
  expect(await upstreamStatus(proxy, 'wiki')).toMatchObject({ state: 'up' });
});
